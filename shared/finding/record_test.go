package finding

import (
	"fmt"
	"testing"
	"time"
)

func TestARecordOfACallIsToldOnceAndKeepsItsOccurrence(t *testing.T) {
	now := time.Date(2026, 11, 3, 9, 0, 0, 0, time.UTC)
	result := Result{Now: now}
	for n := range 100 {
		call := &Call{Actor: "someone", Event: Event{ID: fmt.Sprint(n), Time: now}}
		result.Records = append(result.Records, Record{Finding: Finding{ID: "sshkey-1"}, Call: call})
	}
	first := Next(nil, result)
	if len(first.Transitions) != 100 || !first.Saved["sshkey-1"].IsClosed() {
		t.Fatalf("got %d transitions, and %+v", len(first.Transitions), first.Saved)
	}
	result.Now = now.Add(2 * keepClosed)
	if again := Next(first.Saved, result); len(again.Transitions)+len(again.Dropped) > 0 {
		t.Errorf("delivered again, got %+v", again)
	}
	was, is := first.Transitions[0].Finding, Next(nil, result).Transitions[0].Finding
	if was.Occurrence != is.Occurrence || was.Sequence != is.Sequence || was.Occurrence == first.Transitions[1].Finding.Occurrence {
		t.Errorf("once forgotten, got %+v after %+v", is, was)
	}
}

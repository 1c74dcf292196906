package kops

import (
	"fmt"
	"testing"

	"pgregory.net/rapid"

	"github.com/fleetward/fleetward/scripts/property"
)

func TestEverySpellingOfARangeOfPortsGivesTheSame(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		from := rapid.Int32Range(0, 65535).Draw(t, "from")
		want := PortRange{From: from, To: rapid.Int32Range(from, 65535).Draw(t, "to")}
		spellings := []string{fmt.Sprintf("%d-%d", want.From, want.To), fmt.Sprintf(" %d+%d ", want.From, want.To-want.From)}
		if want.From == want.To {
			spellings = append(spellings, fmt.Sprint(from))
		}
		for _, text := range spellings {
			if got, err := parsePortRange(text); got != want || err != nil {
				t.Fatalf("%q: got %v, %v", text, got, err)
			}
		}
	})
}

func TestWhatIsNoRangeOfPorts(t *testing.T) {
	for _, text := range []string{"-", "22-", "23-22", "1-65536", "65535+1", "1-2-3", "ssh", "1..2", "999999"} {
		if got, err := parsePortRange(text); err == nil {
			t.Errorf("%q: got %v", text, got)
		}
	}
}

package engine_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/fleetward/fleetward/scripts/property"
	"github.com/fleetward/fleetward/shared/engine"
	"github.com/fleetward/fleetward/shared/finding"
)

// chaos opens and closes rules, and delivers the events in any order, twice, late, and into failures.
type chaos struct {
	*bench
	// intrusions holds what each intruder opened. None comes twice.
	intrusions map[string]string
	delivered  []engine.Hint
}

func (c *chaos) step(t *rapid.T) {
	source := rapid.SampledFrom([]string{world, vpn}).Draw(t, "source")
	switch rapid.SampledFrom([]string{"toggle", "toggle", "noise", "deliver", "deliver", "duplicate", "sweep", "fail", "ledger", "heal"}).Draw(t, "step") {
	case "toggle":
		if c.rules[source] != "" {
			c.does("closer", "close", source)
			return
		}
		actor := fmt.Sprint("intruder-", c.made)
		c.intrusions[actor] = source
		c.does(actor, "open", source)
	case "noise":
		c.does("colleague", "tag", source)
	case "deliver":
		c.queue = rapid.Permutation(c.queue).Draw(t, "order")
		c.deliverSome(rapid.IntRange(0, len(c.queue)).Draw(t, "count"))
	case "duplicate":
		if len(c.delivered) > 0 {
			c.queue = append(c.queue, rapid.SampledFrom(c.delivered).Draw(t, "duplicate"))
		}
	case "sweep":
		_, _ = c.run([]engine.Hint{{}}, nil)
	case "fail":
		c.down(rapid.SampledFrom([]string{"topic", "read", "confirm", "write"}).Draw(t, "failure"))
	case "ledger":
		c.store.failIn, c.store.loseReply = rapid.IntRange(1, 3).Draw(t, "write"), rapid.Bool().Draw(t, "made")
	case "heal":
		c.up()
	}
}

// deliverSome does as the queue does: the events of a pass that fails come back.
func (c *chaos) deliverSome(count int) {
	batch := slices.Clone(c.queue[:count])
	c.queue, c.delivered = c.queue[count:], append(c.delivered, batch...)
	if count == 0 {
		return
	}
	if _, err := c.run(batch, nil); err != nil {
		for _, hint := range batch {
			hint.Repeated = true
			c.queue = append(c.queue, hint)
		}
	}
}

func (c *chaos) calmDown() {
	c.up().store.failIn = 0
	c.deliverSome(len(c.queue))
	for source := range c.rules {
		if source != office {
			c.does("", "close", source)
		}
	}
	c.after(2 * time.Minute).sweep().sweep()
}

func TestEveryOccurrenceIsAnnouncedInOrderWithNoWrongActor(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		c := &chaos{bench: newBench(t), intrusions: map[string]string{}}
		if rapid.Bool().Draw(t, "report only") {
			c.reportOnly()
		}
		for range rapid.IntRange(1, 40).Draw(t, "steps") {
			c.step(t)
		}
		c.calmDown()

		messages := withoutRepeats(t, c.topic)
		if history := c.history(); len(history) != len(messages) {
			t.Fatalf("the history has %d entries, and the topic %d", len(history), len(messages))
		}
		last, blamedFor := map[string]finding.Finding{}, map[string]string{}
		for _, f := range messages {
			if f.Sequence != last[f.Occurrence].Sequence+1 {
				t.Fatalf("%+v follows %+v", f, last[f.Occurrence])
			}
			last[f.Occurrence] = f
			for _, actor := range slices.DeleteFunc(append([]string{f.Actor}, f.OtherActors...), func(actor string) bool { return actor == "" }) {
				if c.intrusions[actor] != f.Part {
					t.Fatalf("%s cannot have made %+v", actor, f)
				}
				if other := blamedFor[actor]; other != "" && other != f.Occurrence {
					t.Fatalf("%s is blamed for two occurrences", actor)
				}
				blamedFor[actor] = f.Occurrence
			}
		}
		for _, f := range last {
			if f.Status == finding.Open && f.Type != engine.BreakerType {
				t.Fatalf("%+v was never closed", f)
			}
		}
		for actor, source := range c.intrusions {
			if blamedFor[actor] == "" {
				t.Fatalf("nobody was told that %s opened %s", actor, source)
			}
		}
		c.wantEmptyPlan()
	})
}

// withoutRepeats does as a subscriber does, and checks that it loses nothing by it.
func withoutRepeats(t *rapid.T, topic []finding.Finding) (messages []finding.Finding) {
	seen := map[string]string{}
	for _, f := range topic {
		key, text := fmt.Sprint(f.Occurrence, "/", f.Sequence), fmt.Sprint(f.ID, f.Status, f.Actor, f.Before, f.Reason)
		if seen[key] == "" {
			seen[key], messages = text, append(messages, f)
		} else if seen[key] != text {
			t.Fatalf("%s identifies both %s and %s", key, seen[key], text)
		}
	}
	return messages
}

package iam

import (
	"encoding/json"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"pgregory.net/rapid"

	. "github.com/fleetward/fleetward/scripts/localcloud/cloudtest"
	"github.com/fleetward/fleetward/scripts/property"
	"github.com/fleetward/fleetward/shared/cloud/aws/policy"
	"github.com/fleetward/fleetward/shared/engine"
	"github.com/fleetward/fleetward/shared/kops"
)

func numbered(format string, count int) (values []string) {
	for i := range count {
		values = append(values, fmt.Sprintf(format, i))
	}
	return values
}

func TestWhatCanBeAcceptedIsShownWholeAndFitsTheLedger(t *testing.T) {
	draw := func(t *rapid.T, side string) (document policy.Document, values []string) {
		var statements []policy.Statement
		for i := range rapid.IntRange(1, 90).Draw(t, "statements") {
			actions := numbered(fmt.Sprint(side, i, ":%d."), rapid.IntRange(1, 200).Draw(t, "actions"))
			resources := numbered("r%d", rapid.IntRange(1, 60).Draw(t, "resources"))
			value := strings.Repeat("<", rapid.SampledFrom([]int{1, 100, 3_000, 9_000}).Draw(t, "condition"))
			s := policy.Statement{Effect: "Allow", Actions: actions, Resources: resources, Conditions: when("StringLike", "k", value)}
			longer, _ := policy.New(append(statements, s)...)
			if policy.Size(longer.Text) > policy.MaxSize {
				break
			}
			document, statements, values = longer, append(statements, s), append(append(values, actions...), value)
		}
		return document, values
	}
	property.Check(t, func(t *rapid.T) {
		before, ofBefore := draw(t, "a")
		after, ofAfter := draw(t, "b")
		fields := statementFields(before, after)
		shown := fmt.Sprint(fields)
		for _, value := range append(ofBefore, ofAfter...) {
			if !strings.Contains(shown, value) {
				t.Fatalf("%.40s is not shown", value)
			}
		}
		if encoded, _ := json.Marshal(fields); 2*len(encoded) > 300_000 || !isShownWhole(before, after) {
			t.Fatalf("%d bytes", len(encoded))
		}
	})
}

func TestWhatIsCutStillDiffersAndCannotBeAccepted(t *testing.T) {
	c, l := inOrder()
	l.roles["nodes.c"].inline["nodes.c"] = says("Allow a")
	known := engine.Known{Pins: Must(diff(c, l, engine.Known{}))(t).Pins}
	shown := map[string]bool{}
	for _, last := range []string{"b", "c"} {
		l.roles["nodes.c"].inline["nodes.c"] = says("Allow " + strings.Repeat("<", 12_000) + last)
		change := Must(diff(c, l, known))(t).Changes[0]
		text := change.Fields[0].Before
		if change.Pins != nil || shown[text] || !strings.Contains(text, "cut from") {
			t.Errorf("got %+v", change)
		}
		shown[text] = true
	}
}

func TestMemoryFollowsTheSizeOfThePolicies(t *testing.T) {
	actions, resources := numbered("a:%d", 378), numbered("arn:aws:s3:::%d", 158)
	wide := []policy.Statement{{Effect: "Allow", Actions: actions, Resources: resources}}
	// Here no two resources have the same actions, so no sentence can speak for several.
	uneven := []policy.Statement{{Effect: "Allow", Actions: actions[:250], Resources: numbered("%d", 128)}}
	for bit := range 7 {
		var some []string
		for i := range 128 {
			if i>>bit&1 == 1 {
				some = append(some, fmt.Sprint(i))
			}
		}
		uneven = append(uneven, policy.Statement{Effect: "Allow", Actions: []string{fmt.Sprint("b:", bit)}, Resources: some})
	}
	for name, statements := range map[string][]policy.Statement{"wide": wide, "uneven": uneven} {
		text := Must(policy.New(statements...))(t).Text
		c, l := inOrder()
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		for _, arn := range numbered("p%d", len(kops.Roles)*maxAttached) {
			l.managed[kops.PolicyARN(arn)] = Must(policy.Parse(text))(t)
			l.roles["nodes.c"].attached = append(l.roles["nodes.c"].attached, kops.PolicyARN(arn))
		}
		survey := Must(diff(c, l, engine.Known{}))(t)
		runtime.ReadMemStats(&after)
		allocated := (after.TotalAlloc - before.TotalAlloc) >> 20
		t.Logf("%s: %d policies of %d characters take %d MiB", name, len(survey.Changes), len(text), allocated)
		if allocated > 200 || len(survey.Changes) != len(l.managed) {
			t.Error("that is too much for a function, even with nothing freed")
		}
	}
}

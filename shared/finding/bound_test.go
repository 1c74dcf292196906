package finding_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/fleetward/fleetward/scripts/property"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/text/printable"
)

var costlyText = rapid.Custom(func(t *rapid.T) string {
	letters := rapid.SampledFrom([]string{"a", "<", `"`, "\u202e", "\U000e0001", "\xff", "ü"}).Draw(t, "letters")
	return strings.Repeat(letters, rapid.SampledFrom([]int{1, 100, 2_000, 30_000}).Draw(t, "length"))
})

func TestNoFindingOutgrowsItsBoundsOrHidesAChange(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		text, state := costlyText.Draw(t, "text"), finding.State{}
		fields := rapid.SampledFrom([]int{1, 5, 400}).Draw(t, "fields")
		for i := range fields {
			state[fmt.Sprint("field ", i)] = text[:min(len(text), 200_000/fields)]
		}
		whole := finding.Finding{Summary: text, Reason: text, Before: state, After: state, Remedy: strings.Repeat("r", finding.LongestRemedy)}
		for i := range rapid.SampledFrom([]int{0, 3_000}).Draw(t, "instances") {
			whole.Instances = append(whole.Instances, fmt.Sprintf("i-%017x", i))
		}
		f := whole.Bounded()
		if encoded, _ := printable.CompactJSON(f); len(encoded) > 128<<10 || len(f.Instances)+f.MoreInstances != len(whole.Instances) {
			t.Fatalf("it takes %d bytes, with %d and %d instances", len(encoded), len(f.Instances), f.MoreInstances)
		}
		if diff := cmp.Diff(f, f.Bounded()); diff != "" {
			t.Fatalf("it is cut again: %s", diff)
		}

		whole.Before = maps.Clone(state)
		whole.Before[fmt.Sprint("field ", rapid.IntRange(0, fields-1).Draw(t, "changed"))] += "!"
		if finding.Fingerprint(whole.Bounded(), false) == finding.Fingerprint(f, false) {
			t.Fatalf("a change at the end of a value does not show")
		}
	})
}

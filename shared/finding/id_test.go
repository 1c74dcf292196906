package finding_test

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/fleetward/fleetward/scripts/property"
	"github.com/fleetward/fleetward/shared/finding"
)

func TestAnIDNamesItsOwnSubjectAndOnlyWhole(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		subject := finding.Resource{Type: "role", Name: rapid.String().Draw(t, "name")}.Part(rapid.String().Draw(t, "part"))
		text := subject.ID("a", "iam")
		var id finding.ID
		if err := id.UnmarshalText([]byte(" " + strings.ToUpper(text) + "\r\n")); err != nil || id.Kind() != "iam" || !id.Names("a", subject) {
			t.Fatalf("got %q, %v", id, err)
		}
		if id.Names("b", subject) || id.Names("a", subject.Resource.Part(subject.Part+"x")) {
			t.Fatal("it names something else too")
		}
		if start := text[:rapid.IntRange(0, len(text)-1).Draw(t, "length")]; id.UnmarshalText([]byte(start)) == nil {
			t.Fatalf("took %q", start)
		}
	})
}

package yamlfile_test

import (
	"runtime"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/fleetward/fleetward/shared/text/yamlfile"
)

// filled returns a file of the greatest size, which repeats one piece.
func filled(start, piece, end string) string {
	return start + strings.Repeat(piece, (yamlfile.MaxBytes-len(start)-len(end))/len(piece)) + end
}

func TestNoFileTakesMoreThanHalfAFunctionsMemory(t *testing.T) {
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("list: [" + strings.Repeat("a,", 1e6) + "]")
	const tooMany = "past the limit of 250000"
	for name, row := range map[string]struct{ text, refusal string }{
		"a long text":       {filled("name: |\n", "  - {a: [b, c]} # d\n", ""), ""},
		"a long quotation":  {filled(`name: "`, `{a: [b, c]},\n`, `"`), ""},
		"a long list":       {"list:\n" + strings.Repeat("- a\n", 120_000), ""},
		"deep nesting":      {strings.Repeat("{<<: ", 9000) + "{}" + strings.Repeat("}", 9000), ""},
		"deeper nesting":    {filled("list: ", "[", ""), "max depth"},
		"a dense list":      {filled("list: [", "a,", "]"), tooMany},
		"a dense map":       {filled("tags: {", "a,", "}"), tooMany},
		"empty pairs":       {filled("", "?\n", ""), tooMany},
		"documents":         {filled("", "--- a\n", ""), tooMany},
		"comments":          {filled("list:\n", "- a #\n", ""), tooMany},
		"UTF-16":            {wide, tooMany},
		"aliases of a list": {"a: &a [" + strings.Repeat("a,", 1000) + "]\nlist: [" + strings.Repeat("*a,", 1000) + "]", "aliases expand"},
		"a long tag prefix": {"%TAG ! " + strings.Repeat("x", 1<<20) + "\n---\nlist: [" + strings.Repeat("!a b,", 200) + "]", "%TAG"},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := decode(row.text)
		runtime.ReadMemStats(&after)
		if (err != nil) != (row.refusal != "") || err != nil && !strings.Contains(err.Error(), row.refusal) {
			t.Errorf("%s: got %.200v, want %q", name, err, row.refusal)
		}
		if allocated := (after.TotalAlloc - before.TotalAlloc) >> 20; allocated > 128 {
			t.Errorf("%s: allocated %d MiB", name, allocated)
		}
	}
}

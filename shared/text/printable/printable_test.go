package printable_test

import (
	"encoding/json"
	"os/exec"
	"strings"
	"testing"
	"unicode"

	"pgregory.net/rapid"

	"github.com/fleetward/fleetward/scripts/property"
	"github.com/fleetward/fleetward/shared/text/printable"
)

func unprintable(r rune) bool { return !unicode.IsPrint(r) }

func TestLineSpellsOutControlCharacters(t *testing.T) {
	if got, want := printable.Line("a\x1b[2J\nb\u202ec é"), `a\x1b[2J\nb\u202ec é`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAnyTextComesOutPrintable(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		text := rapid.String().Draw(t, "text") + "\u009b\U000e0001"
		if line := printable.Line(text); strings.ContainsFunc(line, unprintable) {
			t.Fatalf("Line gave %q", line)
		}
		var back string
		data, err := printable.JSON(text)
		if err != nil || json.Unmarshal(data, &back) != nil || back != text || strings.ContainsFunc(strings.TrimSpace(string(data)), unprintable) {
			t.Fatalf("JSON gave %q, %v", data, err)
		}
	})
}

func TestAShellReadsACommandAsTheSameWords(t *testing.T) {
	words := []string{"it's", "$(echo run)", "`echo run`", "a b;c", "*", ""}
	output, err := exec.Command("sh", "-c", printable.Command(append([]string{"printf", "[%s]"}, words...)...)).Output()
	if want := "[" + strings.Join(words, "][") + "]"; err != nil || string(output) != want {
		t.Errorf("got %s, %v; want %s", output, err, want)
	}
}

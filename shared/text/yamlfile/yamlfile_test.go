package yamlfile_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"go.yaml.in/yaml/v3"
	"pgregory.net/rapid"

	"github.com/fleetward/fleetward/scripts/property"
	"github.com/fleetward/fleetward/shared/text/yamlfile"
)

type sample struct {
	Name  string            `yaml:"name"`
	Count int64             `yaml:"count"`
	On    bool              `yaml:"enabled"`
	List  []string          `yaml:"list"`
	Tags  map[string]string `yaml:"tags"`
	Inner *sample           `yaml:"inner"`
}

func decode(text string) (sample, error) {
	var value sample
	document, err := yamlfile.Single("f.yaml", []byte(text))
	if err == nil {
		err = document.DecodeStrict(&value)
	}
	return value, err
}

func TestDecodingAgreesWithTheLibrary(t *testing.T) {
	word := rapid.StringMatching(`[ -~]{0,12}`)
	property.Check(t, func(t *rapid.T) {
		want := sample{
			Name: word.Draw(t, "name"), Count: rapid.Int64().Draw(t, "count"), On: rapid.Bool().Draw(t, "on"),
			Inner: &sample{List: rapid.SliceOf(word).Draw(t, "list"), Tags: rapid.MapOf(rapid.StringMatching(`[a-zA-Z0-9/.]{1,8}`), word).Draw(t, "tags")},
		}
		text, _ := yaml.Marshal(want)
		got, err := decode(string(text))
		if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); err != nil || diff != "" {
			t.Fatalf("%v\n%s", err, diff)
		}
	})
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	want := sample{Name: "a", Tags: map[string]string{"Cost": "007"}}
	for name, text := range map[string]string{
		"clean":           "name: a\ntags: {Cost: 007}\n",
		"BOM and CRLF":    "\ufeffname: a\r\ntags:\r\n  Cost: 007\r\n",
		"letter case":     "NAME: a\nTags: {Cost: 007}",
		"empty documents": "---\n# nothing\n---\nname: a # why\ntags: {Cost: 007}\n---\n",
		"no-break space":  "name\u00a0: a\ntags: {Cost: 007}",
		"merge keys":      "<<: [{name: b, tags: {Cost: 007}}, {name: c}]\nname: a",
		"JSON":            `{"name": "a", "tags": {"Cost": "007"}}`,
	} {
		if got, err := decode(text); err != nil || !cmp.Equal(got, want) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 40; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 9))
	}
	for text, want := range map[string]string{
		"":                                   "f.yaml: the file is empty",
		"# only this\n---\n":                 "f.yaml: the file is empty",
		"name: [":                            "f.yaml: not valid YAML",
		"name: a\n---\nname: b":              "f.yaml:3: a second YAML document",
		"inner:\n\tname: a":                  "a tab in the indentation",
		"just text":                          "f.yaml:1: expected keys with values",
		"inner:\n  nane: a":                  `f.yaml:2: inner: unknown key "nane": did you mean "name"?`,
		"name: a\nName: b":                   "f.yaml:2: Name: given twice",
		"list: a":                            "f.yaml:1: list: expected a list",
		"list: [a, {b: c}]":                  "f.yaml:1: list[1]: expected a single value",
		"list:\n- a\n-\n":                    "list[1]: the item is empty",
		"count: many":                        "count: expected a whole number",
		"enabled: perhaps":                   "enabled: expected true or false",
		"name: -----BEGIN PRIVATE KEY-----x": "name: this is a private key",
		"inner: &self {inner: *self}":        "aliases expand past the limit",
		bomb:                                 "aliases expand past the limit",
	} {
		if _, err := decode(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %s", text, err, want)
		}
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestTheSizeLimit(t *testing.T) {
	if _, err := yamlfile.ReadAll("big", endless{}); err == nil || err.Error() != "big: larger than the limit of 4 MiB" {
		t.Errorf("got %v", err)
	}
	if _, err := yamlfile.ReadAll("full", strings.NewReader(strings.Repeat("#", yamlfile.MaxBytes))); err != nil {
		t.Error(err)
	}
}

func BenchmarkLargeMap(b *testing.B) {
	var text strings.Builder
	text.WriteString("tags:\n")
	for i := range yamlfile.MaxValues / 5 {
		fmt.Fprintf(&text, "  k%d: v\n", i)
	}
	for b.Loop() {
		if _, err := decode(text.String()); err != nil {
			b.Fatal(err)
		}
	}
}

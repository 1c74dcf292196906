package yamlfile

import (
	"fmt"
	"io"
	"reflect"

	"go.yaml.in/yaml/v3"
)

const (
	// MaxBytes is the size of the largest file that fleetward reads.
	MaxBytes = 4 << 20
	// MaxValues bounds a file's tokens, and its keys and values once every alias is replaced.
	// The parser spends up to 350 bytes on a token, however short, so size alone does not bound its memory.
	MaxValues = 250_000

	maxExpanded = 4 * MaxBytes
	// maxTagPrefixes is small because the parser copies a prefix into every value that uses it.
	maxTagPrefixes = 128
)

var (
	errTooManyTokens = fmt.Errorf(
		"its keys, values, punctuation and comments go past the limit of %d (a text of any length is one)", MaxValues)
	errTagPrefixes = fmt.Errorf("its %%TAG directives go past the limit of %d characters", maxTagPrefixes)
	errExpansion   = fmt.Errorf("its aliases expand past the limit of %d MiB, or of %d keys and values", maxExpanded>>20, MaxValues)
)

// meter hands a file to the parser a little at a time, and stops once that has met a limit.
//
// The library has no limits, and shows nothing of a document until it has built the whole. Only it
// can tell structure from text that looks like structure, so the meter reads its private counters.
type meter struct {
	decoder *yaml.Decoder
	unread  []byte
	refusal error

	tokens, comments, directives reflect.Value
}

func newMeter(data []byte) *meter {
	m := &meter{unread: data}
	m.decoder = yaml.NewDecoder(m)
	parser := reflect.ValueOf(m.decoder).Elem().FieldByName("parser").Elem().FieldByName("parser")
	m.tokens = parser.FieldByName("tokens_parsed")
	m.comments = parser.FieldByName("comments")
	m.directives = parser.FieldByName("tag_directives")
	return m
}

func (m *meter) Read(buffer []byte) (int, error) {
	const portion = 32
	switch {
	case int(m.tokens.Int())+m.comments.Len() > MaxValues:
		m.refusal = errTooManyTokens
	case m.tagPrefixes() > maxTagPrefixes:
		m.refusal = errTagPrefixes
	case len(m.unread) == 0:
		return 0, io.EOF
	}
	if m.refusal != nil {
		return 0, m.refusal
	}
	n := copy(buffer, m.unread[:min(portion, len(m.unread))])
	m.unread = m.unread[n:]
	return n, nil
}

func (m *meter) tagPrefixes() (length int) {
	for i := range m.directives.Len() {
		length += m.directives.Index(i).FieldByName("prefix").Len()
	}
	return length
}

// extent is the size of some YAML once every alias is replaced by its value.
type extent struct{ bytes, values int }

var boundless = extent{maxExpanded + 1, MaxValues + 1}

func (e extent) plus(other extent) extent {
	return extent{min(e.bytes+other.bytes, boundless.bytes), min(e.values+other.values, boundless.values)}
}

func (e extent) fits() bool { return e.bytes <= maxExpanded && e.values <= MaxValues }

// measure visits each anchored node once, so that a bomb is measured
// without being expanded. An alias inside its own anchor counts as too large.
func measure(node *yaml.Node, anchored map[*yaml.Node]extent) extent {
	if node.Kind == yaml.AliasNode {
		return anchored[node.Alias]
	}
	if node.Anchor != "" {
		anchored[node] = boundless
	}
	size := extent{bytes: len(node.Value), values: 1}
	for _, child := range node.Content {
		size = size.plus(measure(child, anchored))
	}
	if node.Anchor != "" {
		anchored[node] = size
	}
	return size
}

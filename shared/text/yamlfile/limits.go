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

// limitedReader hands a file to the parser a little at a time, and stops once that has met a limit.
//
// The library has no limits, and shows nothing of a document until it has built the whole. Only it
// can tell structure from text that looks like structure, so this reads its private counters.
type limitedReader struct {
	decoder *yaml.Decoder
	unread  []byte
	refusal error

	tokens, comments, directives reflect.Value
}

func newLimitedReader(data []byte) *limitedReader {
	r := &limitedReader{unread: data}
	r.decoder = yaml.NewDecoder(r)
	parser := reflect.ValueOf(r.decoder).Elem().FieldByName("parser").Elem().FieldByName("parser")
	r.tokens = parser.FieldByName("tokens_parsed")
	r.comments = parser.FieldByName("comments")
	r.directives = parser.FieldByName("tag_directives")
	return r
}

func (r *limitedReader) Read(buffer []byte) (int, error) {
	const portion = 32
	switch {
	case int(r.tokens.Int())+r.comments.Len() > MaxValues:
		r.refusal = errTooManyTokens
	case r.tagPrefixes() > maxTagPrefixes:
		r.refusal = errTagPrefixes
	case len(r.unread) == 0:
		return 0, io.EOF
	}
	if r.refusal != nil {
		return 0, r.refusal
	}
	n := copy(buffer, r.unread[:min(portion, len(r.unread))])
	r.unread = r.unread[n:]
	return n, nil
}

func (r *limitedReader) tagPrefixes() (length int) {
	for i := range r.directives.Len() {
		length += r.directives.Index(i).FieldByName("prefix").Len()
	}
	return length
}

// expandedSize is the size of some YAML once every alias is replaced by its value.
type expandedSize struct{ bytes, values int }

var overLimit = expandedSize{maxExpanded + 1, MaxValues + 1}

func (e expandedSize) plus(other expandedSize) expandedSize {
	return expandedSize{min(e.bytes+other.bytes, overLimit.bytes), min(e.values+other.values, overLimit.values)}
}

func (e expandedSize) fits() bool { return e.bytes <= maxExpanded && e.values <= MaxValues }

// measure visits each anchored node once, so that a bomb is measured
// without being expanded. An alias inside its own anchor counts as too large.
func measure(node *yaml.Node, anchored map[*yaml.Node]expandedSize) expandedSize {
	if node.Kind == yaml.AliasNode {
		return anchored[node.Alias]
	}
	if node.Anchor != "" {
		anchored[node] = overLimit
	}
	size := expandedSize{bytes: len(node.Value), values: 1}
	for _, child := range node.Content {
		size = size.plus(measure(child, anchored))
	}
	if node.Anchor != "" {
		anchored[node] = size
	}
	return size
}

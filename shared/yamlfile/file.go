// Package yamlfile reads YAML that people wrote, within fixed limits, and
// reports mistakes by file, line and field.
package yamlfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"go.yaml.in/yaml/v3"
)

// MaxBytes is the size of the largest file that fleetward reads.
const MaxBytes = 4 << 20

// maxExpanded bounds a file's size once every alias is replaced by its value.
const maxExpanded = 4 * MaxBytes

// ReadAll reads r, which holds the file called name, up to MaxBytes.
func ReadAll(name string, r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxBytes+1))
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", name, err)
	}
	if len(data) > MaxBytes {
		return nil, fmt.Errorf("%s: larger than the limit of %d MiB", name, MaxBytes>>20)
	}
	return data, nil
}

// ReadFile reads the file at path, up to MaxBytes.
func ReadFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return ReadAll(path, file)
}

// syntaxHints adds the likely cause to the parser's least helpful messages.
var syntaxHints = strings.NewReplacer(
	"yaml: ", "",
	"cannot start any token", "cannot start any token (a tab in the indentation, or a stray ` or @?)",
	"not allowed in this context", "not allowed in this context (wrong indentation, or a no-break space after a colon above?)",
)

// Document is one YAML document of a file.
type Document struct {
	File string
	root *yaml.Node
}

// Documents splits a file into its documents, and leaves out the empty ones.
// A file with no document at all is an error.
func Documents(file string, data []byte) ([]Document, error) {
	var documents []Document
	sizes, total := map[*yaml.Node]int{}, 0
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var node yaml.Node
		err := decoder.Decode(&node)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, fmt.Errorf("%s: not valid YAML: %s", file, syntaxHints.Replace(err.Error()))
		}
		if total += expandedSize(&node, sizes); total > maxExpanded {
			return nil, fmt.Errorf("%s: its aliases expand past the limit of %d MiB", file, maxExpanded>>20)
		}
		if root := node.Content[0]; !isNull(root) {
			documents = append(documents, Document{File: file, root: root})
		}
	}
	if len(documents) == 0 {
		return nil, fmt.Errorf("%s: the file is empty", file)
	}
	return documents, nil
}

// Single returns the only document of a file.
func Single(file string, data []byte) (Document, error) {
	documents, err := Documents(file, data)
	if err != nil {
		return Document{}, err
	}
	if len(documents) > 1 {
		return Document{}, fmt.Errorf("%s:%d: a second YAML document, where one is expected", file, documents[1].root.Line)
	}
	return documents[0], nil
}

// expandedSize visits each anchored node once, so that a bomb is measured
// without being expanded. An alias inside its own anchor counts as too large.
func expandedSize(node *yaml.Node, anchored map[*yaml.Node]int) int {
	const tooLarge, nodeOverhead = maxExpanded + 1, 2
	if node.Kind == yaml.AliasNode {
		return anchored[node.Alias]
	}
	if node.Anchor != "" {
		anchored[node] = tooLarge
	}
	size := nodeOverhead + len(node.Value)
	for _, child := range node.Content {
		size = min(size+expandedSize(child, anchored), tooLarge)
	}
	if node.Anchor != "" {
		anchored[node] = size
	}
	return size
}

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

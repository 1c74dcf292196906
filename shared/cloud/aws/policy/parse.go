// Package policy compares IAM policy documents by meaning.
//
// A document is read as a set of permissions, each with one effect, principal,
// action and resource, so that no way of grouping or spelling them is a
// difference. Wildcards are not expanded: s3:Get* and s3:GetObject differ.
package policy

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode"
)

const (
	// Version is the policy language that knows variables.
	Version = "2012-10-17"
	// MaxSize is what a role's inline policies may have together, as Size counts it.
	MaxSize = 10_240
	// maxPadded is the longest text that keeps its white space. IAM stores 128 KiB of that, and counts none.
	maxPadded = 16 << 10
)

// Size counts characters as IAM does, without white space.
func Size(text string) (size int) {
	for _, r := range text {
		if !unicode.IsSpace(r) {
			size++
		}
	}
	return size
}

// Document is a policy. The zero value is the absence of one.
type Document struct {
	// Text is the JSON to give to IAM.
	Text       string
	Statements []Statement
	clauses    []clause
}

// Exists reports whether there is a policy.
func (d Document) Exists() bool { return d.Text != "" }

// Parse reads a whole document.
func Parse(text string) (Document, error) {
	var whole struct {
		Version, ID string
		Statement   json.RawMessage
	}
	if err := decode(text, &whole); err != nil {
		return Document{}, err
	}
	list := string(whole.Statement)
	if !strings.HasPrefix(list, "[") {
		list = "[" + list + "]"
	}
	d := Document{Text: text}
	var written []statementJSON
	if err := decode(list, &written); err != nil {
		return Document{}, err
	}
	if len(text) > maxPadded {
		d.Text = d.Compact()
	}
	targets := 0
	for i, raw := range written {
		s, err := raw.statement()
		var c clause
		if err == nil {
			c, err = newClause(s, whole.Version)
		}
		if err != nil {
			return Document{}, fmt.Errorf("statement %d: %w", i+1, err)
		}
		d.Statements = append(d.Statements, s)
		d.clauses = append(d.clauses, c)
		targets += len(c.principals) * len(c.resources)
	}
	if targets > len(text) {
		return Document{}, errors.New("it pairs many principals with many resources, as no policy of a role can")
	}
	return d, nil
}

// Compact returns the text without the white space between its values.
func (d Document) Compact() string {
	var text bytes.Buffer
	_ = json.Compact(&text, []byte(d.Text)) // It has been parsed, or is empty.
	return text.String()
}

// New returns the document with these statements, or no policy without any.
func New(statements ...Statement) (Document, error) { return write(statements) }

func write[S Statement | statementJSON](statements []S) (Document, error) {
	if len(statements) == 0 {
		return Document{}, nil
	}
	text, err := encode(map[string]any{"Version": Version, "Statement": statements})
	if err != nil {
		return Document{}, err
	}
	return Parse(string(text))
}

func decode(text string, target any) error {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields() // A misspelt Condition must not pass for none.
	decoder.UseNumber()
	err := decoder.Decode(target)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("unexpected %s at character %d", wrong.Value, wrong.Offset)
	}
	if err != nil {
		return err
	}
	_, err = decoder.Token()
	if !errors.Is(err, io.EOF) {
		return errors.New("there is text after its end")
	}
	return nil
}

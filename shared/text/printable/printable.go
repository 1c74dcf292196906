// Package printable keeps other people's text inert in terminals and shells.
package printable

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"al.essio.dev/pkg/shellescape"
)

// Line spells out line breaks, escape sequences and direction overrides, so
// that a tag value cannot forge a line of output or steer a terminal.
func Line(text string) string {
	var line strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) {
			line.WriteRune(r)
		} else {
			line.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return line.String()
}

// Command joins words into one line that is safe to paste into a shell.
func Command(words ...string) string {
	return Line(shellescape.QuoteCommand(words))
}

// JSON returns value as indented JSON, escaped as by EscapeJSON.
func JSON(value any) ([]byte, error) {
	var plain bytes.Buffer
	encoder := json.NewEncoder(&plain)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return nil, err
	}
	return EscapeJSON(plain.Bytes()), nil
}

// CompactJSON is json.Marshal, escaped as by EscapeJSON.
func CompactJSON(value any) ([]byte, error) {
	plain, err := json.Marshal(value)
	return EscapeJSON(plain), err
}

// EscapeJSON takes what an encoder wrote, and escapes the control characters and direction
// overrides that JSON allows and that terminals and mail programs obey. The value stays the same.
func EscapeJSON(plain []byte) []byte {
	escaped := make([]byte, 0, len(plain))
	for _, r := range string(plain) {
		if r == '\n' || unicode.IsPrint(r) {
			escaped = utf8.AppendRune(escaped, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			escaped = fmt.Appendf(escaped, `\u%04x`, unit)
		}
	}
	return escaped
}

// JSONLines is a log's destination. It escapes each write, which must be whole JSON, as by EscapeJSON.
type JSONLines struct{ To io.Writer }

func (w JSONLines) Write(line []byte) (int, error) {
	if _, err := w.To.Write(EscapeJSON(line)); err != nil {
		return 0, err
	}
	return len(line), nil
}

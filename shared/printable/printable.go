// Package printable keeps other people's text inert in terminals and shells.
package printable

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"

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

// JSON returns value as indented JSON. It also escapes the control characters
// beyond ASCII, which JSON allows and some terminals obey.
func JSON(value any) ([]byte, error) {
	var plain bytes.Buffer
	encoder := json.NewEncoder(&plain)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return nil, err
	}
	var escaped []byte
	for _, r := range plain.String() {
		if r == '\n' || unicode.IsPrint(r) {
			escaped = append(escaped, string(r)...)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			escaped = fmt.Appendf(escaped, `\u%04x`, unit)
		}
	}
	return escaped, nil
}

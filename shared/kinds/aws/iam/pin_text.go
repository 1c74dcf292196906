package iam

import (
	"bytes"
	"encoding/json"
)

// PinnedPolicy returns the whole policy that a pin holds, indented, or "" for the pin of a role without one.
func PinnedPolicy(stored string) (string, error) {
	var p pin
	if err := json.Unmarshal([]byte(stored), &p); err != nil || p.Policy == "" {
		return "", err
	}
	var text bytes.Buffer
	err := json.Indent(&text, []byte(p.Policy), "", "  ")
	return text.String(), err
}

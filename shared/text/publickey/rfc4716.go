package publickey

import (
	"encoding/base64"
	"errors"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
)

const (
	rfc4716Begin = "---- BEGIN SSH2 PUBLIC KEY ----"
	rfc4716End   = "---- END SSH2 PUBLIC KEY ----"
)

// parseRFC4716 reads the lines after the begin marker: headers, which hold a
// colon and may continue after a backslash, and then the key in base64.
func parseRFC4716(lines []string) (*Key, error) {
	end := slices.Index(lines, rfc4716End)
	switch {
	case end < 0:
		return nil, errors.New("the RFC 4716 key is cut off: its END line is missing")
	case end < len(lines)-1:
		return nil, errors.New("text after the END line: a key pair holds one public key")
	}
	var body strings.Builder
	continued := false
	for _, line := range lines[:end] {
		if continued || strings.Contains(line, ":") {
			continued = strings.HasSuffix(line, `\`)
		} else {
			body.WriteString(line)
		}
	}
	wire, err := base64.StdEncoding.DecodeString(body.String())
	if err != nil {
		return nil, errUnreadable
	}
	key, err := ssh.ParsePublicKey(wire)
	if err != nil {
		return nil, errUnreadable
	}
	return &Key{key: key}, nil
}

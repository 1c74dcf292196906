package template

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/mail"
	"regexp"
	"strings"

	"github.com/fleetward/fleetward/shared/kops"
)

// userData is what is known of a version's user data. It may hold secrets, so no content leaves this file.
type userData struct {
	// script is the hash of kOps's script, or of whatever stands in its place. It is empty where there is none.
	script string
	// group is the instance group that the script starts, and outline the hash of all but its certificates and
	// its configuration's checksum. Both are empty unless it has the form of kOps's.
	group, outline string
	additional     []kops.UserDataPart
}

// isForeign reports whether there is a script that kOps plainly did not write for the group.
func (u userData) isForeign(group kops.InstanceGroup) bool {
	return u.script != "" && u.group != group.Name
}

func hashOf(text string) string { return fmt.Sprintf("sha256:%.16x", sha256.Sum256([]byte(text))) }

func parseUserData(encoded string) userData {
	text, err := unpack(encoded)
	if err != nil {
		return userData{script: hashOf(encoded)}
	}
	script, additional, err := splitParts(text)
	if err != nil {
		script, additional = text, nil
	}
	u := userData{additional: additional}
	if script != "" {
		u.script = hashOf(script)
		u.group, u.outline = outlineOf(script)
	}
	return u
}

// unpack undoes base64, and gzip where that was used.
func unpack(encoded string) (string, error) {
	const largest = 1 << 20 // EC2 takes 16 KiB, which can unpack to a thousand times that.
	data, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || !bytes.HasPrefix(data, []byte{0x1f, 0x8b}) {
		return string(data), err
	}
	reader, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return "", err
	}
	data, err = io.ReadAll(io.LimitReader(reader, largest+1))
	if len(data) > largest {
		return "", errors.New("too large")
	}
	return string(data), err
}

// splitParts reads the archive that kOps makes for additionalUserData. Its own script comes first, and a bastion has none.
func splitParts(text string) (script string, additional []kops.UserDataPart, _ error) {
	message, err := mail.ReadMessage(strings.NewReader(text))
	if err != nil {
		return "", nil, err
	}
	mediaType, parameters, err := mime.ParseMediaType(message.Header.Get("Content-Type"))
	if err != nil || mediaType != "multipart/mixed" {
		return "", nil, errors.New("not an archive")
	}
	archive := multipart.NewReader(message.Body, parameters["boundary"])
	for first := true; ; first = false {
		part, err := archive.NextRawPart()
		if err == io.EOF && !first { //nolint:errorlint // A wrapped one means that the archive is cut off.
			return script, additional, nil
		} else if err != nil {
			return "", nil, err
		}
		content, err := io.ReadAll(part)
		if err != nil {
			return "", nil, err
		}
		// Not FileName, which drops a directory.
		name := strings.TrimSuffix(strings.TrimPrefix(part.Header.Get("Content-Disposition"), `attachment; filename="`), `"`)
		contentType := part.Header.Get("Content-Type")
		if first && name == "nodeup.sh" && contentType == "text/x-shellscript" {
			script = string(content)
		} else {
			additional = append(additional, kops.NewUserDataPart(name, contentType, string(content)))
		}
	}
}

var (
	// configuration matches the command that writes the node's configuration, plain or as compressUserData has it.
	configuration = regexp.MustCompile(`(?ms)^(?:cat > conf/kube_env\.yaml << '__EOF_KUBE_ENV'\n(.*?)^__EOF_KUBE_ENV` +
		`|echo "([A-Za-z0-9+/=]+)" \| base64 -d \| gzip -d > conf/kube_env\.yaml)$`)
	// passing matches the lines of it that change with a rotated CA, or with any edit to what runs on the node. None can hold a command.
	passing   = regexp.MustCompile(`(?m)^(?:NodeupConfigHash: [A-Za-z0-9+/=]+| +[A-Za-z0-9+/=]+| +-----(?:BEGIN|END) CERTIFICATE-----)\n`)
	groupLine = regexp.MustCompile(`(?m)^InstanceGroupName: "?([^"\n]+)"?$`)
	ending    = regexp.MustCompile(`^\s*download-release\s+echo "== nodeup node config done =="\s*$`)
)

func outlineOf(script string) (group, outline string) {
	match := configuration.FindStringSubmatch(script)
	if match == nil {
		return "", ""
	}
	before, after, _ := strings.Cut(script, match[0])
	compressed, err := unpack(match[2])
	settings := strings.TrimSpace(match[1]+compressed) + "\n"
	named := groupLine.FindStringSubmatch(settings)
	startsAsKops := strings.HasPrefix(before, "#!/bin/bash\n") && strings.Contains(before, "\nNODEUP_URL_")
	if err != nil || named == nil || !startsAsKops || !ending.MatchString(after) {
		return "", ""
	}
	return named[1], hashOf(fmt.Sprintf("%q %q", before, passing.ReplaceAllString(settings, "")))
}

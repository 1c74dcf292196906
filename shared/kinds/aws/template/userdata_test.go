package template

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"pgregory.net/rapid"

	"github.com/fleetward/fleetward/scripts/localcloud/fixture"
	"github.com/fleetward/fleetward/scripts/property"
	"github.com/fleetward/fleetward/shared/kops"
)

var script = fixture.BootScript(fixture.Cluster, "workers", "first")

func encoded(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func zipped(text string) string {
	var data bytes.Buffer
	writer := gzip.NewWriter(&data)
	_, _ = writer.Write([]byte(text))
	_ = writer.Close()
	return data.String()
}

// archive takes names and contents in turn.
func archive(parts ...string) string {
	text := "Content-Type: multipart/mixed; boundary=\"B\"\r\nMIME-Version: 1.0\r\n"
	for part := range slices.Chunk(parts, 2) {
		text += fmt.Sprintf("\r\n--B\r\nContent-Disposition: attachment; filename=%q\r\n", part[0])
		text += "Content-Type: text/x-shellscript\r\n\r\n" + part[1]
	}
	return text + "\r\n--B--\r\n"
}

func TestUserDataIsKnownByItsForm(t *testing.T) {
	match := configuration.FindStringSubmatch(script)
	compressed := strings.Replace(script, match[0], `echo "`+encoded(zipped(match[1]))+`" | base64 -d | gzip -d > conf/kube_env.yaml`, 1)
	withCA := strings.Replace(script, "NodeupConfigHash", "    -----BEGIN CERTIFICATE-----\n    QUJD\nNodeupConfigHash", 1)
	withPreamble := strings.Replace(archive("nodeup.sh", script), "\r\n--B", "\r\n\r--B\r\rid\r\n--B", 1)
	if parseScript(compressed).script != parseScript(script).script || parseScript(withCA).script == parseScript(script).script {
		t.Error("a script's hash must follow its content, and not its compression")
	}
	outline := parseUserData(encoded(script)).outline
	for name, test := range map[string]struct {
		text                 string
		foreign, sameOutline bool
		additional           int
	}{
		"none":                    {},
		"compressed":              {text: compressed, sameOutline: true},
		"gzipped":                 {text: zipped(script), sameOutline: true},
		"another certificate":     {text: withCA, sameOutline: true},
		"with more parts":         {text: archive("nodeup.sh", script, "a", "b"), sameOutline: true, additional: 1},
		"with a second nodeup.sh": {text: archive("nodeup.sh", script, "nodeup.sh", "b"), sameOutline: true, additional: 1},
		"a bastion's":             {text: archive("a", "b"), additional: 1},
		"a command before":        {text: strings.Replace(script, "cat >", "id\ncat >", 1)},
		"a command at the top":    {text: strings.Replace(script, "\n", "\nid\n", 1), foreign: true},
		"a script with a head":    {text: "#!/bin/sh\t#: \nid #: \n" + archive("nodeup.sh", script), foreign: true},
		"a part before the first": {text: withPreamble, foreign: true},
		"a part after the end":    {text: archive("nodeup.sh", script) + "--B\r\n\r\nid\r\n--B--\r\n", foreign: true},
		"closed twice":            {text: archive("nodeup.sh", script) + "\r\n--B--\r\n", sameOutline: true},
		"another server":          {text: strings.Replace(script, "ClusterName", "ConfigBase: s3://other\nClusterName", 1)},
		"a command after":         {text: script + "id\n", foreign: true},
		"an early end":            {text: strings.Replace(script, "Nodeup", "__EOF_KUBE_ENV\n  id\nNodeup", 1), foreign: true},
		"another group's":         {text: fixture.BootScript(fixture.Cluster, "control-plane", "first"), foreign: true},
		"a cut archive":           {text: strings.TrimSuffix(archive("nodeup.sh", script, "a", "b"), "\r\n--B--\r\n"), foreign: true},
		"a bomb":                  {text: zipped(script + strings.Repeat(" ", 2<<20)), foreign: true},
	} {
		got := parseUserData(encoded(test.text))
		if got.isForeign(kops.InstanceGroup{Name: "workers"}) != test.foreign || (got.outline == outline) != test.sameOutline ||
			len(got.additional) != test.additional {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestNoCommandFitsIntoAScriptWithoutChangingItsOutline(t *testing.T) {
	outline := parseUserData(encoded(script)).outline
	property.Check(t, func(t *rapid.T) {
		at := rapid.IntRange(0, len(script)).Draw(t, "at")
		command := rapid.StringMatching(`[\n ]{0,2}[;$|&][a-z (){}\n]{1,9}`).Draw(t, "command")
		if parseUserData(encoded(script[:at]+command+script[at:])).outline == outline {
			t.Fatal("the outline is the same")
		}
	})
}

// A field that only the reply has would be lost from a copy.
func TestARequestHasEveryFieldOfAReply(t *testing.T) {
	var lost []string
	var walk func(path string, reply, request reflect.Type)
	walk = func(path string, reply, request reflect.Type) {
		for reply.Kind() == reflect.Pointer || reply.Kind() == reflect.Slice {
			reply, request = reply.Elem(), request.Elem()
		}
		if reply.Kind() != reflect.Struct {
			return
		}
		for field := range reply.Fields() {
			if twin, found := request.FieldByName(field.Name); !found {
				lost = append(lost, path+field.Name)
			} else if field.IsExported() {
				walk(path+field.Name+".", field.Type, twin.Type)
			}
		}
	}
	walk("", reflect.TypeFor[types.ResponseLaunchTemplateData](), reflect.TypeFor[launchData]())
	setByEC2 := []string{
		"MetadataOptions.State", "NetworkInterfaces.Ipv6Addresses.IsPrimaryIpv6", "Operator.HiddenByDefault", "Operator.Managed",
	}
	if len(setOf(lost...).beyond(setByEC2)) > 0 {
		t.Errorf("a copy loses %v", lost)
	}
}

package sshkey

import (
	"encoding/base64"
	"strings"

	"github.com/fleetward/fleetward/shared/engine"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/text/publickey"
)

const (
	createCall = "CreateKeyPair"
	importCall = "ImportKeyPair"
	deleteCall = "DeleteKeyPair"
)

func deleted(nameOrID string) finding.Footprint {
	return finding.NewFootprint("delete key pair", nameOrID)
}

// made is for a call of which only the name was logged.
func made(name string) finding.Footprint { return finding.NewFootprint("make key pair", name) }

// madeExactly returns a footprint for each thing that is known about a key pair.
func madeExactly(name string, pair *keyPair) (all []finding.Footprint) {
	if pair.id != "" {
		all = append(all, finding.NewFootprint("make key pair with id", pair.id))
	}
	if pair.fingerprint != "" {
		fingerprint := strings.TrimRight(strings.TrimPrefix(pair.fingerprint, "SHA256:"), "=")
		all = append(all, finding.NewFootprint("make key pair with fingerprint", name, fingerprint))
	}
	if pair.key != nil {
		all = append(all, finding.NewFootprint("make key pair with key", name, pair.key.String()))
	}
	return all
}

func footprints(call engine.Hint) (all []finding.Footprint) {
	switch call.Event.Name {
	case deleteCall:
		for _, nameOrID := range call.Values("keyName", "keyPairId") {
			all = append(all, deleted(nameOrID))
		}
	case createCall, importCall:
		name, pair := madeBy(call)
		all = madeExactly(name, pair)
		if len(all) == 0 && name != "" {
			all = append(all, made(name))
		}
	}
	return all
}

// madeBy returns the key pair that a call made, as far as its event tells.
func madeBy(call engine.Hint) (name string, pair *keyPair) {
	value := func(key string) string {
		values := call.Values(key)
		if len(values) == 0 {
			return ""
		}
		return values[0]
	}
	material := []byte(value("publicKeyMaterial"))
	decoded, err := base64.StdEncoding.DecodeString(string(material))
	if err == nil {
		material = decoded
	}
	key, _ := publickey.Parse(material) // An event may leave it out.
	return value("keyName"), &keyPair{
		id: value("keyPairId"), fingerprint: value("keyFingerprint"), key: key, generated: call.Event.Name == createCall,
	}
}

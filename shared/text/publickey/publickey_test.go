package publickey_test

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"math/big"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/fleetward/fleetward/scripts/property"
	"github.com/fleetward/fleetward/shared/text/publickey"
)

const edKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIIMCNNo1ZGhFX3Zfl682fLw/cif9JYFBsi3eNubr7QUr"

func parse(t interface{ Fatalf(string, ...any) }, text string) *publickey.Key {
	key, err := publickey.Parse([]byte(text))
	if err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	return key
}

func file(t *testing.T, name string) string {
	data, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func authorized(key any) string {
	public, _ := ssh.NewPublicKey(key)
	return string(ssh.MarshalAuthorizedKey(public))
}

// The expected values come from ssh-keygen and openssl.
func TestFingerprints(t *testing.T) {
	rsaKey, ed := parse(t, file(t, "rsa.pub")), parse(t, edKey)
	if got := rsaKey.MD5() + " " + rsaKey.String(); got != "bb:a8:a9:57:87:c6:34:5d:60:00:73:51:88:df:8d:9e ssh-rsa SHA256:9LtJ3+dyzEDZzMcGJIyoMXGVH0vtL5jjVQMqAT82wRU" {
		t.Errorf("got %s", got)
	}
	const imported, edDigest = "06:11:5c:5f:2d:a8:75:ba:3b:28:6e:e1:fd:9c:db:28", "Ziuew+L8eaVpNPIzi5WhnEEH1IPAi8Zvcq416vgsKy8"
	for _, c := range []struct {
		name           string
		key            *publickey.Key
		fingerprint    string
		matches, known bool
	}{
		{"imported RSA", rsaKey, imported, true, true},
		{"OpenSSH's MD5 is not EC2's", rsaKey, rsaKey.MD5(), false, true},
		{"RSA made by EC2", rsaKey, imported + ":00:11:22:33", false, false},
		{"ed25519 as EC2 spells it", ed, edDigest + "=", true, true},
		{"ed25519 as OpenSSH spells it", ed, "SHA256:" + edDigest, true, true},
		{"ed25519 against RSA", ed, imported, false, true},
		{"RSA against ed25519", rsaKey, edDigest + "=", false, true},
		{"none", ed, "", false, false},
	} {
		if matches, known := c.key.MatchesFingerprint(c.fingerprint); matches != c.matches || known != c.known {
			t.Errorf("%s: matches %v, known %v", c.name, matches, known)
		}
	}
}

func TestRFC4716FromSSHKeygen(t *testing.T) {
	if !parse(t, file(t, "rsa.rfc4716")).Equal(parse(t, file(t, "rsa.pub"))) {
		t.Error("the two forms differ")
	}
}

func TestEverySpellingOfAKeyIsThatKeyAndNoOther(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		seed := rapid.SliceOfN(rapid.Byte(), ed25519.SeedSize, ed25519.SeedSize).Draw(t, "seed")
		line := strings.TrimSpace(authorized(ed25519.NewKeyFromSeed(seed).Public()))
		comment := rapid.StringMatching(`[a-z@. ]{0,20}`).Draw(t, "comment")
		text := "# ours\n\n  " + line + " " + comment + "\n"
		if rapid.Bool().Draw(t, "rfc4716") {
			text = "---- BEGIN SSH2 PUBLIC KEY ----\nComment: " + comment + "\n"
			for chunk := range slices.Chunk([]byte(strings.Fields(line)[1]), rapid.IntRange(1, 72).Draw(t, "width")) {
				text += string(chunk) + "\n"
			}
			text += "---- END SSH2 PUBLIC KEY ----"
		}
		text = strings.ReplaceAll(text, " ", rapid.SampledFrom([]string{" ", "\t", "\u00a0"}).Draw(t, "space"))
		text = strings.ReplaceAll(text, "\n", rapid.SampledFrom([]string{"\n", "\r\n", "\r"}).Draw(t, "newline"))
		switch rapid.IntRange(0, 2).Draw(t, "encoding") {
		case 1:
			text = "\ufeff" + text
		case 2:
			text, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
		}
		key := parse(t, text)
		if !key.Equal(parse(t, line)) || !key.Equal(parse(t, key.Authorized())) || key.Equal(parse(t, edKey)) {
			t.Fatalf("%q is read as %s", text, key)
		}
	})
}

func TestAPrivateKeyIsRefusedAndNotQuoted(t *testing.T) {
	_, private, _ := ed25519.GenerateKey(rand.Reader)
	block, _ := ssh.MarshalPrivateKey(private, "")
	secret := base64.StdEncoding.EncodeToString(block.Bytes)
	for _, text := range []string{
		string(pem.EncodeToMemory(block)),
		edKey + "\n" + string(pem.EncodeToMemory(block)),
		"---- BEGIN SSH2 ENCRYPTED PRIVATE KEY ----\n" + secret,
		"PuTTY-User-Key-File-3: ssh-ed25519\n" + secret,
	} {
		if _, err := publickey.Parse([]byte(text)); !errors.Is(err, publickey.ErrPrivate) {
			t.Errorf("got %v", err)
		}
	}
	if _, err := publickey.Parse([]byte(secret)); err == nil || strings.Contains(err.Error(), secret[:12]) {
		t.Errorf("without its markers: got %v", err)
	}
}

func TestRefusals(t *testing.T) {
	curve, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	for text, want := range map[string]string{
		"\n# none\n":                      "empty",
		edKey[:40]:                        "not an SSH public key",
		edKey + "\n" + file(t, "rsa.pub"): "more than one",
		file(t, "rsa.rfc4716")[:200]:      "cut off",
		file(t, "rsa.rfc4716") + edKey:    "one public key",
		authorized(&curve.PublicKey):      "only RSA and ed25519",
		authorized(&rsa.PublicKey{E: 65537, N: new(big.Int).Lsh(big.NewInt(1), 511)}): "this has 512",
	} {
		key, err := publickey.Parse([]byte(text))
		if err == nil {
			err = key.CheckImportable()
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30q: got %v, want %s", text, err, want)
		}
	}
}

package policy_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/fleetward/fleetward/scripts/property"
	"github.com/fleetward/fleetward/shared/cloud/aws/policy"
)

// meaning is what a statement says, before anyone has spelled it.
type meaning struct {
	deny, notAction, notResource bool
	accounts, actions, resources []string
	secure                       bool
	limit                        int
	team                         string
}

func subset(of ...string) *rapid.Generator[[]string] {
	return rapid.SliceOfNDistinct(rapid.SampledFrom(of), 1, len(of), rapid.ID)
}

var meanings = rapid.Custom(func(t *rapid.T) meaning {
	return meaning{
		deny: rapid.Bool().Draw(t, "deny"), notAction: rapid.Bool().Draw(t, "notAction"), notResource: rapid.Bool().Draw(t, "notResource"),
		accounts:  subset("111122223333", "444455556666").Draw(t, "accounts"),
		actions:   subset("s3:GetObject", "s3:Put*", "ec2:RunInstances").Draw(t, "actions"),
		resources: subset("arn:aws:s3:::a/${aws:username}", "arn:aws:s3:::b/x y+z", "arn:aws:s3:::c").Draw(t, "resources"),
		secure:    rapid.Bool().Draw(t, "secure"), limit: rapid.IntRange(0, 3).Draw(t, "limit"), team: "Payments",
	}
})

// spell writes the meanings down in one of their many spellings.
func spell(t *rapid.T, all []meaning) policy.Document {
	pick := func(spellings ...any) any { return rapid.SampledFrom(spellings).Draw(t, "spelling") }
	list := func(values []string, respell func(string) any) any {
		var spelled []any
		for _, value := range rapid.Permutation(append(slices.Clone(values), values[:pick(0, 1).(int)]...)).Draw(t, "order") {
			spelled = append(spelled, respell(value))
		}
		if len(spelled) == 1 {
			return pick(spelled, spelled[0])
		}
		return spelled
	}
	not := map[bool]string{true: "Not"}
	var statements []any
	for _, m := range all {
		groups := [][]string{m.actions}
		if !m.notAction && pick(true, false).(bool) {
			groups = slices.Collect(slices.Chunk(m.actions, 1))
		}
		for _, actions := range groups {
			statements = append(statements, map[string]any{
				"Sid": pick("", "Anything"), "Effect": map[bool]string{true: "Deny", false: "Allow"}[m.deny],
				"Principal":                     map[string]any{"AWS": list(m.accounts, func(id string) any { return pick(id, "arn:aws:iam::"+id+":root") })},
				not[m.notAction] + "Action":     list(actions, func(a string) any { return pick(a, strings.ToLower(a), strings.ToUpper(a)) }),
				not[m.notResource] + "Resource": list(m.resources, func(r string) any { return r }),
				"Condition": map[string]any{
					"Bool":            map[string]any{pick("aws:SecureTransport", "AWS:securetransport").(string): pick(m.secure, fmt.Sprint(m.secure), []any{strings.ToUpper(fmt.Sprint(m.secure))})},
					"NumericLessThan": map[string]any{"s3:max-keys": pick(m.limit, fmt.Sprint(m.limit), fmt.Sprint(m.limit, ".0"))},
					"StringEquals":    map[string]any{"aws:PrincipalTag/team": pick(m.team, []string{m.team})},
				},
			})
		}
	}
	var statement any = rapid.Permutation(statements).Draw(t, "order")
	if len(statements) == 1 {
		statement = pick(statements, statements[0])
	}
	text, _ := json.MarshalIndent(map[string]any{"Version": policy.Version, "Id": pick("", "x"), "Statement": statement}, "", pick("", "\t").(string))
	document, err := policy.Parse(string(text))
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return document
}

func TestRespellingNeverMakesADifference(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		all := rapid.SliceOfN(meanings, 1, 3).Draw(t, "meanings")
		if a, b := spell(t, all), spell(t, all); !a.Equal(b) || a.Digest() != b.Digest() || len(a.Beyond(b)) > 0 {
			t.Fatalf("%s\ndiffers from\n%s", a.Text, b.Text)
		}
	})
}

func TestAChangeOfMeaningAlwaysDoes(t *testing.T) {
	changes := []func(*meaning){
		func(m *meaning) { m.deny = !m.deny },
		func(m *meaning) { m.notAction = !m.notAction },
		func(m *meaning) { m.notResource = !m.notResource },
		func(m *meaning) { m.secure = !m.secure },
		func(m *meaning) { m.limit += 10 },
		func(m *meaning) {
			m.resources = []string{strings.Join(append(slices.Sorted(slices.Values(m.resources)), "z"), ", ")}
		},
		func(m *meaning) { m.team = "payments" },
		func(m *meaning) { m.accounts = append(slices.Clone(m.accounts), "777788889999") },
		func(m *meaning) { m.actions = append(slices.Clone(m.actions), "iam:PassRole") },
		func(m *meaning) { m.resources = append(slices.Clone(m.resources[1:]), strings.ToUpper(m.resources[0])) },
	}
	property.Check(t, func(t *rapid.T) {
		before := rapid.SliceOfN(meanings, 1, 3).Draw(t, "meanings")
		for i := range before {
			before[i].limit += 100 * i // No statement repeats another, so none can change unnoticed.
		}
		after := slices.Clone(before)
		rapid.SampledFrom(changes).Draw(t, "change")(&after[0])
		if a, b := spell(t, before), spell(t, after); a.Equal(b) || a.Digest() == b.Digest() || len(b.Beyond(a)) == 0 {
			t.Fatalf("%s\nequals\n%s", a.Text, b.Text)
		}
	})
}

func parse(t *testing.T, text string) policy.Document {
	t.Helper()
	document, err := policy.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return document
}

func TestOnlyTheRealChangeIsShown(t *testing.T) {
	before := parse(t, `{"Statement": {"Effect": "Allow", "Action": ["s3:GetObject"], "Resource": ["a", "b"]}}`)
	after := parse(t, `{"Statement": [{"Effect": "Allow", "Action": ["s3:PutObject", "S3:getobject", "s3:DeleteObject"], "Resource": ["b", "a"]}]}`)
	got, _ := after.Beyond(before).Sentences(100)
	if !slices.Equal(got, []string{"Allow s3:deleteobject, s3:putobject on a, b"}) || len(before.Beyond(after)) > 0 {
		t.Errorf("got %q", got)
	}
	// The ledger holds digests, so this one must never change.
	if got := before.Digest(); got != "d7f09c1e2dcb0b8dcd9485bba219e85abababecadce4190d777446dbd4e9da48" {
		t.Errorf("got %s", got)
	}
}

func TestTheVersionMattersOnlyToVariables(t *testing.T) {
	for resource, same := range map[string]bool{"home/me": true, "home/${aws:username}": false} {
		statement := `"Statement": {"Effect": "Deny", "Action": "*", "Resource": "` + resource + `"}}`
		if got := parse(t, `{`+statement).Equal(parse(t, `{"Version": "2012-10-17", `+statement)); got != same {
			t.Errorf("%s: got %v", resource, got)
		}
	}
}

func TestOneValueDoesNotPassForTwo(t *testing.T) {
	allBut := func(resources string) policy.Document {
		return parse(t, `{"Statement": {"Effect": "Allow", "Action": "s3:*", "NotResource": `+resources+`}}`)
	}
	if allBut(`["a", "b"]`).Equal(allBut(`"a, b"`)) {
		t.Error("they are equal")
	}
}

// The comparison never lists a document's permissions. This does, and the two must agree.
func TestComparingAgreesWithListingEveryPermission(t *testing.T) {
	draw := func(t *rapid.T) (policy.Document, map[string]bool) {
		var statements []policy.Statement
		lines := map[string]bool{}
		for range rapid.IntRange(1, 4).Draw(t, "statements") {
			effect := rapid.SampledFrom([]string{"Allow", "Deny"}).Draw(t, "effect")
			actions, resources := subset("a", "a b", "a!", `a"`).Draw(t, "actions"), subset("r", "r s", "é").Draw(t, "resources")
			s, condition := policy.Statement{Effect: effect, Actions: actions, Resources: resources}, ""
			if rapid.Bool().Draw(t, "conditional") {
				s.Conditions, condition = policy.Conditions{"Null": {"k": {"true"}}}, `k Null ["true"]`
			}
			statements = append(statements, s)
			for _, action := range actions {
				for _, resource := range resources {
					lines[fmt.Sprintf("%q", []string{effect, "", action, resource, condition})] = true
				}
			}
		}
		document, _ := policy.New(statements...)
		return document, lines
	}
	property.Check(t, func(t *rapid.T) {
		a, ofA := draw(t)
		b, ofB := draw(t)
		digest := fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(slices.Sorted(maps.Keys(ofA)), "\n"))))
		if a.Digest() != digest || a.Equal(b) != maps.Equal(ofA, ofB) {
			t.Fatalf("%s against %s", a.Text, b.Text)
		}
		maps.DeleteFunc(ofA, func(line string, _ bool) bool { return ofB[line] })
		denies := strings.Contains(fmt.Sprint(ofA), "Deny")
		if beyond := a.Beyond(b); beyond.Count() != len(ofA) || beyond.Denies() != denies {
			t.Fatalf("got %v, want %v", beyond, ofA)
		}
	})
}

func TestPaddingIsNotKept(t *testing.T) {
	const statement = `{"Effect":"Allow","Action":"a","Resource":"r"}`
	if got := parse(t, `{"Statement":`+strings.Repeat("\n", 120_000)+statement+`}`).Text; got != `{"Statement":`+statement+`}` {
		t.Errorf("kept %d bytes", len(got))
	}
}

package policy_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/fleetward/fleetward/shared/cloud/aws/policy"
)

func TestStatementsAreWrittenAsKopsWritesThem(t *testing.T) {
	const plain = `{"Effect":"Allow","Action":"a","Resource":"r"}`
	with := func(elements string) string { return `{` + elements + `,` + plain[1:] }
	for name, row := range map[string]struct{ list, want, ignored string }{
		"repeated Sids":    {list: with(`"Sid":"A"`) + "," + with(`"Sid":"A"`), want: plain + "," + plain},
		"malformed Sids":   {list: with(`"sid":"two words"`) + "," + with(`"Sid":7`), want: plain + "," + plain},
		"a very long Sid":  {list: with(`"Sid":"` + strings.Repeat("x", policy.MaxSize) + `"`), want: plain},
		"other case":       {list: `{"resource":"r","ACTION":"a","effect":"Allow"}`, want: plain},
		"a comment":        {list: plain + "," + with(`"Comment":"why"`), want: plain + "," + plain, ignored: "{2 Comment false}"},
		"a misspelling":    {list: with(`"Conditions":{}`), want: plain, ignored: "{1 Conditions true}"},
		"a principal":      {list: with(`"Principal":{"AWS":"*"}`), want: plain, ignored: "{1 Principal false}"},
		"both forms":       {list: with(`"NotResource":"s"`), want: plain, ignored: "{1 NotResource true}"},
		"no condition":     {list: with(`"Condition":{}`), want: plain},
		"only a Not form":  {list: `{"Effect":"Deny","NotAction":"a","Resource":"r"}`, want: `{"Effect":"Deny","NotAction":"a","Resource":"r"}`},
		"an unsorted list": {list: `{"Effect":"Deny","Action":["b","a","b"],"Resource":["r"]}`, want: `{"Effect":"Deny","Action":["a","b"],"Resource":["r"]}`},
	} {
		document, ignored, err := policy.ParseStatements("[" + row.list + "]")
		if err != nil || !strings.Contains(document.Text, "["+row.want+"]") || fmt.Sprint(ignored) != "["+row.ignored+"]" {
			t.Errorf("%s: got %s, %v, %v", name, document.Text, ignored, err)
		}
	}
}

func TestAnEmptyListIsNoPolicy(t *testing.T) {
	for _, none := range []string{"", " \n", "[]"} {
		if document, _, err := policy.ParseStatements(none); err != nil || document.Exists() {
			t.Errorf("%q: got %+v, %v", none, document, err)
		}
	}
}

func TestWhatIAMWouldRefuseIsAnError(t *testing.T) {
	const start = `[{"Effect": "Allow", "Action": "a"`
	for text, want := range map[string]string{
		`{"Effect": "Allow"}`:                 "unexpected object",
		start + `}]]`:                         "text after its end",
		`[{"Effect": "Allow"}]`:               "give one of Action and NotAction",
		`[null]`:                              "give one of Action and NotAction",
		`[{"Effect": "Allow", "Action": []}]`: "give one of Action",
		start + `}]`:                          "give one of Resource",
		start + `, "action": "b"}]`:           "action twice",
		start + `, "Principal": {"Service": "ec2"}}]`:                           "refuses a Principal",
		`[{"Effect": "Allow", "Action": [{}], "Resource": "*"}]`:                "neither text nor a list",
		start + `, "Resource": "` + strings.Repeat("r", policy.MaxSize) + `"}]`: "IAM allows",
		strings.Repeat("[", 1<<20):                                              "IAM allows",
	} {
		if _, _, err := policy.ParseStatements(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60s: got %v, want %s", text, err, want)
		}
	}
}

package export

import (
	"encoding/json"
	"regexp"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"
	"pgregory.net/rapid"

	"github.com/fleetward/fleetward/scripts/property"
	"github.com/fleetward/fleetward/shared/export/desired"
	"github.com/fleetward/fleetward/shared/kops"
)

func TestAnyTextStaysTextUnderAValidName(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"${aws:username}", "$${", "%{if x}", "$", "%", "{", "}", `"`, `\`, "\n", "\x1b", "for", "null", "true", "9", ".c", "a", "A", "-", "é", " "})
	texts := rapid.Custom(func(t *rapid.T) (text string) {
		for _, piece := range rapid.SliceOfN(pieces, 1, 4).Draw(t, "pieces") {
			text += piece
		}
		return text
	})
	property.Check(t, func(t *rapid.T) {
		r, text := desired.New(&kops.Cluster{Name: "c"}), texts.Draw(t, "text")
		document, _ := json.Marshal(map[string]string{text: text})
		names := rapid.SliceOfNDistinct(texts, 1, 6, rapid.ID).Draw(t, "names")
		for _, name := range names {
			r.Roles = append(r.Roles, desired.Role{Name: name, Trust: document, Tags: kops.Tags{text: text}})
		}
		file, problems := hclsyntax.ParseConfig(Terraform(r), "main.tf", hcl.InitialPos)
		if problems.HasErrors() {
			t.Fatalf("%v\n%s", problems, Terraform(r))
		}
		labels, scope := map[string]bool{}, &hcl.EvalContext{Functions: map[string]function.Function{"jsonencode": stdlib.JSONEncodeFunc}}
		for i, role := range file.Body.(*hclsyntax.Body).Blocks[1:] {
			labels[role.Labels[1]] = true
			for attribute, want := range map[string]cty.Value{
				"name": cty.StringVal(names[i]), "assume_role_policy": cty.StringVal(string(document)), "tags": cty.ObjectVal(map[string]cty.Value{text: cty.StringVal(text)}),
			} {
				if got, _ := role.Body.Attributes[attribute].Expr.Value(scope); !got.RawEquals(want) || !hclsyntax.ValidIdentifier(role.Labels[1]) {
					t.Fatalf("%s is %#v, not %#v, in\n%s", attribute, got, want, Terraform(r))
				}
			}
		}
		var template struct{ Resources map[string]any }
		written, _, _ := CloudFormation(r)
		if err := json.Unmarshal(written, &template); err != nil || len(labels) != len(names) || len(template.Resources) != len(names) {
			t.Fatalf("%v: %q became %v and %v", err, names, labels, template.Resources)
		}
		for id := range template.Resources {
			if !regexp.MustCompile(`^[A-Za-z][A-Za-z0-9]*$`).MatchString(id) {
				t.Fatalf("%q is no logical id", id)
			}
		}
	})
}

func TestADynamicReferenceIsRefused(t *testing.T) {
	r := desired.New(&kops.Cluster{Name: "c"})
	r.KeyPairs = []desired.KeyPair{{Name: "k", Tags: kops.Tags{"a": "{{resolve:secretsmanager:prod}}"}}}
	if _, _, err := CloudFormation(r); err == nil {
		t.Error("no error")
	}
}

func TestAnotherSourceRenamesNoRule(t *testing.T) {
	ids := func(cidrs ...string) (resources map[string]json.RawMessage) {
		r, group := desired.New(&kops.Cluster{Name: "c"}), desired.SecurityGroup{Name: "sg-1", Existing: true}
		for _, cidr := range cidrs {
			group.Rules = append(group.Rules, desired.Rule{Direction: "ingress", Protocol: "tcp", IPv4: cidr})
		}
		r.SecurityGroups = append(r.SecurityGroups, group)
		text, _, _ := CloudFormation(r)
		_ = json.Unmarshal(text, &struct{ Resources *map[string]json.RawMessage }{&resources})
		return resources
	}
	before, after := ids("10.11.0.0/24"), ids("10.1.10.0/24", "10.11.0.0/24")
	for id, rule := range before {
		if string(after[id]) != string(rule) {
			t.Errorf("%s is now %s", id, after[id])
		}
	}
	if len(before) != 1 {
		t.Errorf("got %v", before)
	}
}

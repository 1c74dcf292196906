package permission_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/fleetward/fleetward/scripts/property"
	"github.com/fleetward/fleetward/shared/cloud/aws/permission"
	"github.com/fleetward/fleetward/shared/cloud/aws/policy"
)

func resolve(text string) string { return strings.ReplaceAll(text, "$", strings.Repeat("x", 100)) }

func grants(statements []policy.Statement) map[[3]string]bool {
	all := map[[3]string]bool{}
	for _, s := range statements {
		conditions := fmt.Sprintf("%q", s.Conditions)
		for _, action := range s.Actions {
			for _, resource := range s.Resources {
				all[[3]string{action, resource, conditions}] = true
			}
		}
	}
	return all
}

func sizeOf(document permission.Policy) int {
	var statements []map[string]any
	for _, s := range document {
		statement := map[string]any{"Effect": "Allow", "Action": s.Actions, "Resource": s.Resources}
		if len(s.Conditions) > 0 {
			statement["Condition"] = s.Conditions
		}
		statements = append(statements, statement)
	}
	text, _ := json.Marshal(map[string]any{"Version": "2012-10-17", "Statement": statements})
	return len(resolve(string(text)))
}

func TestPackedPoliciesFitAndAllowTheSame(t *testing.T) {
	// Few enough names that statements overlap, and long enough that they must be split.
	names := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) string {
		return strings.Repeat(rapid.SampledFrom([]string{"a", "b", "é"}).Draw(t, "letter"), 1+60*rapid.IntRange(0, 4).Draw(t, "length")) +
			rapid.SampledFrom([]string{"", "$", "$$$"}).Draw(t, "placeholders")
	}), 1, 25)
	statement := rapid.Custom(func(t *rapid.T) policy.Statement {
		s := policy.Statement{Actions: names.Draw(t, "actions"), Resources: names.Draw(t, "resources")}
		for _, value := range rapid.SliceOfN(rapid.SampledFrom([]string{"a", "a b", "$"}), 0, 2).Draw(t, "values") {
			s.Conditions = s.Conditions.With("StringEquals", value[:1], strings.Fields(value)...)
		}
		return s
	})
	property.Check(t, func(t *rapid.T) {
		statements := rapid.SliceOfN(statement, 1, 12).Draw(t, "statements")
		packed, err := permission.Pack(statements, resolve)
		if err != nil && strings.Contains(err.Error(), "IAM allows at most") {
			t.Skip(err)
		} else if err != nil {
			t.Fatal(err)
		}
		if size := sizeOf(packed.Inline); size > 10240 || len(packed.Inline) == 0 {
			t.Fatalf("the inline policy has %d characters", size)
		}
		for _, policy := range packed.Managed {
			if size := sizeOf(policy); size > 6144 || len(policy) == 0 {
				t.Fatalf("a managed policy has %d characters", size)
			}
		}
		if !maps.Equal(grants(statements), grants(slices.Concat(packed.Inline, slices.Concat(packed.Managed...)))) {
			t.Fatal("the policies allow something else")
		}
	})
}

func TestWhatClustersShareIsSaidOnce(t *testing.T) {
	var statements []policy.Statement
	for i := range 50 {
		statements = append(statements, permission.Describe("ec2:DescribeVpcs"), permission.On(fmt.Sprint("role/", i), "iam:GetRole"))
	}
	if packed, err := permission.Pack(statements, resolve); err != nil || len(packed.Inline) != 2 || len(packed.Managed) != 0 {
		t.Errorf("got %v, %v", packed, err)
	}
}

func TestWhatNoRoleCanHoldIsAnError(t *testing.T) {
	s := permission.On("role/nodes", "iam:TagRole")
	s.Conditions = s.Conditions.With("ForAllValues:StringEquals", "aws:TagKeys", strings.Repeat("k", 11_000))
	if _, err := permission.Pack([]policy.Statement{s}, resolve); err == nil || !strings.Contains(err.Error(), "iam:TagRole on role/nodes") {
		t.Errorf("one long condition: got %v", err)
	}
	var many []policy.Statement
	for i := range 2000 {
		many = append(many, permission.On(fmt.Sprint("$", i), "iam:GetRole"))
	}
	if _, err := permission.Pack(many, resolve); err == nil || !strings.Contains(err.Error(), "IAM allows at most 25") {
		t.Errorf("many resources: got %v", err)
	}
}

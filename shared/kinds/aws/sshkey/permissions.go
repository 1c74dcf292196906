package sshkey

import (
	"strings"

	"github.com/fleetward/fleetward/shared/cloud/aws/permission"
	"github.com/fleetward/fleetward/shared/cloud/aws/policy"
	"github.com/fleetward/fleetward/shared/kinds/aws/awskind"
	"github.com/fleetward/fleetward/shared/kops"
)

func permissions(c *kops.Cluster, scope permission.Scope, access awskind.Access) []policy.Statement {
	statements := []policy.Statement{permission.Describe("ec2:DescribeInstances", "ec2:DescribeKeyPairs")}
	want := desire(c)
	switch {
	case access == awskind.ReadOnly || want.name == "" || want.key == nil:
		return statements
	case want.derived:
		// Any fingerprint, so that a rotated key needs no deploy. A * would also match clusters whose name starts with ours.
		anyKey := c.DerivedKeyPairName(strings.Repeat("??:", 15) + "??")
		return append(statements, policy.Statement{
			Actions:   []string{"ec2:CreateTags", "ec2:DeleteKeyPair", "ec2:ImportKeyPair"},
			Resources: []string{scope.ARN("ec2", "key-pair/"+anyKey)},
		})
	case access == awskind.ByHand:
		return append(statements, policy.Statement{
			Actions:   []string{"ec2:CreateTags", "ec2:DeleteKeyPair", "ec2:ImportKeyPair"},
			Resources: []string{scope.ARN("ec2", "key-pair/"+permission.Literal(want.name))},
		})
	default:
		named := []string{scope.ARN("ec2", "key-pair/"+permission.Literal(want.name))}
		return append(statements,
			policy.Statement{Actions: []string{"ec2:ImportKeyPair"}, Resources: named},
			policy.Statement{
				Actions: []string{"ec2:CreateTags"}, Resources: named,
				Conditions: policy.Conditions{"StringEquals": {"ec2:CreateAction": {"ImportKeyPair"}}},
			})
	}
}

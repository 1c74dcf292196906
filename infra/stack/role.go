package stack

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/jsii-runtime-go"
	"github.com/cdklabs/cdk-nag-go/cdknag/v2"

	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/guard"
	"github.com/fleetward/fleetward/shared/identity/hybridnode"
	"github.com/fleetward/fleetward/shared/permission"
)

func allowOn(resource *string, actions ...string) permission.Statement {
	return permission.Statement{Actions: actions, Resources: []string{*resource}}
}

// guardPermissions lets a function guard its kind of each cluster, as far as the cluster's mode allows.
func (s shared) guardPermissions(kind guard.Kind, access map[config.Mode]guard.Access) []permission.Statement {
	scope := permission.Scope{Partition: *s.stack.Partition(), Region: *s.stack.Region(), Account: *s.stack.Account()}
	statements := []permission.Statement{
		{ // Its own pages only: what one function has seen in place is not for another to say.
			Actions:    []string{"dynamodb:DeleteItem", "dynamodb:PutItem", "dynamodb:Query"},
			Resources:  []string{*s.table.TableArn()},
			Conditions: permission.Conditions{"ForAllValues:StringLike": {"dynamodb:LeadingKeys": {"*/" + string(kind.Name)}}},
		},
	}
	for _, c := range s.Clusters {
		if c.Entry.EKS != nil {
			statements = append(statements, hybridnode.Permissions(c.Entry.Name, scope)...)
			continue
		}
		statements = append(statements, permission.Describe("autoscaling:DescribeAutoScalingGroups", "ec2:DescribeVpcs"))
		statements = slices.Concat(statements, statePermissions(c, scope), kind.Permissions(c.Spec, scope, access[c.Entry.Mode(kind.Name)]))
	}
	return statements
}

// statePermissions names the files that fleetward reads, and so leaves out the cluster's secrets.
func statePermissions(c Cluster, scope permission.Scope) []permission.Statement {
	if c.Spec.Kops == nil {
		return nil
	}
	var statements []permission.Statement
	for _, url := range c.Spec.Kops.Files {
		path, onS3 := strings.CutPrefix(url, "s3://")
		if !onS3 {
			continue
		}
		bucket, _, _ := strings.Cut(path, "/")
		prefix := "arn:" + scope.Partition + ":s3:::"
		read := permission.Statement{Actions: []string{"s3:GetObject"}, Resources: []string{prefix + path}}
		if strings.HasSuffix(path, "/") {
			read.Resources[0] += "*"
			read.Wildcard = "Instance groups and public keys come and go in these two folders of the state store."
		}
		statements = append(statements, read, permission.Statement{Actions: []string{"s3:ListBucket"}, Resources: []string{prefix + bucket}})
	}
	if c.Entry.StateKey != "" {
		statements = append(statements, permission.Statement{
			Actions: []string{"kms:Decrypt"}, Resources: []string{c.Entry.StateKey},
			Conditions: permission.Conditions{"StringLike": {"kms:ViaService": {"s3.*"}}},
		})
	}
	return statements
}

// grant gives the role the statements, and tells cdk-nag the reason for each wildcard, and for no other.
func grant(role awsiam.Role, statements []permission.Statement) {
	excused, seen := map[string][]any{}, map[string]bool{}
	for _, statement := range statements {
		props := &awsiam.PolicyStatementProps{Actions: jsii.Strings(statement.Actions...), Resources: jsii.Strings(statement.Resources...)}
		if len(statement.Conditions) > 0 {
			conditions := map[string]any{}
			for operator, keys := range statement.Conditions {
				conditions[operator] = keys
			}
			props.Conditions = &conditions
		}
		role.AddToPolicy(awsiam.NewPolicyStatement(props))
		for _, resource := range statement.Resources {
			if statement.Wildcard != "" && strings.Contains(resource, "*") && !seen[resource] {
				seen[resource] = true
				excused[statement.Wildcard] = append(excused[statement.Wildcard], &cdknag.RegexAppliesTo{Regex: new(nagPattern(resource))})
			}
		}
	}
	var suppressions []*cdknag.NagPackSuppression
	for _, reason := range slices.Sorted(maps.Keys(excused)) {
		suppressions = append(suppressions, &cdknag.NagPackSuppression{Id: new("AwsSolutions-IAM5"), Reason: &reason, AppliesTo: new(excused[reason])})
	}
	// On the stack, because a large policy is split into new resources after this.
	cdknag.NagSuppressions_AddStackSuppressions(awscdk.Stack_Of(role), &suppressions, nil)
}

// nagPattern matches a resource as cdk-nag prints it, where the partition and the account may be tokens.
func nagPattern(resource string) string {
	parts := regexp.MustCompile(`\$\{Token\[[^]]*]}`).Split(resource, -1)
	for i, part := range parts {
		parts[i] = regexp.QuoteMeta(part)
	}
	return fmt.Sprintf("/^Resource::%s$/", strings.Join(parts, ".+"))
}

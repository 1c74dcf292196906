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

	"github.com/fleetward/fleetward/shared/access"
	"github.com/fleetward/fleetward/shared/permission"
)

func (s shared) access() access.Stack {
	return access.Stack{
		Scope:    permission.Scope{Partition: *s.stack.Partition(), Region: *s.stack.Region(), Account: *s.stack.Account()},
		Clusters: s.Clusters, Table: *s.table.TableArn(), Topic: *s.topic.TopicArn(),
	}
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

package localcloud

import (
	"maps"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/fleetward/fleetward/scripts/localcloud/iamcheck"
	"github.com/fleetward/fleetward/shared/cloud/aws/account"
)

func (n *needs) ofEC2(action string) {
	create := func(resource string) {
		if n.add(action, Scope.ARN("ec2", resource), nil); n.tagged() {
			n.add("ec2:CreateTags", Scope.ARN("ec2", resource), key("ec2:CreateAction", n.Action))
		}
	}
	switch n.Action {
	case "ImportKeyPair", "DeleteKeyPair":
		create("key-pair/" + n.Params.Get("KeyName"))
	case "CreateSecurityGroup":
		create("security-group/*")
		n.all = append(n.all, iamcheck.Need{Action: action, Resource: Scope.ARN("ec2", "vpc/"+n.Params.Get("VpcId"))})
	case "CreateTags":
		for _, id := range n.list("ResourceId") {
			n.all = append(n.all, n.onExisting(action, id, n.request))
		}
	default:
		n.all = append(n.all, n.onExisting(action, n.Params.Get("GroupId"), nil))
		if strings.HasPrefix(n.Action, "Authorize") {
			create("security-group-rule/*")
		}
	}
}

// findEC2Resource returns the last part of the ARN of a key pair, a security group or a rule, and its tags.
func (n *needs) findEC2Resource(id string) (resource string, tags []ec2types.Tag) {
	client := ec2.NewFromConfig(n.setup)
	unknown := "unknown/" + id
	keys, err := client.DescribeKeyPairs(n.ctx, nil)
	if err == nil && strings.HasPrefix(id, "key-") {
		for _, pair := range keys.KeyPairs {
			if *pair.KeyPairId == id {
				return "key-pair/" + *pair.KeyName, pair.Tags
			}
		}
		return unknown, nil
	}
	groups, err := client.DescribeSecurityGroups(n.ctx, &ec2.DescribeSecurityGroupsInput{GroupIds: []string{id}})
	if err == nil && len(groups.SecurityGroups) > 0 {
		return "security-group/" + id, groups.SecurityGroups[0].Tags
	}
	rules, err := client.DescribeSecurityGroupRules(n.ctx, nil)
	if err != nil {
		return unknown, nil
	}
	for _, rule := range rules.SecurityGroupRules {
		if *rule.SecurityGroupRuleId == id {
			return "security-group-rule/" + id, rule.Tags
		}
	}
	return unknown, nil
}

// onExisting returns the check on a key pair, a security group or a rule.
func (n *needs) onExisting(action, id string, more map[string][]string) iamcheck.Need {
	resource, tags := n.findEC2Resource(id)
	keys := resourceTags(account.Tags(tags))
	maps.Copy(keys, more)
	return iamcheck.Need{Action: action, Resource: Scope.ARN("ec2", resource), Keys: keys}
}

func (n *needs) ofAutoScaling(action string) {
	n.add(action, Scope.ARN("autoscaling", "autoScalingGroup:id:autoScalingGroupName/"+n.Params.Get("AutoScalingGroupName")),
		key("autoscaling:TargetGroupARNs", n.list("TargetGroupARNs")...))
}

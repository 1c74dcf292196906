package bastion

import (
	"slices"
	"strings"

	"github.com/fleetward/fleetward/shared/kops"
	"github.com/fleetward/fleetward/shared/text/printable"
)

func tagCommand(c *kops.Cluster, id string) string {
	words := []string{"aws", "ec2", "create-tags", "--resources", id}
	if isARN(id) {
		words = []string{"aws", "elbv2", "add-tags", "--resource-arns", id}
	}
	return printable.Command(slices.Concat(words, []string{"--region", c.Region}, c.TagArguments())...)
}

func scalingGroupTagCommand(c *kops.Cluster, name string) string {
	words := []string{"aws", "autoscaling", "create-or-update-tags", "--region", c.Region}
	for i, word := range c.TagArguments() {
		if i > 0 {
			word += ",ResourceType=auto-scaling-group,ResourceId=" + name + ",PropagateAtLaunch=true"
		}
		words = append(words, word)
	}
	return printable.Command(words...)
}

func isARN(id string) bool { return strings.HasPrefix(id, "arn:") }

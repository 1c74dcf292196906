package bastion

import (
	"slices"
	"strings"

	"github.com/fleetward/fleetward/shared/cluster"
	"github.com/fleetward/fleetward/shared/printable"
)

func tagCommand(c *cluster.Cluster, id string) string {
	words := []string{"aws", "ec2", "create-tags", "--resources", id}
	if isARN(id) {
		words = []string{"aws", "elbv2", "add-tags", "--resource-arns", id}
	}
	return printable.Command(slices.Concat(words, []string{"--region", c.Region}, c.TagArguments())...)
}

func isARN(id string) bool { return strings.HasPrefix(id, "arn:") }

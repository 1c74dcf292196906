package bastion

import (
	"strings"

	"github.com/fleetward/fleetward/shared/cluster"
	"github.com/fleetward/fleetward/shared/printable"
)

// kopsUpdate previews what kOps would change.
func kopsUpdate(c *cluster.Cluster) string {
	return printable.Command("kops", "update", "cluster", "--name", c.Name)
}

func tagCommand(c *cluster.Cluster, id string) string {
	words := []string{"aws", "ec2", "create-tags", "--resources", id}
	if isARN(id) {
		words = []string{"aws", "elbv2", "add-tags", "--resource-arns", id}
	}
	return printable.Command(append(words, "--region", c.Region, "--tags",
		"Key="+cluster.ClusterTag+",Value="+c.Name, "Key="+c.OwnershipTag()+",Value="+cluster.Owned)...)
}

func isARN(id string) bool { return strings.HasPrefix(id, "arn:") }

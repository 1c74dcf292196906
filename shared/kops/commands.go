package kops

import "github.com/fleetward/fleetward/shared/text/printable"

// UpdateCommand returns the command that previews what kOps would change.
func (c *Cluster) UpdateCommand() string {
	return printable.Command("kops", "update", "cluster", "--name", c.Name)
}

// TagArguments returns the words with which the AWS CLI sets the two cluster tags.
func (c *Cluster) TagArguments() []string {
	return []string{"--tags", "Key=" + ClusterTag + ",Value=" + c.Name, "Key=" + c.OwnershipTag() + ",Value=" + Owned}
}

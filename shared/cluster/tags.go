package cluster

// Tags are the tags of a cloud resource.
type Tags map[string]string

// The tags that kOps puts on everything it owns.
const (
	NameTag    = "Name"
	ClusterTag = "KubernetesCluster"
	Owned      = "owned" // the value of the ownership tag
)

// OwnershipTag returns the key of the second cluster tag.
func (c *Cluster) OwnershipTag() string { return "kubernetes.io/cluster/" + c.Name }

// ClusterTags returns the two tags that mark a resource as the cluster's.
func (c *Cluster) ClusterTags() Tags {
	return Tags{ClusterTag: c.Name, c.OwnershipTag(): Owned}
}

// IdentityTags returns the tags of an owned resource, apart from the cloud labels.
func (c *Cluster) IdentityTags(name string) Tags {
	tags := c.ClusterTags()
	tags[NameTag] = name
	return tags
}

// Owns reports whether tags mark a resource as the cluster's. One of the two
// cluster tags is enough, unless the other contradicts it.
func (c *Cluster) Owns(tags Tags) bool {
	found := 0
	for key, want := range c.ClusterTags() {
		if value, ok := tags[key]; ok && value != want {
			return false
		} else if ok {
			found++
		}
	}
	return found > 0
}

package kops

import "maps"

// Tags are the tags of a cloud resource.
type Tags map[string]string

// The tags that kOps puts on everything it owns.
const (
	NameTag    = "Name"
	ClusterTag = "KubernetesCluster"
	Owned      = "owned" // the value of the ownership tag
)

// OwnershipPrefix and the cluster's name make up the key of the second cluster tag.
const OwnershipPrefix = "kubernetes.io/cluster/"

// GroupTag names an instance's group, as a tag and as a Node's label.
const GroupTag = "kops.k8s.io/instancegroup"

// RevisionTag numbers the load balancers and target groups that replace earlier ones.
const RevisionTag = "kops.k8s.io/revision"

// OwnershipTag returns the key of the second cluster tag.
func (c *Cluster) OwnershipTag() string { return OwnershipPrefix + c.Name }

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

// OwnedTags returns all the tags of an owned resource.
func (c *Cluster) OwnedTags(name string) Tags { return Merge(c.Labels, c.IdentityTags(name)) }

// Marks reports whether tags tie a resource to the cluster, as owned or as shared.
func (c *Cluster) Marks(tags Tags) bool {
	_, marked := tags[c.OwnershipTag()]
	return marked || tags[ClusterTag] == c.Name
}

// Merge returns the union of sets of tags. Later sets win.
func Merge(sets ...Tags) Tags {
	merged := Tags{}
	for _, tags := range sets {
		maps.Copy(merged, tags)
	}
	return merged
}

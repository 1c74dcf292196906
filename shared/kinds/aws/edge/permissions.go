package edge

import (
	"maps"
	"slices"

	"github.com/fleetward/fleetward/shared/cloud/aws/permission"
	"github.com/fleetward/fleetward/shared/cloud/aws/policy"
	"github.com/fleetward/fleetward/shared/kinds/aws/awskind"
	"github.com/fleetward/fleetward/shared/kops"
)

// PolicyBuilder collects what a function needs for one cluster.
type PolicyBuilder struct {
	Cluster *kops.Cluster
	Scope   permission.Scope
	// Creates is set where the function may make whole resources, and risks where it may make risky changes.
	Creates, Risks bool
	Statements     []policy.Statement
}

// NewPolicyBuilder starts a policy for that much access.
func NewPolicyBuilder(c *kops.Cluster, scope permission.Scope, access awskind.Access) *PolicyBuilder {
	return &PolicyBuilder{Cluster: c, Scope: scope, Risks: access == awskind.ByHand, Creates: access == awskind.ByHand || c.Kops == nil}
}

// Describe allows reads that IAM cannot limit to a resource.
func (b *PolicyBuilder) Describe(actions ...string) {
	b.Statements = append(b.Statements, permission.Describe(actions...))
}

// Allow adds a statement.
func (b *PolicyBuilder) Allow(resources []string, conditions policy.Conditions, actions ...string) {
	b.Statements = append(b.Statements, policy.Statement{
		Actions: actions, Resources: resources, Conditions: conditions,
		Wildcard: "AWS chooses these resources' ids, so they are limited by name or by a condition.",
	})
}

// ARNs returns those of a service's regional resources.
func (b *PolicyBuilder) ARNs(service string, resources ...string) []string {
	for i, resource := range resources {
		resources[i] = b.Scope.ARN(service, resource)
	}
	return resources
}

// IfOwned returns one condition for each cluster tag: either is enough, so that a lost one can be put back.
func (b *PolicyBuilder) IfOwned(also policy.Conditions) []policy.Conditions {
	var conditions []policy.Conditions
	tags := b.Cluster.ClusterTags()
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		conditions = append(conditions, also.With("StringEquals", "aws:ResourceTag/"+key, tags[key]))
	}
	return conditions
}

// IfRequestedAsOurs limits a call to requests that hold the cluster's tags.
func (b *PolicyBuilder) IfRequestedAsOurs(operator string) policy.Conditions {
	return policy.Conditions{}.With(operator, "aws:RequestTag/"+kops.ClusterTag, b.Cluster.Name).
		With(operator, "aws:RequestTag/"+b.Cluster.OwnershipTag(), kops.Owned)
}

// OnlyOurTags limits tagging to the keys known at deploy, and the cluster tags to their values.
func (b *PolicyBuilder) OnlyOurTags() policy.Conditions {
	keys := append(slices.Sorted(maps.Keys(b.Cluster.OwnedTags(""))), kops.RevisionTag)
	return b.IfRequestedAsOurs("StringEqualsIfExists").With("ForAllValues:StringEquals", "aws:TagKeys", keys...)
}

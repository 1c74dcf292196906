// Package kubenode judges Kubernetes Nodes against the instances behind them. It links no Kubernetes client.
package kubenode

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fleetward/fleetward/shared/cluster"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/identity"
	"github.com/fleetward/fleetward/shared/printable"
)

// JoinTime is how long a verified instance may run without a Node.
const JoinTime = 15 * time.Minute

// The codes of the reasons that only a Node can have.
const (
	codeStale       = "stale-node"
	codeWrongLabel  = "wrong-group-label"
	codeBastion     = "bastion-node"
	codeOtherDomain = "other-domain"
	codeDuplicate   = "duplicate-node"
)

// Check returns a verdict for each Node, and a finding for each Node or instance that lacks the other.
func Check(ctx context.Context, c *cluster.Cluster, verifier identity.Verifier, listing Listing, now time.Time) ([]identity.Result, []finding.Finding, error) {
	nodes := listing.Nodes
	claimants, incomplete := verifier.Verify(ctx, nil)
	instances := map[string]identity.Result{}
	for _, result := range claimants {
		instances[result.Instance] = result
	}
	// A Node that the sweep does not explain is asked about by name, to tell gone from foreign.
	var rest []identity.Ref
	var restIDs []string
	for _, node := range nodes {
		ref, err := refOf(c, node)
		if found, listed := instances[ref.Instance()]; err == nil && (!listed || ref.Zone != "" && ref.Zone != found.Zone) {
			rest, restIDs = append(rest, ref), append(restIDs, node.ProviderID)
		}
	}
	byProviderID := map[string]identity.Result{}
	if len(rest) > 0 {
		asked, err := verifier.Verify(ctx, rest)
		for i, id := range restIDs {
			if err != nil {
				byProviderID[id] = identity.Unread(c.Name, rest[i].Instance(), err)
			} else {
				byProviderID[id] = asked[i]
			}
		}
	}
	results := judge(c, nodes, now, func(node Node, ref identity.Ref) identity.Result {
		if result, asked := byProviderID[node.ProviderID]; asked {
			return result
		}
		return instances[ref.Instance()]
	})
	findings := advise(results, listing)
	unjoined := withoutNodes(claimants, results)
	return results, append(findings, judgeUnjoined(c, unjoined, now)...), cmp.Or(incomplete, doubtAbout(unjoined))
}

func refOf(c *cluster.Cluster, node Node) (identity.Ref, error) {
	ref, err := identity.ParseRef(node.ProviderID)
	if err == nil && (ref.Provider != c.Provider || !strings.HasPrefix(node.ProviderID, string(c.Provider)+"://")) {
		err = fmt.Errorf("%.120q does not start with %s://", node.ProviderID, c.Provider)
	}
	return ref, err
}

func judge(c *cluster.Cluster, nodes []Node, now time.Time, instanceOf func(Node, identity.Ref) identity.Result) []identity.Result {
	claims := map[string][]string{}
	for _, node := range nodes {
		if ref, err := refOf(c, node); err == nil {
			claims[ref.Instance()] = append(claims[ref.Instance()], node.Name)
		}
	}
	results := make([]identity.Result, len(nodes))
	for i, node := range nodes {
		r := identity.NewResult(c.Name, "")
		r.Launched = node.Created
		switch ref, err := refOf(c, node); {
		case node.ProviderID == "": // The cloud controller sets it, a little after the Node appears.
			r.Lacks(now, identity.CodeBadProviderID, "It has no provider id.")
		case err != nil:
			r.Reject(identity.CodeBadProviderID, "Its provider id is wrong: %v.", err)
		default:
			r = checkAgainst(c, node, instanceOf(node, ref), claims[ref.Instance()], now)
		}
		r.ID = node.Name
		results[i] = r
	}
	return results
}

// advise gives each rejected Node its remedy, and returns a finding for each stale one.
func advise(results []identity.Result, listing Listing) (findings []finding.Finding) {
	// Without one member, these may be another cluster's Nodes, which would all look stale.
	sure := slices.ContainsFunc(results, func(r identity.Result) bool { return r.InstanceGroup != "" })
	for i := range results {
		r := &results[i]
		switch {
		case r.Verdict != identity.Rejected || r.Remedy != "":
		case !sure:
			r.Remedy = listing.KubectlOn(r.ID, "describe", "node")
		case r.Has(codeStale):
			r.Remedy = listing.KubectlOn(r.ID, "delete", "node")
		default:
			r.Remedy = listing.KubectlOn(r.ID, "cordon")
		}
		if r.Has(codeStale) {
			f := r.Finding("Node")
			f.Severity, f.Summary = finding.Medium, r.Reasons[0].Message
			findings = append(findings, f)
		}
	}
	return findings
}

// checkAgainst never judges by names: they come from addresses and DHCP options, and are reused.
func checkAgainst(c *cluster.Cluster, node Node, r identity.Result, rivals []string, now time.Time) identity.Result {
	r.Reasons, r.Notes = slices.Clone(r.Reasons), slices.Clone(r.Notes)
	if r.Has(identity.CodeGone) {
		r.Reasons = nil
		r.Reject(codeStale, "The Node is stale: its instance %s is gone.", r.Instance)
		return r
	}
	if node.GroupLabel != nil && r.InstanceGroup != "" && *node.GroupLabel != r.InstanceGroup {
		r.Reject(codeWrongLabel, "Its label says that it is in the instance group %q, and its instance is in %s.", *node.GroupLabel, r.InstanceGroup)
	}
	if host, _, _ := strings.Cut(r.HostName, "."); strings.HasPrefix(node.Name, host+".") && node.Name != r.HostName {
		r.Note(codeOtherDomain, "The cloud calls it %s. Check the domain in the VPC's DHCP options: the cloud controller may not find it by this name.", r.HostName)
	}
	if group, inSpec := c.Group(r.InstanceGroup); inSpec {
		checkRole(c, group, node, &r)
	}
	checkAddresses(c.Provider, node, &r, now)
	if len(rivals) > 1 {
		other := rivals[slices.IndexFunc(rivals, func(name string) bool { return name != node.Name })]
		r.Reject(codeDuplicate, "The Node %s claims the same instance.", other)
	}
	checkInternalIP(node, &r, now)
	return r
}

// withoutNodes returns the instances that no Node stands for.
func withoutNodes(instances, nodes []identity.Result) []identity.Result {
	joined := map[string]bool{}
	for _, node := range nodes {
		joined[node.Instance] = true
	}
	return slices.DeleteFunc(slices.Clone(instances), func(r identity.Result) bool { return joined[r.Instance] })
}

// judgeUnjoined reports the rejected instances, and the verified ones that should have a Node by now.
func judgeUnjoined(c *cluster.Cluster, instances []identity.Result, now time.Time) (findings []finding.Finding) {
	for _, r := range instances {
		since := r.Launched
		if group, _ := c.Group(r.InstanceGroup); c.MayHaveWarmPool(group) {
			since = r.LastStart()
		}
		switch {
		case r.Verdict == identity.Rejected:
			findings = append(findings, r.Finding("instance"))
		case r.Verdict == identity.Verified && !r.Idle && r.Role != cluster.Bastion && now.Sub(since) > JoinTime:
			findings = append(findings, finding.Finding{
				Subject: finding.Resource{Type: "instance", Name: r.Instance}.Part("Node"), Severity: finding.Medium, SpecField: "the instance groups",
				Summary: fmt.Sprintf("It is a verified member of %s, and has not joined the cluster after 15 minutes.", r.InstanceGroup),
				Remedy:  printable.Command("kops", "validate", "cluster", "--name", r.Cluster),
			})
		}
	}
	return findings
}

var errUndecided = errors.New("an instance has no verdict")

// doubtAbout keeps an instance that has neither a Node nor a verdict from going unmentioned.
func doubtAbout(unjoined []identity.Result) error {
	for _, r := range unjoined {
		leaving := r.Has(identity.CodeInactive) && r.Idle
		if r.Verdict == identity.Unknown && !leaving {
			text := fmt.Sprintf("%s claims the cluster, has no Node, and has no verdict yet. %s", r.Instance, r.Reasons[0].Message)
			return identity.Doubt(errUndecided, text)
		}
	}
	return nil
}

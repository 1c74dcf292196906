// Package kubenode judges Kubernetes Nodes against the instances behind them. It links no Kubernetes client.
package kubenode

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fleetward/fleetward/shared/cluster"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/identity"
	"github.com/fleetward/fleetward/shared/nodeip"
	"github.com/fleetward/fleetward/shared/printable"
)

// JoinTime is how long a verified instance may run without a Node.
const JoinTime = 15 * time.Minute

// The codes of the reasons that only a Node can have.
const (
	codeStale          = "stale-node"
	codeWrongLabel     = "wrong-group-label"
	codeForeignAddress = "foreign-address"
	codeOtherDomain    = "other-domain"
	codeDuplicate      = "duplicate-node"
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
	return results, append(findings, withoutNodes(claimants, results, now)...), incomplete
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
			r = checkAgainst(node, instanceOf(node, ref), claims[ref.Instance()], now)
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
func checkAgainst(node Node, r identity.Result, rivals []string, now time.Time) identity.Result {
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
	if r.Idle { // A stopped instance has given up its public address.
		node.External = nil
	}
	for _, text := range slices.Concat(node.Internal, node.External) {
		if address := nodeip.Parse(text); len(r.Addresses) > 0 && (address == nil || !slices.Contains(r.Addresses, address[0])) {
			judge := r.Reject
			if recreated := r.Launched.Sub(node.Created) > time.Minute; recreated && now.Sub(r.Launched) < identity.Youth {
				judge = r.Doubt // Its kubelet has yet to report the new address.
			}
			judge(codeForeignAddress, "It reports the address %.60q, which the cloud did not give its instance.", text)
			break
		}
	}
	if len(rivals) > 1 {
		other := rivals[slices.IndexFunc(rivals, func(name string) bool { return name != node.Name })]
		r.Reject(codeDuplicate, "The Node %s claims the same instance.", other)
	}
	return r
}

// withoutNodes reports the instances that have no Node: verified ones that should by now, and rejected ones.
func withoutNodes(instances, nodes []identity.Result, now time.Time) []finding.Finding {
	joined := map[string]bool{}
	for _, node := range nodes {
		joined[node.Instance] = true
	}
	var findings []finding.Finding
	for _, r := range instances {
		switch {
		case joined[r.Instance]:
		case r.Verdict == identity.Rejected:
			findings = append(findings, r.Finding("instance"))
		case r.Verdict == identity.Verified && !r.Idle && r.Role != cluster.Bastion && now.Sub(r.Launched) > JoinTime:
			findings = append(findings, finding.Finding{
				Subject: finding.Resource{Type: "instance", Name: r.Instance}.Part("Node"), Severity: finding.Medium, SpecField: "the instance groups",
				Summary: fmt.Sprintf("It is a verified member of %s, and has not joined the cluster after 15 minutes.", r.InstanceGroup),
				Remedy:  printable.Command("kops", "validate", "cluster", "--name", r.Cluster),
			})
		}
	}
	return findings
}

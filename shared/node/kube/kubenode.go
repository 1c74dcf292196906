// Package kube judges Kubernetes Nodes against the instances behind them. It links no Kubernetes client.
package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/kops"
	"github.com/fleetward/fleetward/shared/node"
	"github.com/fleetward/fleetward/shared/text/printable"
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
func Check(
	ctx context.Context, c *kops.Cluster, verifier node.Verifier, listing Listing, now time.Time,
) ([]node.Result, []finding.Finding, error) {
	nodes := listing.Nodes
	claimants, incomplete := verifier.Verify(ctx, nil)
	instances := map[string]node.Result{}
	for _, result := range claimants {
		instances[result.Instance] = result
	}
	// A Node that the sweep does not explain is asked about by name, to tell gone from foreign.
	var rest []node.Ref
	var restIDs []string
	for _, kubeNode := range nodes {
		ref, err := refOf(c, kubeNode)
		found, listed := instances[ref.Instance()]
		if err == nil && (!listed || ref.Zone != "" && ref.Zone != found.Zone) {
			rest, restIDs = append(rest, ref), append(restIDs, kubeNode.ProviderID)
		}
	}
	byProviderID := map[string]node.Result{}
	if len(rest) > 0 {
		asked, err := verifier.Verify(ctx, rest)
		for i, id := range restIDs {
			if err != nil {
				byProviderID[id] = node.Unread(c.Name, rest[i].Instance(), err)
			} else {
				byProviderID[id] = asked[i]
			}
		}
	}
	results := judge(c, nodes, now, func(kubeNode Node, ref node.Ref) node.Result {
		if result, asked := byProviderID[kubeNode.ProviderID]; asked {
			return result
		}
		return instances[ref.Instance()]
	})
	findings := advise(results, listing)
	unjoined := withoutNodes(claimants, results)
	return results, append(findings, judgeUnjoined(c, unjoined, now)...), cmp.Or(incomplete, doubtAbout(unjoined, now))
}

func refOf(c *kops.Cluster, kubeNode Node) (node.Ref, error) {
	ref, err := node.ParseRef(kubeNode.ProviderID)
	if err == nil && (ref.Provider != c.Provider || !strings.HasPrefix(kubeNode.ProviderID, string(c.Provider)+"://")) {
		err = fmt.Errorf("%.120q does not start with %s://", kubeNode.ProviderID, c.Provider)
	}
	return ref, err
}

func judge(c *kops.Cluster, nodes []Node, now time.Time, instanceOf func(Node, node.Ref) node.Result) []node.Result {
	claims := map[string][]string{}
	for _, kubeNode := range nodes {
		if ref, err := refOf(c, kubeNode); err == nil {
			claims[ref.Instance()] = append(claims[ref.Instance()], kubeNode.Name)
		}
	}
	results := make([]node.Result, len(nodes))
	for i, kubeNode := range nodes {
		r := node.NewResult(c.Name, "")
		r.Launched = kubeNode.Created
		switch ref, err := refOf(c, kubeNode); {
		case kubeNode.ProviderID == "": // The cloud controller sets it, a little after the Node appears.
			r.Lacks(now, node.CodeBadProviderID, "It has no provider id.")
		case err != nil:
			r.Reject(node.CodeBadProviderID, "Its provider id is wrong: %v.", err)
		default:
			r = checkAgainst(c, kubeNode, instanceOf(kubeNode, ref), claims[ref.Instance()], now)
		}
		r.ID = kubeNode.Name
		results[i] = r
	}
	return results
}

// advise gives each rejected Node its remedy, and returns a finding for each stale one.
func advise(results []node.Result, listing Listing) (findings []finding.Finding) {
	// Without one member, these may be another cluster's Nodes, which would all look stale.
	sure := slices.ContainsFunc(results, func(r node.Result) bool { return r.InstanceGroup != "" })
	for i := range results {
		r := &results[i]
		switch {
		case r.Verdict != node.Rejected || r.Remedy != "":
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
func checkAgainst(c *kops.Cluster, kubeNode Node, r node.Result, rivals []string, now time.Time) node.Result {
	r.Reasons, r.Notes = slices.Clone(r.Reasons), slices.Clone(r.Notes)
	if r.Has(node.CodeGone) {
		r.Reasons = nil
		r.Reject(codeStale, "The Node is stale: its instance %s is gone.", r.Instance)
		return r
	}
	if kubeNode.GroupLabel != nil && r.InstanceGroup != "" && *kubeNode.GroupLabel != r.InstanceGroup {
		r.Reject(codeWrongLabel, "Its label says that it is in the instance group %q, and its instance is in %s.",
			*kubeNode.GroupLabel, r.InstanceGroup)
	}
	if host, _, _ := strings.Cut(r.HostName, "."); strings.HasPrefix(kubeNode.Name, host+".") && kubeNode.Name != r.HostName {
		r.Note(codeOtherDomain, "The cloud calls it %s. Check the domain in the VPC's DHCP options: "+
			"the cloud controller may not find it by this name.", r.HostName)
	}
	if group, inSpec := c.Group(r.InstanceGroup); inSpec {
		checkRole(c, group, kubeNode, &r)
	}
	checkAddresses(c.Provider, kubeNode, &r, now)
	if len(rivals) > 1 {
		other := rivals[slices.IndexFunc(rivals, func(name string) bool { return name != kubeNode.Name })]
		r.Reject(codeDuplicate, "The Node %s claims the same instance.", other)
	}
	checkInternalIP(kubeNode, &r, now)
	return r
}

// withoutNodes returns the instances that no Node stands for.
func withoutNodes(instances, nodes []node.Result) []node.Result {
	joined := map[string]bool{}
	for _, result := range nodes {
		joined[result.Instance] = true
	}
	return slices.DeleteFunc(slices.Clone(instances), func(r node.Result) bool { return joined[r.Instance] })
}

// judgeUnjoined reports the rejected instances, and the verified ones that should have a Node by now.
func judgeUnjoined(c *kops.Cluster, instances []node.Result, now time.Time) (findings []finding.Finding) {
	for _, r := range instances {
		since := r.Launched
		if group, _ := c.Group(r.InstanceGroup); c.MayHaveWarmPool(group) {
			since = r.LastStart()
		}
		switch {
		case node.Decide(node.Case{Result: r}, now).Outcome == node.ReportRejection:
			findings = append(findings, r.Finding("instance"))
		case r.Verdict == node.Verified && !r.Idle && r.Role != kops.Bastion && now.Sub(since) > JoinTime:
			findings = append(findings, finding.Finding{
				Subject:  finding.Resource{Type: "instance", Name: r.Instance}.Part("Node"),
				Severity: finding.Medium, SpecField: "the instance groups",
				Summary: fmt.Sprintf("It is a verified member of %s, and has not joined the cluster after 15 minutes.", r.InstanceGroup),
				Remedy:  printable.Command("kops", "validate", "cluster", "--name", r.Cluster),
			})
		}
	}
	return findings
}

var errUndecided = errors.New("an instance has no verdict")

// doubtAbout keeps an instance that has neither a Node nor a verdict from going unmentioned.
func doubtAbout(unjoined []node.Result, now time.Time) error {
	for _, r := range unjoined {
		outcome := node.Decide(node.Case{Result: r}, now).Outcome
		if outcome == node.Wait || outcome == node.Retry || outcome == node.ReportDoubt {
			text := fmt.Sprintf("%s claims the cluster, has no Node, and has no verdict yet. %s", r.Instance, r.Reasons[0].Message)
			return node.Doubt(errUndecided, text)
		}
	}
	return nil
}

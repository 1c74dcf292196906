package verification

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/fleetward/fleetward/shared/cloud/aws/account"
	"github.com/fleetward/fleetward/shared/cloud/aws/ekscluster"
	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/engine"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/kinds/aws/awskind"
	"github.com/fleetward/fleetward/shared/kinds/aws/ec2node"
	"github.com/fleetward/fleetward/shared/kinds/aws/hybridnode"
	"github.com/fleetward/fleetward/shared/kops"
	"github.com/fleetward/fleetward/shared/node"
	"github.com/fleetward/fleetward/shared/node/kube"
)

func (r Run) judge(ctx context.Context, entry config.Cluster, refs []node.Ref) (Verdicts, error) {
	if entry.EKS != nil {
		if len(refs) == 0 {
			return r.judgeHybrid(ctx, entry)
		}
		return judgeNamed(entry.Name, refs, func(ref node.Ref) bool { return hybridnode.IsOf(ref, entry.EKS.Region, entry.Name) },
			func(here []node.Ref) ([]node.Result, error) { return r.pickHybrid(ctx, entry, here) })
	}
	c, err := r.Loader.Load(ctx, entry)
	if err != nil {
		return Verdicts{}, err
	}
	var verifier node.Verifier
	found, err := r.judgeKops(ctx, c, refs, func() (_ node.Verifier, err error) {
		verifier, err = r.verifierFor(ctx, c)
		return verifier, err
	})
	found.spec = c
	if onEC2, isOnEC2 := verifier.(*ec2node.Verifier); isOnEC2 {
		exposed, notes, unread := onEC2.Exposures(ctx, engine.NodeExemptions(entry, c, config.Instance, r.Now))
		found.Findings, found.Notes, err = append(found.Findings, in(exposed, c.Name, config.Instance)...), notes, cmp.Or(err, unread)
	}
	return found, err
}

func (r Run) judgeKops(ctx context.Context, c *kops.Cluster, refs []node.Ref, connect func() (node.Verifier, error)) (Verdicts, error) {
	verify := func(refs []node.Ref) ([]node.Result, error) {
		verifier, err := connect()
		if err != nil {
			return nil, err
		}
		return verifier.Verify(ctx, refs)
	}
	switch {
	case len(refs) > 0:
		return judgeNamed(c.Name, refs, func(ref node.Ref) bool { return ref.Provider == c.Provider }, verify)
	case r.Nodes != nil:
		return r.judgeNodes(ctx, c, connect)
	default:
		results, err := verify(nil)
		return Verdicts{Results: results}, cmp.Or(err, doubtIfEmpty(results, "no instance claims the cluster"))
	}
}

var errEmpty = errors.New("nothing to verify")

// doubtIfEmpty keeps an empty list from passing for a healthy cluster. A kOps cluster that runs has at least its control plane.
func doubtIfEmpty(results []node.Result, text string) error {
	if len(results) > 0 {
		return nil
	}
	return node.Doubt(errEmpty, text+", so nothing was verified: is it being created or deleted, or scaled to zero?")
}

func (r Run) verifierFor(ctx context.Context, c *kops.Cluster) (node.Verifier, error) {
	switch {
	case c.Provider == kops.AWS:
		site, err := account.Find(ctx, r.AWS, c, "")
		if err != nil {
			return nil, err
		}
		return &ec2node.Verifier{Site: site, Inventory: r.Inventory, Now: r.Now}, nil
	case r.Google == nil:
		return nil, errors.New("this program does not read Google Cloud")
	default:
		return r.Google(ctx, c)
	}
}

// judgeNamed calls the cluster's cloud only for the nodes that are named as being in it.
func judgeNamed(
	name string, refs []node.Ref, isHere func(node.Ref) bool, verify func([]node.Ref) ([]node.Result, error),
) (Verdicts, error) {
	var judged []node.Result
	var err error
	here := slices.DeleteFunc(slices.Clone(refs), func(ref node.Ref) bool { return !isHere(ref) })
	if len(here) > 0 {
		judged, err = verify(here)
	}
	err = awskind.AsDoubt(err)
	switch {
	case node.IsDoubt(err):
		judged = unread(name, here, err)
	case err != nil:
		return Verdicts{}, err
	}
	results := make([]node.Result, len(refs))
	for i, ref := range refs {
		if isHere(ref) {
			results[i], judged = judged[0], judged[1:]
			continue
		}
		results[i] = node.NewResult(name, ref.Instance())
		results[i].Reject(node.CodeWrongCloud, "Its id is for another cloud or cluster than %s.", name)
	}
	return Verdicts{Results: results}, nil
}

func (r Run) nodesRead(count int) { r.Progress("Read %d Nodes…", count) }

func (r Run) judgeNodes(ctx context.Context, c *kops.Cluster, connect func() (node.Verifier, error)) (Verdicts, error) {
	verifier, err := connect()
	if err != nil {
		return Verdicts{}, err
	}
	listing, err := r.Nodes(ctx, r.nodesRead)
	if err != nil {
		return Verdicts{}, err
	}
	results, findings, err := kube.Check(ctx, c, verifier, listing, r.Now)
	err = cmp.Or(err, doubtIfEmpty(results, listing.Server+" lists no Node"))
	return Verdicts{Results: results, Findings: in(findings, c.Name, "node")}, err
}

func in(findings []finding.Finding, cluster string, kind config.Kind) []finding.Finding {
	for i, f := range findings {
		findings[i] = f.In(cluster, string(kind))
	}
	return findings
}

func (r Run) judgeHybrid(ctx context.Context, entry config.Cluster) (Verdicts, error) {
	c, err := ekscluster.Describe(ctx, r.AWS, entry.EKS.Region, entry.Name)
	if err != nil {
		return Verdicts{}, err
	}
	list := c.Nodes
	if r.Nodes != nil {
		list = r.Nodes
	}
	listing, err := list(ctx, r.nodesRead)
	if errors.Is(err, kube.ErrSignIn) || errors.Is(err, kube.ErrForbidden) {
		err = fmt.Errorf("%w: the caller needs an access entry in the group %s, and %s applied", err, hybridnode.Group, hybridnode.Manifest)
	}
	if err != nil {
		return Verdicts{}, err
	}
	found := hybridnode.Verify(ctx, c, entry.EKS.NodeRoles, listing, r.Now)
	if len(found.Results) == 0 && !c.Serves(listing) { // Through a tunnel, only its Nodes show which cluster it is.
		return Verdicts{}, fmt.Errorf("%s is not the cluster's endpoint, and has no hybrid Node: check the kubeconfig's context",
			listing.Server)
	}
	return Verdicts{
		Results: found.Results, Findings: in(found.Findings, c.Name, config.Hybrid), Warnings: in(found.Warnings, c.Name, config.Hybrid),
	}, found.Err
}

// pickHybrid judges every Node, since two with one address show only so.
func (r Run) pickHybrid(ctx context.Context, entry config.Cluster, refs []node.Ref) (results []node.Result, err error) {
	all, err := r.judgeHybrid(ctx, entry)
	if err != nil && all.Results == nil {
		return nil, err
	}
	for _, ref := range refs {
		result := node.NewResult(entry.Name, ref.Name)
		if i := slices.IndexFunc(all.Results, func(r node.Result) bool { return r.ID == ref.Name }); i >= 0 {
			result = all.Results[i]
		} else {
			result.Doubt(node.CodeGone, "%s has no such hybrid Node: it is gone, or has not joined.", entry.Name)
		}
		results = append(results, result)
	}
	return results, nil
}

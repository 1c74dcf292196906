// Package verification gives a person verdicts on the nodes of several clusters, of any sort.
package verification

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/fleetward/fleetward/shared/cloud/aws/awsapi"
	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/engine"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/kinds/aws/awskind"
	"github.com/fleetward/fleetward/shared/kinds/aws/ec2node"
	"github.com/fleetward/fleetward/shared/kops"
	"github.com/fleetward/fleetward/shared/kops/store"
	"github.com/fleetward/fleetward/shared/ledger"
	"github.com/fleetward/fleetward/shared/node"
	"github.com/fleetward/fleetward/shared/node/kube"
)

// Run is one verification.
type Run struct {
	AWS       aws.Config
	Loader    *store.Loader
	Inventory *ec2node.Inventory
	Now       time.Time
	// Google is nil in a program that does not link that cloud.
	// It tells doubt of a failure that leaves the verdicts standing.
	Google func(ctx context.Context, c *kops.Cluster, doubt func(error)) (node.Verifier, error)
	// Kubeconfig, if set, leads to the Kubernetes Nodes to judge in place of instances.
	Kubeconfig *kube.API
	// Ledger returns that of a region's stack, or nil for none.
	Ledger func(ctx context.Context, region string) (*ledger.Ledger, error)
	// GoogleLedger is the like for a cluster on Google Cloud.
	GoogleLedger func(ctx context.Context, c *kops.Cluster) (*ledger.Ledger, error)
	// Progress is told what is being read.
	Progress func(format string, args ...any)

	// identifying is set for Identify. doubt takes a failure that leaves the verdicts standing.
	identifying bool
	doubt       func(error)
}

// Verdicts are those of one cluster, or of several.
type Verdicts struct {
	Results            []node.Result
	Findings, Warnings []finding.Finding
	Notes              []string

	// spec is nil for a cluster that has none.
	spec *kops.Cluster
	// listing holds the Nodes that names were looked up among.
	listing kube.Listing
	// instancePage is the ledger's, once it has been read.
	instancePage *ledger.Page
}

// Verify judges the named nodes, or all. Doubts are only in the report; mistakes, which no retry mends, are also returned.
func (r Run) Verify(ctx context.Context, entries []config.Cluster, typed []string) (node.Report, error) {
	all, mistakes, doubts := r.judgeAll(ctx, entries, typed)
	var texts []string
	for _, failure := range slices.Concat(mistakes, doubts) {
		texts = append(texts, awsapi.Explain(failure))
	}
	report := node.NewReport(all.Results, all.Findings, all.Warnings, texts)
	report.Notes = all.Notes
	return report, errors.Join(mistakes...)
}

func (r Run) judgeAll(ctx context.Context, entries []config.Cluster, typed []string) (all Verdicts, mistakes, doubts []error) {
	names, err := ParseNames(typed)
	if err != nil {
		return all, []error{err}, nil
	}
	r.doubt = func(err error) { doubts = append(doubts, err) }
	for _, entry := range entries {
		name, judge := cmp.Or(entry.Name, entry.Manifest), r.judgeKops
		if entry.EKS != nil {
			judge = r.judgeEKS
		}
		r.Progress("Reading %s…", name)
		found, err := judge(ctx, entry, names)
		err = awskind.AsDoubt(err)
		switch {
		case err == nil:
		case !node.IsDoubt(err):
			mistakes = append(mistakes, fmt.Errorf("%s: %w", name, err))
		case len(names) > 0 && found.Results == nil:
			for _, name := range names {
				found.Results = append(found.Results, node.Unread(entry.Name, name.Ref.Instance(), err))
			}
		default:
			r.doubt(fmt.Errorf("%s: %w", name, err))
		}
		found.exempt(entry, r.readWaivers(ctx, entry, &found), r.Now)
		found.advise(entry)
		for i, text := range typed[:min(len(typed), len(found.Results))] {
			found.Results[i].ID = text
		}
		all.Add(found, len(names) > 0)
		all.listing = found.listing // There is one only where there is one cluster, or nobody asks for it.
	}
	all.Results = slices.DeleteFunc(all.Results, func(result node.Result) bool {
		isNoName := result.Instance == "" && result.Has(node.CodeWrongCloud)
		if isNoName {
			mistakes = append(mistakes, fmt.Errorf("%.120q names no instance: give its id, a provider id such as aws:///ZONE/ID, "+
				"its private address or DNS name, or a Node's name with --kubeconfig", result.ID))
		}
		return isNoName
	})
	return all, mistakes, doubts
}

// ParseNames reads the nodes that a person has named.
func ParseNames(typed []string) (names []node.Name, err error) {
	names = make([]node.Name, len(typed))
	for i := 0; i < len(typed) && err == nil; i++ {
		names[i], err = node.ParseName(typed[i])
	}
	return names, err
}

// advise gives the remedy for each rejected instance that can be quarantined.
func (v *Verdicts) advise(entry config.Cluster) {
	for i, result := range v.Results {
		if result.CallsForQuarantine() {
			v.Results[i].Remedy = engine.NodeCommand(entry, "quarantine", result.Instance)
		}
	}
}

// Add gives a node that was named the verdict of the cluster that it has most to do with.
func (v *Verdicts) Add(more Verdicts, named bool) {
	v.Findings, v.Warnings = append(v.Findings, more.Findings...), append(v.Warnings, more.Warnings...)
	v.Notes = append(v.Notes, more.Notes...)
	if !named || v.Results == nil {
		v.Results = append(v.Results, more.Results...)
		return
	}
	best := map[string]node.Result{}
	for _, result := range more.Results {
		best[result.ID] = result
	}
	for i, old := range v.Results {
		switch result, judged := best[old.ID]; {
		case !judged:
		case exists(old) && exists(result) && old.Instance != result.Instance:
			both := []string{old.Instance + " (" + old.Cluster + ")", result.Instance + " (" + result.Cluster + ")"}
			v.Results[i] = ambiguous(old.Cluster, both)
			v.Results[i].ID = old.ID
		case relevance(result) > relevance(old):
			v.Results[i] = result
		}
	}
}

// exists reports whether a cluster has found a machine by a name.
func exists(r node.Result) bool { return r.Instance != "" && relevance(r) > 0 }

func relevance(r node.Result) int {
	switch {
	case r.Has(node.CodeAmbiguous):
		return 6
	case r.Instance == "" && r.Has(node.CodeUnreadable): // The name may fit one of this cluster's machines too.
		return 5
	case r.Has(node.CodeWrongCloud) || r.Has(node.CodeWrongProject):
		return -1
	case r.InstanceGroup == "" && r.Has(node.CodeGone):
		return 0
	case r.Has(node.CodeNoClaim):
		return 1
	default:
		return 2 + slices.Index([]node.Verdict{node.Verified, node.Unknown, node.Rejected}, r.Verdict)
	}
}

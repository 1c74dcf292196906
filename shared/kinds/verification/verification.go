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
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/kinds/aws/awskind"
	"github.com/fleetward/fleetward/shared/kinds/aws/ec2node"
	"github.com/fleetward/fleetward/shared/kops"
	"github.com/fleetward/fleetward/shared/kops/store"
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
	Google func(context.Context, *kops.Cluster) (node.Verifier, error)
	// Nodes, if set, lists the Kubernetes Nodes to judge in place of instances.
	Nodes func(ctx context.Context, progress func(read int)) (kube.Listing, error)
	// Progress is told what is being read.
	Progress func(format string, args ...any)
}

// Verdicts are those of one cluster, or of several.
type Verdicts struct {
	Results            []node.Result
	Findings, Warnings []finding.Finding
	Notes              []string

	// spec is nil for a cluster that has none.
	spec *kops.Cluster
}

// Verify judges the named nodes, or all. Doubts are only in the report; mistakes, which no retry mends, are also returned.
func (r Run) Verify(ctx context.Context, entries []config.Cluster, names []string) (node.Report, error) {
	refs, err := ParseRefs(names)
	if err != nil {
		return node.Report{}, err
	}
	var all Verdicts
	var mistakes, doubts []error
	for _, entry := range entries {
		name := cmp.Or(entry.Name, entry.Manifest)
		r.Progress("Reading %s…", name)
		found, err := r.judge(ctx, entry, refs)
		err = awskind.AsDoubt(err)
		switch {
		case err == nil:
		case !node.IsDoubt(err):
			mistakes = append(mistakes, fmt.Errorf("%s: %w", name, err))
		case len(refs) > 0 && found.Results == nil:
			found.Results = unread(entry.Name, refs, err)
		default:
			doubts = append(doubts, fmt.Errorf("%s: %w", name, err))
		}
		found.exempt(entry, r.Now)
		for i := range min(len(names), len(found.Results)) {
			found.Results[i].ID = names[i]
		}
		all.Add(found, len(refs) > 0)
	}
	var texts []string
	for _, failure := range slices.Concat(mistakes, doubts) {
		texts = append(texts, awsapi.Explain(failure))
	}
	report := node.NewReport(all.Results, all.Findings, all.Warnings, texts)
	report.Notes = all.Notes
	return report, errors.Join(mistakes...)
}

// ParseRefs reads the nodes that a person has named.
func ParseRefs(names []string) (refs []node.Ref, err error) {
	refs = make([]node.Ref, len(names))
	for i := 0; i < len(names) && err == nil; i++ {
		refs[i], err = node.ParseRef(names[i])
	}
	return refs, err
}

func unread(cluster string, refs []node.Ref, err error) (results []node.Result) {
	for _, ref := range refs {
		results = append(results, node.Unread(cluster, ref.Instance(), err))
	}
	return results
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
		if result, judged := best[old.ID]; judged && relevance(result) > relevance(old) {
			v.Results[i] = result
		}
	}
}

func relevance(r node.Result) int {
	switch {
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

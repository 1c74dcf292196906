package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/spf13/cobra"

	"github.com/fleetward/fleetward/shared/account"
	"github.com/fleetward/fleetward/shared/awsapi"
	"github.com/fleetward/fleetward/shared/cluster"
	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/identity"
	"github.com/fleetward/fleetward/shared/identity/ec2node"
	"github.com/fleetward/fleetward/shared/identity/gcenode"
	"github.com/fleetward/fleetward/shared/identity/kubenode"
	"github.com/fleetward/fleetward/shared/source"
)

func newVerify(console *console) *cobra.Command {
	var s selection
	var kube kubeFlags
	cmd := &cobra.Command{
		Use:   "verify [NODE...]",
		Short: "Check that instances and Nodes are what they claim to be",
		Long: `Give a verdict on each instance that claims the cluster, or on those named:
verified, rejected, or unknown. With --kubeconfig, on every Kubernetes Node.
Nothing is written.

Exit codes: 0 all verified, 1 error, 2 a rejection or a finding, 3 no verdict yet.`,
		Example: `  fleetward verify --state s3://kops-state --name prod.example.com
  fleetward verify i-0123456789abcdef0 aws:///us-east-1a/i-0fedcba9876543210
  fleetward verify --state gs://kops-state --name gce.example.com gce://my-project/europe-west1-b/nodes-x7k2
  fleetward verify --name prod.example.com --kubeconfig ~/.kube/config`,
		RunE: func(cmd *cobra.Command, names []string) error {
			v, err := newVerification(cmd.Context(), console, &s, kube, names)
			if err != nil {
				return err
			}
			for _, entry := range v.entries {
				v.verify(cmd.Context(), entry)
			}
			return cmp.Or(cmd.Context().Err(), v.finish(s.output))
		},
	}
	s.register(cmd)
	cmd.Args = cobra.ArbitraryArgs
	cmd.Flags().StringVar(&kube.config, "kubeconfig", "", "verify the Nodes of the cluster in this kubeconfig `file`")
	cmd.Flags().StringVar(&kube.context, "context", "", "the kubeconfig's `context` to use (default its current one)")
	return cmd
}

// verification collects the verdicts of one run.
type verification struct {
	console   *console
	aws       aws.Config
	loader    *source.Loader
	inventory *ec2node.Inventory
	kube      kubeFlags
	entries   []config.Cluster
	names     []string
	refs      []identity.Ref

	results  []identity.Result
	findings []finding.Finding
	// doubts are failures that another try may mend, and mistakes are the rest.
	doubts, mistakes []error
}

func newVerification(ctx context.Context, console *console, s *selection, kube kubeFlags, names []string) (*verification, error) {
	v := &verification{console: console, kube: kube, names: names}
	for _, name := range names {
		ref, err := identity.ParseRef(name)
		if err != nil {
			return nil, err
		}
		v.refs = append(v.refs, ref)
	}
	var err error
	switch v.entries, err = s.clusters(); {
	case err != nil:
		return nil, err
	case kube.config != "" && (len(v.entries) > 1 || len(names) > 0):
		return nil, errors.New("--kubeconfig verifies every Node of one cluster: pick it with --name, and name no node")
	case kube.config == "" && kube.context != "":
		return nil, errors.New("--context goes only with --kubeconfig")
	}
	v.inventory = &ec2node.Inventory{
		Clusters: s.configured, Progress: func(read int) { console.progress("Read %d instances…", read) },
	}
	v.aws, err = awsapi.Load(ctx, s.profile)
	v.loader = newLoader(v.aws)
	return v, err
}

func (v *verification) verify(ctx context.Context, entry config.Cluster) {
	name := cmp.Or(entry.Name, entry.Manifest)
	v.console.progress("Reading %s…", name)
	results, findings, err := v.judge(ctx, entry)
	switch err = ec2node.AsDoubt(err); {
	case err == nil:
	case !identity.IsDoubt(err):
		v.mistakes = append(v.mistakes, fmt.Errorf("%s: %w", name, err))
	case len(v.refs) > 0:
		results = nil
		for _, ref := range v.refs {
			results = append(results, identity.Unread(entry.Name, ref.Instance(), err))
		}
	default:
		v.doubts = append(v.doubts, fmt.Errorf("%s: %w", name, err))
	}
	v.findings = append(v.findings, findings...)
	if len(v.refs) == 0 || v.results == nil {
		v.results = append(v.results, results...)
		return
	}
	// A node that was named gets the verdict of the cluster that it has most to do with.
	for i, result := range results {
		if relevance(result) > relevance(v.results[i]) {
			v.results[i] = result
		}
	}
}

func relevance(r identity.Result) int {
	switch {
	case r.Has(codeWrongCloud) || r.Has(gcenode.CodeWrongProject):
		return -1
	case r.InstanceGroup == "" && r.Has(identity.CodeGone):
		return 0
	case r.Has(identity.CodeNoClaim):
		return 1
	default:
		return 2 + slices.Index([]identity.Verdict{identity.Verified, identity.Unknown, identity.Rejected}, r.Verdict)
	}
}

func (v *verification) judge(ctx context.Context, entry config.Cluster) ([]identity.Result, []finding.Finding, error) {
	if entry.EKS != nil {
		return nil, nil, errors.New("EKS clusters cannot be verified")
	}
	c, err := v.loader.Load(ctx, entry)
	if err != nil {
		return nil, nil, err
	}
	if len(v.refs) > 0 {
		results, err := v.judgeNamed(ctx, c)
		return results, nil, err
	}
	verifier, err := v.verifierFor(ctx, c)
	if err != nil {
		return nil, nil, err
	}
	if v.kube.config == "" {
		results, err := verifier.Verify(ctx, nil)
		return results, nil, err
	}
	nodes, err := v.kube.listNodes(ctx, v.console)
	if err != nil {
		return nil, nil, err
	}
	results, findings, err := kubenode.Check(ctx, c, verifier, nodes, time.Now())
	for i, f := range findings {
		findings[i] = f.In(c.Name, "node")
	}
	return results, findings, err
}

// judgeNamed calls the cluster's cloud only for the nodes that are named as being in it.
func (v *verification) judgeNamed(ctx context.Context, c *cluster.Cluster) ([]identity.Result, error) {
	var judged []identity.Result
	if here := slices.DeleteFunc(slices.Clone(v.refs), func(ref identity.Ref) bool { return ref.Provider != c.Provider }); len(here) > 0 {
		verifier, err := v.verifierFor(ctx, c)
		if err == nil {
			judged, err = verifier.Verify(ctx, here)
		}
		if err = ec2node.AsDoubt(err); err != nil && !identity.IsDoubt(err) {
			return nil, err
		}
		for _, ref := range here[len(judged):] {
			judged = append(judged, identity.Unread(c.Name, ref.Instance(), err))
		}
	}
	results := make([]identity.Result, len(v.refs))
	for i, ref := range v.refs {
		if ref.Provider == c.Provider {
			results[i], judged = judged[0], judged[1:]
			continue
		}
		results[i] = identity.NewResult(c.Name, ref.Instance())
		results[i].Reject(codeWrongCloud, "It is on %s, and %s is on %s.", ref.Provider, c.Name, c.Provider)
	}
	return results, nil
}

const codeWrongCloud = "wrong-cloud"

func (v *verification) verifierFor(ctx context.Context, c *cluster.Cluster) (identity.Verifier, error) {
	if c.Provider == cluster.GCE {
		project, err := gcenode.ProjectOf(c)
		if err != nil {
			return nil, err
		}
		api, err := gcenode.Connect(ctx)
		return gcenode.Verifier{API: api, Cluster: c, Project: project, Now: time.Now()}, err
	}
	site, err := account.Find(ctx, v.aws, c)
	return ec2node.Verifier{Site: site, Inventory: v.inventory, Now: time.Now()}, err
}

func (v *verification) finish(output string) error {
	for i := range min(len(v.names), len(v.results)) {
		v.results[i].ID = v.names[i]
	}
	verdicts := identity.NewReport(v.results, v.findings, slices.Concat(v.mistakes, v.doubts))
	switch {
	case len(v.mistakes) > 0 && len(v.results) == 0:
	case output == jsonOutput:
		if err := v.console.out.json(verdicts); err != nil {
			return err
		}
	default:
		printVerdicts(v.console.out, verdicts)
	}
	for _, doubt := range v.doubts {
		v.console.fail(doubt)
	}
	switch {
	case len(v.mistakes) > 0:
		return errors.Join(v.mistakes...)
	case verdicts.Count(identity.Rejected)+len(v.findings) > 0:
		return exitError(exitDrift)
	case verdicts.Count(identity.Unknown)+len(v.doubts) > 0:
		return exitError(exitUnknown)
	default:
		return nil
	}
}

package main

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/fleetward/fleetward/shared/cloud/aws/awsapi"
	"github.com/fleetward/fleetward/shared/kinds/aws/ec2node"
	"github.com/fleetward/fleetward/shared/kinds/gcp/gcenode"
	"github.com/fleetward/fleetward/shared/kinds/verification"
	"github.com/fleetward/fleetward/shared/kops"
	"github.com/fleetward/fleetward/shared/node"
)

func newVerify(console *console) *cobra.Command {
	var s selection
	var kube kubeFlags
	cmd := &cobra.Command{
		Use:   "verify [NODE...]",
		Short: "Check that instances and Nodes are what they claim to be",
		Long: `Give a verdict on each instance that claims the cluster, or on those named:
verified, rejected, or unknown. With --kubeconfig, on every Kubernetes Node.
For an EKS cluster, on every hybrid Node. An extra security group, a public
address or weakened metadata options on a node are findings. The exemptions
of fleetward.yaml apply. Nothing is written.

Exit codes: 0 all verified, 1 error, 2 a rejection or a finding, 3 no verdict yet.`,
		Example: `  fleetward verify --state s3://kops-state --name prod.example.com
  fleetward verify i-0123456789abcdef0 aws:///us-east-1a/i-0fedcba9876543210
  fleetward verify --state gs://kops-state --name gce.example.com gce://my-project/europe-west1-b/nodes-x7k2
  fleetward verify --name prod.example.com --kubeconfig ~/.kube/config`,
		RunE: func(cmd *cobra.Command, names []string) error {
			verdicts, mistakes := verify(cmd.Context(), console, &s, kube, names)
			return cmp.Or(cmd.Context().Err(), finishVerdicts(console, s.output, verdicts, mistakes))
		},
	}
	s.register(cmd)
	cmd.Args = cobra.ArbitraryArgs
	cmd.Flags().StringVar(&kube.config, "kubeconfig", "", "verify the Nodes of the cluster in this kubeconfig `file`")
	cmd.Flags().StringVar(&kube.context, "context", "", "the kubeconfig's `context` to use (default its current one)")
	return cmd
}

func verify(ctx context.Context, console *console, s *selection, kube kubeFlags, names []string) (none node.Report, err error) {
	if _, err := verification.ParseRefs(names); err != nil {
		return none, err
	}
	entries, err := s.clusters()
	switch {
	case err != nil:
		return none, err
	case kube.config != "" && (len(entries) > 1 || len(names) > 0):
		return none, errors.New("--kubeconfig verifies every Node of one cluster: pick it with --name, and name no node")
	case kube.config == "" && kube.context != "":
		return none, errors.New("--context goes only with --kubeconfig")
	}
	aws, err := awsapi.Load(ctx, s.profile)
	if err != nil {
		return none, err
	}
	run := verification.Run{
		AWS: aws, Loader: newLoader(aws), Now: time.Now(), Google: connectToGoogle, Progress: console.progress,
		Inventory: &ec2node.Inventory{Clusters: s.configured, Progress: func(read int) { console.progress("Read %d instances…", read) }},
	}
	if kube.config != "" {
		run.Nodes = kube.listNodes
	}
	return run.Verify(ctx, entries, names)
}

func connectToGoogle(ctx context.Context, c *kops.Cluster) (node.Verifier, error) {
	project, err := gcenode.ProjectOf(c)
	if err != nil {
		return nil, err
	}
	api, err := gcenode.Connect(ctx)
	return gcenode.Verifier{API: api, Cluster: c, Project: project, Now: time.Now()}, err
}

// finishVerdicts prints the report, and returns the mistakes or the exit code that it amounts to.
func finishVerdicts(console *console, output string, verdicts node.Report, mistakes error) error {
	switch {
	case mistakes != nil && len(verdicts.Nodes) == 0:
	case output == jsonOutput:
		if err := console.out.json(verdicts); err != nil {
			return err
		}
	default:
		printVerdicts(console.out, verdicts)
	}
	if mistakes != nil {
		return mistakes
	}
	for _, doubt := range verdicts.Errors {
		console.fail(errors.New(doubt))
	}
	isWrong := verdicts.HasUnexempt(node.Rejected) || len(verdicts.Findings) > 0
	return exitWith(isWrong, verdicts.HasUnexempt(node.Unknown) || len(verdicts.Errors) > 0)
}

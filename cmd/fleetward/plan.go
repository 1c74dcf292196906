package main

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/fleetward/fleetward/shared/account"
	"github.com/fleetward/fleetward/shared/awsapi"
	"github.com/fleetward/fleetward/shared/cluster"
	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/guard"
	"github.com/fleetward/fleetward/shared/source"
	"github.com/fleetward/fleetward/shared/source/s3store"
)

func newPlan(console *console) *cobra.Command {
	var s selection
	cmd := &cobra.Command{
		Use:   "plan",
		Short: "Show how the cloud differs from the spec",
		Long: `Show how the cloud differs from the spec, field by field. Nothing is written.

Exit codes: 0 no difference, 1 error, 2 a change or a finding.`,
		Example: `  # Every cluster in fleetward.yaml
  fleetward plan

  # One cluster, straight from its kOps state store
  fleetward plan --state s3://kops-state --name prod.example.com

  # A cluster that is only a manifest, as JSON
  fleetward plan -f lab.yaml --ssh-public-key ~/.ssh/id_ed25519.pub -o json`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			jobs, err := planAll(cmd.Context(), console, &s, false)
			if err != nil {
				return err
			}
			return finish(console, s.output, jobs)
		},
	}
	s.register(cmd)
	return cmd
}

// job is one kind of one cluster, or a whole cluster that has no kinds to work on.
type job struct {
	review guard.Review
	report guard.Report
	err    error
}

const parallelClusters = 4

// planAll plans every selected kind of every selected cluster. A cluster's failure is kept in its job.
func planAll(ctx context.Context, console *console, s *selection, force bool) ([]job, error) {
	selected, err := s.kinds()
	if err != nil {
		return nil, err
	}
	entries, err := s.clusters()
	if err != nil {
		return nil, err
	}
	config, err := awsapi.Load(ctx, s.profile)
	if err != nil {
		return nil, err
	}
	p := planner{aws: config, kinds: selected, force: force, loader: source.NewLoader(map[string]source.Store{"s3": s3store.New(config)})}
	jobs := make([][]job, len(entries))
	var clusters errgroup.Group
	clusters.SetLimit(parallelClusters)
	for i, entry := range entries {
		console.progress("Reading %s…", cmp.Or(entry.Name, entry.Manifest))
		clusters.Go(func() error {
			jobs[i] = p.plan(ctx, entry)
			return ctx.Err()
		})
	}
	err = clusters.Wait()
	return slices.Concat(jobs...), err
}

type planner struct {
	aws    aws.Config
	loader *source.Loader
	kinds  []guard.Kind
	force  bool
}

func (p planner) plan(ctx context.Context, entry config.Cluster) []job {
	nothingToDo := func(what string) []job {
		return []job{{report: guard.Report{Cluster: entry.Name, Notes: []string{"Nothing was checked: " + what + " has none of these kinds of resource."}}}}
	}
	if entry.EKS != nil {
		return nothingToDo("an EKS cluster")
	}
	c, err := p.loader.Load(ctx, entry)
	if err != nil {
		return []job{{report: guard.Report{Cluster: entry.Name}, err: err}}
	}
	if entry.Name = c.Name; c.Provider != cluster.AWS {
		return nothingToDo("a cluster on Google Cloud")
	}
	site, err := account.Find(ctx, p.aws, c)
	if err != nil {
		return []job{{report: guard.Report{Cluster: entry.Name}, err: err}}
	}
	jobs := make([]job, len(p.kinds))
	var plans sync.WaitGroup
	for i, kind := range p.kinds {
		plans.Go(func() {
			j := &jobs[i]
			j.review = guard.Review{Kind: kind, Entry: entry, Site: site, Force: p.force, Now: time.Now}
			j.report, j.err = j.review.Plan(ctx)
		})
	}
	plans.Wait()
	return jobs
}

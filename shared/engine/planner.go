package engine

import (
	"context"
	"slices"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"golang.org/x/sync/errgroup"

	"github.com/fleetward/fleetward/shared/cloud/aws/account"
	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/kops"
	"github.com/fleetward/fleetward/shared/kops/store"
	"github.com/fleetward/fleetward/shared/ledger"
	"github.com/fleetward/fleetward/shared/safely"
)

// Planner plans several kinds of several clusters for a person.
type Planner struct {
	Request
	AWS    aws.Config
	Loader *store.Loader
	Kinds  []Kind
	Now    Clock
	// Ledger is as in Review.
	Ledger func(ctx context.Context, region aws.Config) (*ledger.Ledger, error)
}

// Job is one kind of one cluster, or a whole cluster where there is no kind to work on.
type Job struct {
	Review Review
	Report Report
	Err    error
}

// Plan returns the jobs in the order of the clusters and kinds. A failure is kept in its job, and stops no other.
func (p Planner) Plan(ctx context.Context, entries []config.Cluster) []Job {
	const parallelClusters = 4
	jobs := make([][]Job, len(entries))
	var clusters errgroup.Group
	clusters.SetLimit(parallelClusters)
	for i, entry := range entries {
		clusters.Go(func() error {
			planned, err := safely.Get(func() ([]Job, error) { return p.planCluster(ctx, entry), nil })
			if err != nil {
				planned = []Job{{Report: Report{Cluster: entry.Name}, Err: err}}
			}
			jobs[i] = planned
			return nil
		})
	}
	_ = clusters.Wait()
	return slices.Concat(jobs...)
}

func (p Planner) planCluster(ctx context.Context, entry config.Cluster) []Job {
	nothingToDo := func(what string) []Job {
		return []Job{{Report: Report{Cluster: entry.Name, Notes: []string{"Nothing was checked: " + what + " has nothing of these kinds to reconcile. `fleetward verify` checks its nodes."}}}}
	}
	if entry.EKS != nil {
		return nothingToDo("an EKS cluster")
	}
	c, err := p.Loader.Load(ctx, entry)
	if err != nil {
		return []Job{{Report: Report{Cluster: entry.Name}, Err: err}}
	}
	if entry.Name = c.Name; c.Provider != kops.AWS {
		return nothingToDo("a cluster on Google Cloud")
	}
	site, err := account.Find(ctx, p.AWS, c, "")
	if err != nil {
		return []Job{{Report: Report{Cluster: entry.Name}, Err: err}}
	}
	jobs := make([]Job, len(p.Kinds))
	var plans sync.WaitGroup
	for i, kind := range p.Kinds {
		plans.Go(func() {
			job := &jobs[i]
			job.Review = Review{Request: p.Request, Kind: kind, Entry: entry, Site: site, Now: p.Now, Ledger: p.Ledger}
			job.Report, job.Err = job.Review.Plan(ctx)
		})
	}
	plans.Wait()
	return jobs
}

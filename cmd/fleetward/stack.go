package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/deploy/deployment"
	"github.com/fleetward/fleetward/shared/deploy/gcpmodule"
	"github.com/fleetward/fleetward/shared/engine"
	"github.com/fleetward/fleetward/shared/kinds"
	"github.com/fleetward/fleetward/shared/sorted"
	"github.com/fleetward/fleetward/shared/text/choice"
)

// target is a deployed stack, with those of its guards that a command is about.
type target struct {
	*deployment.Stack
	guards []config.Guard
}

// projectTarget is the like on Google Cloud.
type projectTarget struct {
	*gcpmodule.Deployment
	engine *engine.Engine
	guards []config.Guard
}

// operation is what a command does to a deployment in each cloud.
type operation struct {
	onAWS    func(target) error
	onGoogle func(projectTarget) error
	// notOnGoogle takes the place of onGoogle, and says why and what to do instead.
	notOnGoogle string
}

// outcome is what came of an operation in one account.
type outcome[Result any] struct {
	account config.Account
	result  Result
	// whole is set if the operation succeeded on all that was selected, and lacksDeploy if it did on all that is deployed.
	whole, lacksDeploy bool
	places, selected   int
}

// registerStacks adds the flags of a command that operates deployed stacks.
func (s *selection) registerStacks(cmd *cobra.Command) {
	s.register(cmd)
	cmd.Flags().StringVar(&s.region, "region", "", "the AWS stack's `region`, in place of a configuration")
}

// registerDeployments is registerStacks for a command that works on Google Cloud too.
func (s *selection) registerDeployments(cmd *cobra.Command) {
	s.registerStacks(cmd)
	cmd.Flags().StringVar(&s.project, "project", "", "the deployment's Google Cloud `project`, in place of a configuration")
}

// operate runs an operation on each deployment that guards the selected clusters, in order. One's failure stops no other.
func (s *selection) operate(ctx context.Context, c *console, op operation) error {
	type step struct {
		account config.Account
		run     func() error
	}
	steps, err := gather(ctx, c.after("Looked for the stacks of"), s, func(_ *console, steps *[]step) operation {
		return operation{
			notOnGoogle: op.notOnGoogle,
			onAWS: func(t target) error {
				*steps = append(*steps, step{t.Account, func() error { return op.onAWS(t) }})
				return nil
			},
			onGoogle: func(t projectTarget) error {
				*steps = append(*steps, step{run: func() error { return op.onGoogle(t) }})
				return nil
			},
		}
	})
	for _, step := range steps {
		err = errors.Join(err, failureIn(step.account, step.run()))
	}
	return err
}

// gather is operateApart for results that are lists. It joins them, in the accounts' order.
func gather[Item any](ctx context.Context, c *console, s *selection, prepare func(*console, *[]Item) operation) (all []Item, _ error) {
	outcomes, err := operateApart(ctx, c, s, prepare)
	for _, o := range outcomes {
		all = append(all, o.result...)
	}
	return all, err
}

// operateApart works on the accounts side by side. Each has an operation of its own, and a result for that to fill in.
func operateApart[Result any](
	ctx context.Context, c *console, s *selection, prepare func(*console, *Result) operation,
) ([]outcome[Result], error) {
	if _, err := s.kinds(); err != nil {
		return nil, err
	}
	shares, err := s.deployments()
	if err != nil {
		return nil, err
	}
	outcomes, err := eachAccount(c, s.clouds(ctx), shares, func(c *console, own *clouds, entries []config.Cluster) (outcome[Result], error) {
		var o outcome[Result]
		op := prepare(c, &o.result)
		where, unplaced := s.places(ctx, c, own, entries, op.notOnGoogle != "")
		selected, err := s.operateAt(ctx, own, where, op)
		o.places, o.selected, o.whole = len(where.regions)+len(where.projects), selected, unplaced == nil && err == nil
		o.lacksDeploy = onlyLacksDeploy(errors.Join(unplaced, err))
		return o, errors.Join(unplaced, err)
	})
	var places, selected int
	for i, o := range outcomes {
		outcomes[i].account = shares[i].account
		places, selected = places+o.places, selected+o.selected
	}
	switch {
	case err != nil || selected > 0:
		return outcomes, err
	case places == 0:
		instead := prepare(c, new(Result)).notOnGoogle
		return nil, errors.New("this command is for stacks on AWS, and the selected clusters are on Google Cloud: " + instead)
	default:
		return nil, errors.New("--only: the selected clusters have none of those kinds")
	}
}

// operateAt runs an operation in one account's places, and counts the guards that it was given.
func (s *selection) operateAt(ctx context.Context, clouds *clouds, where places, op operation) (selected int, failures error) {
	for _, region := range slices.Sorted(maps.Keys(where.regions)) {
		t, err := s.findTarget(ctx, clouds, region, where.regions[region])
		if selected += len(t.guards); len(t.guards) > 0 {
			err = errors.Join(err, op.onAWS(t))
		}
		failures = errors.Join(failures, err)
	}
	for _, project := range slices.Sorted(maps.Keys(where.projects)) {
		t, err := s.findProjectTarget(ctx, clouds, project, where.projects[project])
		if selected += len(t.guards); len(t.guards) > 0 {
			err = errors.Join(err, op.onGoogle(t))
		}
		failures = errors.Join(failures, err)
	}
	return selected, failures
}

// findTarget returns a target even with an error, if the stack guards some of the entries.
func (s *selection) findTarget(ctx context.Context, clouds *clouds, region string, entries []config.Cluster) (target, error) {
	on, err := clouds.aws()
	if err != nil {
		return target{}, err
	}
	stack, err := deployment.Find(ctx, clouds.account, inRegion(on.account.AWS, region))
	if err != nil {
		return target{}, err
	}
	if len(stack.Guards) == 0 { // It is only a table.
		stack.Guards = deployment.GuardsOf(kinds.Deployed, entries...)
	}
	unread, redeploy := addDiscovered(ctx, stack), "run `cdk deploy --all`"
	if len(entries) == 1 && entries[0].Discovered && slices.Contains(config.ClustersOf(stack.Guards), config.Others) {
		redeploy = "the next sweep will find it"
	}
	guards, err := s.pickGuards(stack.Guards, entries, "the stack in "+region, redeploy)
	return target{stack, guards}, errors.Join(unread, err)
}

// findProjectTarget is the like on Google Cloud.
func (s *selection) findProjectTarget(ctx context.Context, clouds *clouds, id string, entries []config.Cluster) (projectTarget, error) {
	found, e, err := clouds.google.open(ctx, id)
	if err != nil {
		return projectTarget{}, err
	}
	if len(found.Guards) == 0 { // It is only a bucket.
		found.Guards = gcpmodule.GuardsOf(entries...)
	}
	guards, err := s.pickGuards(found.Guards, entries, "the deployment in the project "+id, "run `make gcf-source`, and apply the module")
	return projectTarget{found, e, guards}, err
}

// pickGuards returns those of a deployment's guards that are selected, and an error for each of the entries that it does not guard.
func (s *selection) pickGuards(all []config.Guard, entries []config.Cluster, title, redeploy string) (_ []config.Guard, err error) {
	names, guarded := withDiscovered(namesOf(entries), all), config.ClustersOf(all)
	if s.name == "" && (entries == nil || s.wholeStack && s.fromFile) {
		names = sorted.Set(append(names, guarded...))
	} else if entries == nil {
		name, err := choice.Pick("cluster", s.name, guarded...)
		if err != nil {
			return nil, fmt.Errorf("--name: %w", err)
		}
		names = []string{name}
	}
	if len(names) == 0 {
		return nil, fmt.Errorf("%s names no cluster: give --config FILE", title)
	}
	for _, name := range names {
		if !slices.Contains(guarded, name) {
			err = errors.Join(err, undeployedError(fmt.Sprintf("%s does not guard %s: %s", title, entryInWords(name), redeploy)))
		}
	}
	selected, _ := s.kinds()
	return slices.DeleteFunc(slices.Clone(all), func(g config.Guard) bool {
		isSelected := slices.Contains(selected.Names(), string(g.Kind))
		return !slices.Contains(names, g.Cluster) || (s.only != nil || s.finding != "") && !isSelected
	}), err
}

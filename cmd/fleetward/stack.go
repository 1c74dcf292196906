package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/spf13/cobra"

	"github.com/fleetward/fleetward/shared/cloud/aws/awsapi"
	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/deploy/deployment"
	"github.com/fleetward/fleetward/shared/kinds"
	"github.com/fleetward/fleetward/shared/kinds/aws/awskind"
	"github.com/fleetward/fleetward/shared/text/choice"
)

// target is a deployed stack, with those of its guards that a command is about.
type target struct {
	*deployment.Stack
	guards []deployment.Guard
}

// registerStacks adds the flags of a command that operates deployed stacks.
func (s *selection) registerStacks(cmd *cobra.Command) {
	s.register(cmd)
	cmd.Flags().StringVar(&s.region, "region", "", "the stack's `region`, in place of a configuration")
}

// eachStack runs do on each stack that guards the selected clusters. One's failure stops no other.
func (s *selection) eachStack(ctx context.Context, console *console, do func(target) error) error {
	if _, err := s.kinds(); err != nil {
		return err
	}
	base, err := awsapi.Load(ctx, s.profile)
	if err != nil {
		return err
	}
	regions, err := s.byRegion(ctx, console, base)
	if err != nil {
		return err
	}
	var failures []error
	selected := 0
	for _, base.Region = range slices.Sorted(maps.Keys(regions)) {
		t, err := s.findTarget(ctx, base, regions[base.Region])
		if selected += len(t.guards); len(t.guards) > 0 {
			err = errors.Join(err, do(t))
		}
		failures = append(failures, err)
	}
	if err = errors.Join(failures...); err == nil && selected == 0 {
		return errors.New("--only: the selected clusters have none of those kinds")
	}
	return err
}

// byRegion returns the selected clusters by their region. Without a configuration, that is one region, with none.
func (s *selection) byRegion(ctx context.Context, console *console, base aws.Config) (map[string][]config.Cluster, error) {
	if s.region != "" && s.name == "" && (s.state != "" || s.manifests != nil) {
		return nil, errors.New("--region takes the place of --state and -f, and alone means every cluster of its stack: give --name too")
	}
	if s.region != "" {
		return map[string][]config.Cluster{s.region: nil}, config.CheckRegion(s.region)
	}
	entries, err := s.sources()
	if _, unnamed := errors.AsType[unnamedError](err); unnamed && base.Region != "" {
		return map[string][]config.Cluster{base.Region: nil}, nil
	} else if unnamed {
		return nil, fmt.Errorf("there is no %s here: give --config FILE, or --region REGION", config.DefaultPath)
	} else if err != nil {
		return nil, err
	}
	if s.finding != "" && len(entries) > 1 {
		return nil, errors.New("--finding: give the finding's cluster too, with --name")
	}
	regions, loader := map[string][]config.Cluster{}, newLoader(base)
	for _, entry := range entries {
		if entry.EKS != nil {
			regions[entry.EKS.Region] = append(regions[entry.EKS.Region], entry)
			continue
		}
		switch c, err := loader.LoadOnAWS(ctx, entry); {
		case err != nil && base.Region == "":
			return nil, fmt.Errorf("%w; to go on without the spec, give --region", err)
		case err != nil: // A broken state store is no reason to be unable to pause.
			console.progress("Trying %s, as the spec cannot be read: %s", base.Region, awsapi.Explain(err))
			regions[base.Region] = append(regions[base.Region], entry)
		case c != nil:
			entry.Name = c.Name
			regions[c.Region] = append(regions[c.Region], entry)
		default:
			console.progress("Leaving out %s, which is on Google Cloud.", entry.Name)
		}
	}
	if len(regions) == 0 {
		return nil, errors.New("this command is for stacks on AWS, and no selected cluster is there")
	}
	return regions, nil
}

// findTarget returns a target even with an error, if the stack guards some of the entries.
func (s *selection) findTarget(ctx context.Context, region aws.Config, entries []config.Cluster) (target, error) {
	stack, err := deployment.Find(ctx, region)
	if err != nil {
		return target{}, err
	}
	if len(stack.Guards) == 0 { // It is only a table.
		stack.Guards = deployment.GuardsOf(kinds.Deployed, entries...)
	}
	names := (&config.Config{Clusters: entries}).Names()
	if s.name == "" && (entries == nil || s.wholeStack && s.fromFile) {
		names = slices.Compact(slices.Sorted(slices.Values(append(names, stack.Clusters()...))))
	} else if entries == nil {
		name, err := choice.Pick("cluster", s.name, stack.Clusters()...)
		if err != nil {
			return target{}, fmt.Errorf("--name: %w", err)
		}
		names = []string{name}
	}
	selected, _ := s.kinds()
	t := target{stack, slices.DeleteFunc(slices.Clone(stack.Guards), func(g deployment.Guard) bool {
		isSelected := slices.ContainsFunc(selected, func(kind awskind.Kind) bool { return kind.Name == g.Kind })
		return !slices.Contains(names, g.Cluster) || (s.only != nil || s.finding != "") && !isSelected
	})}
	for _, name := range names {
		if !slices.Contains(stack.Clusters(), name) {
			err = errors.Join(err, fmt.Errorf("the stack in %s does not guard %s: run `cdk deploy --all`", region.Region, name))
		}
	}
	if len(names) == 0 {
		return target{}, fmt.Errorf("the stack in %s names no cluster: give --config FILE", region.Region)
	}
	return t, err
}

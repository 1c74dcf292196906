package main

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/deploy/deployment"
	"github.com/fleetward/fleetward/shared/discovery"
	"github.com/fleetward/fleetward/shared/sorted"
)

// A command on stacks takes the discovered clusters from their ledgers, which know of one that has left the store too.

// placeStores adds the entries named * to every region in which the account has a stack.
func (s *selection) placeStores(ctx context.Context, own *clouds, found places, stores []config.Cluster) error {
	if len(stores) == 0 {
		return nil
	}
	on, err := own.aws()
	if err != nil {
		return err
	}
	listed := slices.Sorted(maps.Keys(found.regions))
	regions, err := stackRegions(ctx, own, listed)
	if regions == nil && err == nil {
		search := s.expand(ctx, own, stores)
		regions, err = stackRegions(ctx, own, append(search.regions, on.account.AWS.Region))
		if regions == nil && err == nil && len(listed) == 0 {
			const advice = ": run `cdk deploy --all`, or give --region"
			err = errors.Join(undeployedError("no stack guards "+entryInWords(config.Others)+advice), search.err)
		}
	}
	for _, region := range sorted.Set(append(regions, listed...)) {
		found.add(place{region: region}, stores...)
	}
	return err
}

// stackRegions asks the stacks in those regions for all of the account's. One that has not been swept yet knows only of itself.
func stackRegions(ctx context.Context, own *clouds, candidates []string) (regions []string, failure error) {
	on, _ := own.aws()
	for _, region := range slices.DeleteFunc(slices.Clone(candidates), func(region string) bool { return region == "" }) {
		stack, err := deployment.Find(ctx, own.account, inRegion(on.account.AWS, region))
		if errors.Is(err, deployment.ErrNone) {
			continue
		}
		var known []string
		if err == nil {
			known, err = discovery.StackRegions(ctx, stack.Ledger())
			regions = append(regions, region)
		}
		if len(known) > 0 {
			return append(regions, known...), nil
		}
		failure = cmp.Or(failure, err)
	}
	return regions, failure
}

// addDiscovered adds a guard for each cluster that one of the stack's functions has found.
func addDiscovered(ctx context.Context, stack *deployment.Stack) error {
	for _, g := range slices.Clone(stack.Guards) {
		if g.Cluster != config.Others {
			continue
		}
		page, err := stack.Ledger().ReadHead(ctx, discovery.Unit(g.Kind))
		if err != nil {
			return err
		}
		for _, name := range discovery.RosterOn(page).Names() {
			isIt := func(known config.Guard) bool { return known.Cluster == name && known.Kind == g.Kind }
			if !slices.ContainsFunc(stack.Guards, isIt) {
				stack.Guards = append(stack.Guards, config.Guard{Cluster: name, Kind: g.Kind, Mode: config.Report, Discovered: true})
			}
		}
	}
	return nil
}

// withDiscovered adds to the names those that a * among them stands for.
func withDiscovered(names []string, guards []config.Guard) []string {
	if !slices.Contains(names, config.Others) {
		return names
	}
	for _, g := range guards {
		if g.Discovered && !slices.Contains(names, g.Cluster) {
			names = append(names, g.Cluster)
		}
	}
	return names
}

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/deploy/deployment"
	"github.com/fleetward/fleetward/shared/deploy/gcpmodule"
	"github.com/fleetward/fleetward/shared/kinds"
	"github.com/fleetward/fleetward/shared/ledger/history"
	"github.com/fleetward/fleetward/shared/sorted"
	"github.com/fleetward/fleetward/shared/text/choice"
)

// periodFlags say which time a command is about.
type periodFlags struct{ since, until, during string }

const defaultSince = "90d"

func (p *periodFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&p.since, "since", "", "the `start`: an age such as 36h, a date, or a time in RFC 3339 (default "+defaultSince+")")
	flags.StringVar(&p.until, "until", "", "the `end`, in the same forms; a date includes that whole day, in UTC (default now)")
	flags.StringVar(&p.during, "during", "", "a `period` in place of both: last-quarter, last-month, 2027-Q1, 2027-01, yesterday")
}

func (p *periodFlags) period(now time.Time) (history.Period, error) {
	if p.during != "" && p.since+p.until != "" {
		return history.Period{}, errors.New("--during replaces --since and --until: do not combine them")
	}
	period, err := history.ParsePeriod(cmp.Or(p.during, p.since, defaultSince), cmp.Or(p.during, p.until), now)
	switch {
	case err == nil:
		return period, nil
	case p.during != "":
		return period, fmt.Errorf("--during: %w", err)
	default:
		return period, fmt.Errorf("--since and --until: %w", err)
	}
}

// registerLedgers adds the flags of a command that reads what has happened. It has none for the output.
func (s *selection) registerLedgers(cmd *cobra.Command) {
	s.readsOnly = true
	s.registerSources(cmd)
	flags := cmd.Flags()
	flags.Lookup("name").Usage = "only this `cluster` (default all in the ledgers, including those no longer guarded)"
	flags.StringVar(&s.region, "region", "", "the AWS stack's `region`, in place of a configuration")
	flags.StringVar(&s.project, "project", "", "the deployment's Google Cloud `project`, in place of a configuration")
	s.registerKinds(cmd, kinds.Deployed)
}

// ledgers returns the selected part of each ledger. An account gives all of its ledgers or none, since a part would pass for whole.
// So with an error, the sources are those of the other accounts, if there are any.
func (s *selection) ledgers(ctx context.Context, c *console) ([]history.Source, error) {
	selected, badKind := s.kinds()
	if err := cmp.Or(badKind, s.pickAccount()); err != nil {
		return nil, err
	}
	typed := s.name
	if s.namesFormerCluster() { // It may be in any of the file's ledgers.
		s.name = ""
	}
	shares, err := s.deployments()
	isNarrowed := (s.name != "" || !s.fromFile) && err == nil && shares[0].items != nil
	s.name = typed
	if err != nil {
		return nil, err
	}
	parts, unread := eachAccount(c, s.clouds(ctx), shares, func(c *console, own *clouds, entries []config.Cluster) ([]history.Source, error) {
		where, err := s.places(ctx, c, own, entries, false)
		if err != nil {
			return nil, err
		}
		sources, err := openLedgers(ctx, own, where)
		for i := range sources {
			source := &sources[i]
			for _, kind := range selected {
				source.Kinds = append(source.Kinds, kind.Name)
			}
			if isNarrowed {
				continue
			}
			if err := addKnownClusters(ctx, source); err != nil {
				return nil, fmt.Errorf("%s: %w", source.Place, err)
			}
		}
		return sources, err
	})
	sources := slices.Concat(parts...)
	if !isNarrowed && typed != "" && len(sources) > 0 {
		sources, err = narrowToCluster(sources, typed)
	}
	return sources, errors.Join(unread, err)
}

// readLedgers has read called for the selected ledgers of each account, and returns what came of those that were read whole.
func readLedgers[Result any](
	ctx context.Context, c *console, s *selection, read func(*console, *clouds, []history.Source) (*Result, error),
) ([]*Result, error) {
	sources, unopened := s.ledgers(ctx, c.after("Looked for the ledgers of"))
	shares := byAccount(sources, func(source history.Source) config.Account { return source.Account })
	results, unread := eachAccount(c, s.clouds(ctx), shares, read)
	return slices.DeleteFunc(results, func(result *Result) bool { return result == nil }), errors.Join(unopened, unread)
}

func (s *selection) namesFormerCluster() bool {
	if s.name == "" || s.state != "" || s.manifests != nil || s.region+s.project != "" || !s.hasConfig() {
		return false
	}
	file, err := s.load()
	if err != nil {
		return false
	}
	s.withStores = true
	_, err = s.selectFrom(file)
	return err != nil
}

// openLedgers returns a source for each place, with the clusters that led there.
func openLedgers(ctx context.Context, clouds *clouds, where places) (sources []history.Source, _ error) {
	for _, region := range slices.Sorted(maps.Keys(where.regions)) {
		on, err := clouds.aws()
		if err != nil {
			return nil, err
		}
		stack, err := deployment.Find(ctx, clouds.account, inRegion(on.account.AWS, region))
		if errors.Is(err, deployment.ErrNone) || errors.Is(err, deployment.ErrDenied) {
			return nil, fmt.Errorf("%w, so there is no ledger to read: give its --region, or name its DynamoDB table in %s; "+
				"for Google Cloud, give --project", err, config.TableVariable)
		} else if err != nil {
			return nil, err
		}
		entries := where.regions[region]
		if len(stack.Guards) == 0 { // It is only a table.
			stack.Guards = deployment.GuardsOf(kinds.Deployed, entries...)
		}
		if err := addDiscovered(ctx, stack); err != nil {
			return nil, err
		}
		sources = append(sources, history.Source{
			Ledger: stack.Ledger(), Account: clouds.account, Place: clouds.account.Qualify(region),
			Guards: stack.Guards, Clusters: withDiscovered(namesOf(entries), stack.Guards), HasOtherExemptions: stack.Settings.HasOtherExemptions,
		})
	}
	for _, project := range slices.Sorted(maps.Keys(where.projects)) {
		found, e, err := clouds.google.open(ctx, project)
		if errors.Is(err, gcpmodule.ErrNone) {
			return nil, fmt.Errorf("%w, so there is no ledger to read: give its --project, or name its bucket in %s", err, config.BucketVariable)
		} else if err != nil {
			return nil, err
		}
		entries := where.projects[project]
		if len(found.Guards) == 0 { // It is only a bucket.
			found.Guards = gcpmodule.GuardsOf(entries...)
		}
		sources = append(sources, history.Source{
			Ledger: e.Ledger, Account: clouds.account, Place: "the project " + project,
			Guards: found.Guards, Clusters: namesOf(entries), HasOtherExemptions: found.Settings.HasOtherExemptions,
			Overdue: time.Duration(found.OverdueMinutes) * time.Minute, Hearers: gcpmodule.Hearers(),
		})
	}
	return sources, nil
}

func namesOf(entries []config.Cluster) []string { return (&config.Config{Clusters: entries}).Names() }

// addKnownClusters adds those that are guarded, and those that once were.
func addKnownClusters(ctx context.Context, source *history.Source) error {
	names := slices.Concat(source.Clusters, config.ClustersOf(source.Guards))
	for _, kind := range config.GuardedKinds {
		known, err := source.Ledger.Clusters(ctx, string(kind))
		if err != nil {
			return err
		}
		names = append(names, known...)
	}
	source.Clusters = sorted.Set(names)
	return nil
}

func narrowToCluster(sources []history.Source, typed string) ([]history.Source, error) {
	var known []string
	for _, source := range sources {
		known = append(known, source.Clusters...)
	}
	name, err := choice.Pick("cluster", typed, sorted.Set(known)...)
	if err != nil {
		return nil, fmt.Errorf("--name: %w; for one that was guarded outside %s, give --region or --project", err, placesOf(sources))
	}
	sources = slices.DeleteFunc(sources, func(source history.Source) bool { return !slices.Contains(source.Clusters, name) })
	for i := range sources {
		sources[i].Clusters = []string{name}
	}
	return sources, nil
}

func placesOf(sources []history.Source) string {
	var places []string
	for _, source := range sources {
		places = append(places, source.Place)
	}
	return strings.Join(firstFew(places), " and ")
}

// typedFlags returns those of the named flags that were given, as the words of a command.
func typedFlags(cmd *cobra.Command, names ...string) (words []string) {
	for _, name := range names {
		flag := cmd.Flags().Lookup(name)
		if !flag.Changed {
			continue
		}
		values := []string{flag.Value.String()}
		if list, isList := flag.Value.(pflag.SliceValue); isList {
			values = list.GetSlice()
		}
		for _, value := range values {
			words = append(words, "--"+name, value)
		}
	}
	return words
}

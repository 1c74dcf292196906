package main

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/fleetward/fleetward/shared/account"
	"github.com/fleetward/fleetward/shared/awsapi"
	"github.com/fleetward/fleetward/shared/deployment"
	"github.com/fleetward/fleetward/shared/guard"
	"github.com/fleetward/fleetward/shared/iam"
	"github.com/fleetward/fleetward/shared/plan"
)

func newAccept(console *console) *cobra.Command {
	var s selection
	cmd := &cobra.Command{
		Use:   "accept [ROLE...]",
		Short: "Pin a role's main policy as it is now",
		Long: `Pin a role's main inline policy as it is now, so that its finding closes at the next
sweep. Only a policy that is still as it was announced can be accepted. IAM is not written.`,
		Example: `  fleetward accept masters.prod.example.com --name prod.example.com`,
		RunE: func(cmd *cobra.Command, roles []string) error {
			accepted, err := accept(cmd.Context(), console, &s, roles)
			if err != nil {
				return err
			}
			if s.output == jsonOutput {
				return console.out.json(map[string]any{"accepted": accepted})
			}
			for _, change := range accepted {
				console.out.line(bold, "Pinned %s:", change.Title())
				for i, field := range change.Fields { // A change leads to the old pin, and this leads away from it.
					change.Fields[i].Before, change.Fields[i].After = field.After, field.Before
				}
				printFields(console.out, change.Fields)
			}
			return nil
		},
	}
	s.register(cmd)
	cmd.Args = cobra.ArbitraryArgs
	return cmd
}

func accept(ctx context.Context, console *console, s *selection, roles []string) ([]plan.Change, error) {
	entries, err := s.clusters()
	if err != nil {
		return nil, err
	} else if len(entries) > 1 || entries[0].State == "" {
		return nil, errors.New("pins belong to one cluster with a state store: pick it with --name")
	}
	config, err := awsapi.Load(ctx, s.profile)
	if err != nil {
		return nil, err
	}
	c, err := newLoader(config).Load(ctx, entries[0])
	if err != nil {
		return nil, err
	}
	site, err := account.Find(ctx, config, c)
	if err != nil {
		return nil, err
	}
	stack, err := deployment.Find(ctx, site.AWS)
	if err != nil {
		return nil, err
	}
	lease, err := stack.Ledger().Await(ctx, c.Name, string(iam.Kind.Name), (&operator{console: console}).Wait)
	if err != nil {
		return nil, err
	}
	defer lease.Release(ctx)
	return guard.Review{Kind: iam.Kind, Entry: entries[0], Site: site, Now: time.Now}.Accept(ctx, lease, roles)
}

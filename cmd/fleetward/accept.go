package main

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/spf13/cobra"

	"github.com/fleetward/fleetward/shared/cloud/aws/awsapi"
	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/deploy/deployment"
	"github.com/fleetward/fleetward/shared/engine"
	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/kinds"
	"github.com/fleetward/fleetward/shared/kinds/aws/awskind"
	"github.com/fleetward/fleetward/shared/kinds/aws/iam"
)

func newAccept(console *console) *cobra.Command {
	var s selection
	var yes bool
	var kind string
	cmd := &cobra.Command{
		Use:   "accept [ROLE | POLICY_ARN | s3://BUCKET]...",
		Short: "Pin a policy, or a state store's outsiders, as they are now",
		Long: `Show a role's main inline policy, a managed policy that the spec lists, or who is new on the
state store's bucket; ask, and pin it. That closes its finding, in your name. Only what is still
as it was announced can be accepted. Neither IAM nor the bucket is written.

Exit codes: 0 it is pinned, 1 error, 2 you declined.`,
		Example: `  fleetward accept masters.prod.example.com --name prod.example.com`,
		RunE: func(cmd *cobra.Command, roles []string) error {
			accepted, err := accept(cmd.Context(), console, &s, kind, roles, !yes)
			if err != nil {
				return err
			}
			if s.output == jsonOutput {
				return console.out.json(map[string]any{"accepted": accepted})
			}
			for _, change := range accepted {
				console.out.line(bold, "Pinned %s.", change.Title())
			}
			return nil
		},
	}
	s.register(cmd)
	cmd.Args = cobra.ArbitraryArgs
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "pin without asking")
	cmd.Flags().StringVar(&kind, "kind", "iam", "whose pin: iam, or template for a launch template's user data and image")
	return cmd
}

// accept takes the lease only after the question, which may stand for longer than a lease lasts.
func accept(ctx context.Context, console *console, s *selection, kind string, roles []string, ask bool) ([]plan.Change, error) {
	e, request, region, err := findPins(ctx, s, kind)
	if err != nil {
		return nil, err
	}
	changes, err := e.Acceptable(ctx, request, roles)
	if err != nil {
		return nil, err
	}
	for _, change := range changes {
		if err := printPin(console.proposals(s.output), change); err != nil {
			return nil, err
		}
	}
	if ask {
		if err := askToPin(ctx, console); err != nil {
			return nil, err
		}
	}
	request.Person = &engine.Person{Name: whoAmI(ctx, console, region), Operator: &operator{console: console}}
	unannounced, err := e.Accept(ctx, request, changes)
	tellOfOutbox(console, unannounced)
	return changes, err
}

// findPins returns the engine whose ledger holds the selected cluster's pins, and the request for its roles.
func findPins(ctx context.Context, s *selection, kind string) (_ *engine.Engine, request engine.Request, region aws.Config, _ error) {
	picked, err := kinds.Select([]string{kind})
	if err != nil {
		return nil, request, region, err
	}
	entries, err := s.sources()
	if err != nil {
		return nil, request, region, err
	} else if len(entries) > 1 || entries[0].EKS != nil {
		return nil, request, region, errors.New("pins belong to one kOps cluster: pick it with --name")
	}
	credentials, err := awsapi.Load(ctx, s.profile)
	if err != nil {
		return nil, request, region, err
	}
	c, err := newLoader(credentials).Load(ctx, entries[0])
	if err != nil {
		return nil, request, region, err
	}
	region = inRegion(credentials, c.Region)
	stack, err := deployment.Find(ctx, region)
	request = engine.Request{Kind: picked[0].In(&awskind.Account{AWS: region}), Entry: entries[0], Spec: c}
	return engineOf(stack), request, region, err
}

// printPin prints the very text that would be pinned, since a change's fields may be cut, and then how it differs.
func printPin(s screen, change plan.Change) error {
	if change.Type == string(config.LaunchTemplate) {
		printTemplatePin(s, change)
		return nil
	}
	policy := "Everyone outside the account who has access now."
	if change.Type != string(config.StateStore) {
		var err error
		if policy, err = iam.PinnedPolicy(change.Pins[change.Name]); err != nil {
			return err
		}
	}
	s.line(bold, "To be pinned as the %s:", change.Title())
	if policy == "" {
		s.line(plain, "  No policy.")
	}
	for line := range strings.Lines(policy) {
		s.line(plain, "  %s", strings.TrimRight(line, "\r\n"))
	}
	s.line(bold, "Against the old pin:")
	fields := slices.Clone(change.Fields)
	for i, field := range fields { // A change leads to the old pin, and this leads away from it.
		fields[i].Before, fields[i].After = field.After, field.Before
	}
	printFields(s, fields)
	return nil
}

func askToPin(ctx context.Context, console *console) error {
	if !console.interactive {
		return errors.New("there is no terminal to ask on: read the policy above, then pass --yes")
	}
	agreed, err := console.confirm(ctx, "Pin this?")
	if err != nil || agreed {
		return err
	}
	console.progress("Nothing was pinned.")
	return exitError(exitDrift)
}

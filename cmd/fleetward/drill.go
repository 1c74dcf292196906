package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/deploy/deployment"
	"github.com/fleetward/fleetward/shared/drill"
	"github.com/fleetward/fleetward/shared/engine"
	"github.com/fleetward/fleetward/shared/kinds"
	"github.com/fleetward/fleetward/shared/kinds/aws/bastion"
	"github.com/fleetward/fleetward/shared/kinds/aws/iam"
	"github.com/fleetward/fleetward/shared/kops"
)

type drillFlags struct {
	yes, page bool
	timeout   time.Duration
}

func newDrill(console *console) *cobra.Command {
	var s selection
	var flags drillFlags
	cmd := &cobra.Command{
		Use:   "drill",
		Short: "Prove that the deployment notices, announces and repairs a change, on AWS",
		Long: `Make two harmless changes to one kOps cluster with your own credentials, time the
deployed functions, and remove the changes again, on Ctrl-C too. It asks first.

  bastion  allows tcp 22 from an address that nobody holds, on the outermost SSH security group
  iam      tags a role, since IAM's events take another way to the stack

The findings are marked as a drill's, count towards no breaker, and page nobody without --page.

Exit codes: 0 it passed, 1 error, 2 a step failed, 3 you declined.`,
		Example: `  fleetward drill --name prod.example.com

  # Try the pager too
  fleetward drill --name prod.example.com --only bastion --page`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			switch {
			case flags.timeout < time.Second || flags.timeout > drill.LongestWait:
				return fmt.Errorf("--timeout: give a time from 1s to %dm", int(drill.LongestWait.Minutes()))
			case !flags.yes && !console.interactive:
				return errors.New("there is no terminal to ask on: see `fleetward drill --help` for what it does, then pass --yes")
			}
			return runDrill(cmd.Context(), console, &s, flags)
		},
	}
	s.register(cmd)
	s.registerKinds(cmd, kinds.Set{iam.Kind, bastion.Kind})
	cmd.Flags().BoolVar(&flags.page, "page", false, "send the rule's finding at its real severity, to PagerDuty and Security Hub too")
	cmd.Flags().DurationVar(&flags.timeout, "timeout", 5*time.Minute, "how long to wait for the functions")
	cmd.Flags().BoolVarP(&flags.yes, "yes", "y", false, "drill without asking")
	return cmd
}

func runDrill(ctx context.Context, console *console, s *selection, flags drillFlags) error {
	request, err := s.drillRequest(ctx)
	if err != nil {
		return err
	}
	request.Page = flags.page
	d, err := drill.Prepare(ctx, request)
	if err != nil {
		return failureIn(request.Entry.In, err)
	}
	printDrillPlan(console.proposals(s.output), d, flags.page)
	if !flags.yes {
		if agreed, err := console.confirm(ctx, "Run the drill?"); err != nil {
			return err
		} else if !agreed {
			console.progress("Nothing was changed.")
			return exitError(exitUnknown)
		}
	}

	// Neither a second Ctrl-C, nor a terminal or a pipe that closes, may end the program before it has cleaned up.
	signal.Ignore(syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	err = d.Run(ctx, drill.Operator{Name: whoAmI(ctx, console, request.Stack.AWS), Timeout: flags.timeout, Progress: console.progress})
	switch {
	case !d.HasBegun():
	case s.output == jsonOutput:
		err = errors.Join(err, console.out.json(d))
	default:
		printDrill(console.out, d)
	}
	switch {
	case err != nil:
		return failureIn(request.Entry.In, err)
	case d.Fails(drill.Made, drill.Removed):
		return exitError(exitFailure)
	default:
		return exitWith(!d.Passed, false)
	}
}

// drillRequest finds the one cluster that is selected, and its stack.
func (s *selection) drillRequest(ctx context.Context) (request drill.Request, _ error) {
	selected, err := s.kinds()
	if err != nil {
		return request, err
	}
	for _, kind := range selected {
		request.Kinds = append(request.Kinds, kind.Name)
	}
	entries, err := s.clusters()
	if err != nil {
		return request, err
	}
	request.Entry = entries[0]
	switch entry := request.Entry; {
	case len(entries) > 1:
		return request, errors.New("a drill is for one cluster: pick it with --name")
	case entry.Discovered:
		return request, engine.RefuseDiscovered(entry)
	case entry.EKS != nil:
		return request, fmt.Errorf("%s is an EKS cluster, whose security groups and roles fleetward does not guard: "+
			"`fleetward status` shows whether its events arrive", entry.Name)
	case entry.IsOnlyOnGoogle():
		return request, noDrillOnGoogle(entry)
	}
	err = locateDrill(ctx, s.clouds(ctx).in(request.Entry.In), &request)
	return request, failureIn(request.Entry.In, err)
}

func locateDrill(ctx context.Context, clouds *clouds, request *drill.Request) (err error) {
	if err := clouds.signIn(); err != nil {
		return err
	}
	if request.Spec, err = clouds.loader.Load(ctx, request.Entry); err != nil {
		return err
	}
	if request.Spec.Provider != kops.AWS {
		return noDrillOnGoogle(request.Entry)
	}
	on, err := clouds.aws()
	if err != nil {
		return err
	}
	request.Stack, err = deployment.Find(ctx, clouds.account, inRegion(on.account.AWS, request.Spec.Region))
	if errors.Is(err, deployment.ErrNone) {
		return fmt.Errorf("%w, so there is nothing to drill: run `cdk deploy --all`", err)
	}
	return err
}

func noDrillOnGoogle(entry config.Cluster) error {
	return fmt.Errorf("%s is on Google Cloud, and a drill works only on AWS: `fleetward status` shows whether its events arrive",
		entry.Name)
}

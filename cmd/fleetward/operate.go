package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/deploy/deployment"
	"github.com/fleetward/fleetward/shared/engine"
	"github.com/fleetward/fleetward/shared/engine/plan"
)

// deed is what a command did to a stack.
type deed struct {
	Cluster string      `json:"cluster,omitempty"`
	Kind    config.Kind `json:"kind"`
	Result  string      `json:"result"`
}

// finishDeeds prints what was done, even if something else failed.
func finishDeeds(console *console, output string, deeds []deed, err error) error {
	if output == jsonOutput {
		return errors.Join(err, console.out.json(map[string][]deed{"results": append([]deed{}, deeds...)}))
	}
	for _, d := range deeds {
		console.out.line(plain, "%s: %s", strings.TrimSpace(d.Cluster+" "+string(d.Kind)), d.Result)
	}
	return err
}

// eachRepairer runs do on each selected guard that can repair.
func eachRepairer(ctx context.Context, console *console, s *selection, do func(*deployment.Stack, deployment.Guard) (string, error)) error {
	var deeds []deed
	s.wholeStack = true
	err := s.eachStack(ctx, console, func(t target) (failures error) {
		for _, g := range t.guards {
			if g.Kind.Verifies() {
				continue
			}
			if result, err := do(t.Stack, g); err != nil {
				failures = errors.Join(failures, fmt.Errorf("%s %s: %w", g.Cluster, g.Kind, err))
			} else {
				deeds = append(deeds, deed{g.Cluster, g.Kind, result})
			}
		}
		return failures
	})
	if err == nil && deeds == nil {
		err = errors.New("the selected clusters have nothing that is repaired")
	}
	return finishDeeds(console, s.output, deeds, err)
}

func newPause(console *console) *cobra.Command {
	var s selection
	var length time.Duration
	var reason string
	cmd := &cobra.Command{
		Use:   "pause [DURATION]",
		Short: "Stop unattended repair, without a deploy",
		Long: `Stop unattended repair until fleetward resume, or for a time. Drift is still
reported, and apply and invoke still work.`,
		Example: `  fleetward pause 2h --name prod.example.com --only bastion --reason "kOps upgrade"`,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			pause, timed := plan.Pause{Since: time.Now().UTC().Truncate(time.Second), Reason: fmt.Sprintf("%.200s", reason)}, len(args) > 0
			if timed && cmd.Flags().Changed("for") {
				return errors.New("give DURATION or --for, and not both")
			}
			if timed {
				length, err = time.ParseDuration(args[0])
			}
			if timed = timed || cmd.Flags().Changed("for"); err != nil || timed && length <= 0 {
				return errors.New("a pause lasts for a time such as 30m or 2h")
			} else if timed {
				pause.Until = time.Now().UTC().Add(length)
			}
			var passes []func() error // Every guard is paused before any is waited for.
			err = eachRepairer(cmd.Context(), console, &s, func(stack *deployment.Stack, g deployment.Guard) (string, error) {
				passes = append(passes, func() error { return stack.AwaitPass(cmd.Context(), g, (&operator{console: console}).Wait) })
				return pause.String(), stack.Pause(cmd.Context(), g, pause)
			})
			for i := 0; i < len(passes) && err == nil; i++ {
				err = passes[i]()
			}
			return err
		},
	}
	s.registerStacks(cmd)
	s.registerKinds(cmd)
	cmd.Args = cobra.MaximumNArgs(1)
	cmd.Flags().DurationVar(&length, "for", 0, "the same as DURATION")
	cmd.Flags().StringVar(&reason, "reason", "", "a `text` for status and for findings to show")
	return cmd
}

func newResume(console *console) *cobra.Command {
	var s selection
	cmd := &cobra.Command{
		Use:     "resume",
		Short:   "End a pause, and close the breaker",
		Long:    "End a pause, and close the breaker. Repair starts again at the next event or sweep.",
		Example: `  fleetward resume --name prod.example.com --only bastion`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if s.finding != "" {
				return closeBreaker(cmd.Context(), console, &s)
			}
			return eachRepairer(cmd.Context(), console, &s, func(stack *deployment.Stack, g deployment.Guard) (string, error) {
				switch paused, tripped, err := stack.Resume(cmd.Context(), g, (&operator{console: console}).Wait); {
				case tripped:
					return "resumed, and the breaker is closed", err
				case paused:
					return "resumed", err
				default:
					return "was not stopped", err
				}
			})
		},
	}
	s.registerStacks(cmd)
	s.registerKinds(cmd)
	s.registerFinding(cmd, "only close the breaker whose finding has this `id`, and leave any pause")
	return cmd
}

// closeBreaker is the remedy for a breaker's finding. Whoever paused the guard had a reason of their own.
func closeBreaker(ctx context.Context, console *console, s *selection) error {
	var deeds []deed
	err := s.eachStack(ctx, console, func(t target) error {
		i := slices.IndexFunc(t.guards, func(g deployment.Guard) bool { return s.finding.Names(g.Cluster, engine.BreakerSubject(g.Cluster)) })
		if i < 0 {
			return fmt.Errorf("--finding: %s is not the finding for a breaker of the selected clusters", s.finding)
		}
		g := t.guards[i]
		paused, tripped, err := t.CloseBreaker(ctx, g, (&operator{console: console}).Wait)
		if err != nil {
			return err
		}
		result := "the breaker was not open"
		if tripped {
			result = "the breaker is closed"
		}
		if paused {
			result += ", and repair stays paused"
		}
		deeds = append(deeds, deed{g.Cluster, g.Kind, result})
		return nil
	})
	return finishDeeds(console, s.output, deeds, err)
}

func newRedrive(console *console) *cobra.Command {
	var s selection
	cmd := &cobra.Command{
		Use:   "redrive",
		Short: "Send dead letters back to their functions",
		Long:  "Send dead letters back to their functions. A function has one queue for all of a region's clusters.",
		RunE: func(cmd *cobra.Command, _ []string) error {
			var deeds []deed
			err := s.eachStack(cmd.Context(), console, func(t target) (failures error) {
				if len(t.Queues) == 0 {
					return fmt.Errorf("%w in %s, so there are no queues", deployment.ErrNone, t.AWS.Region)
				}
				for _, queue := range t.Queues {
					if slices.ContainsFunc(t.guards, func(g deployment.Guard) bool { return g.Kind == queue.Kind }) {
						sent, err := t.Redrive(cmd.Context(), queue)
						failures = errors.Join(failures, err)
						deeds = append(deeds, deed{Kind: queue.Kind, Result: fmt.Sprintf("sent %s back in %s", plural(sent, "dead letter"), t.AWS.Region)})
					}
				}
				return failures
			})
			return finishDeeds(console, s.output, deeds, err)
		},
	}
	s.registerStacks(cmd)
	s.registerKinds(cmd)
	return cmd
}

// Command fleetward compares a cluster's cloud edge with its spec, and repairs it.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fleetward/fleetward/shared/config"
)

// The exit codes.
const (
	exitFailure = 1
	exitDrift   = 2
	exitUnknown = 3
)

// exitError ends a command that has already said all there is to say.
type exitError int

func (c exitError) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

// exitWith returns the exit code for an outcome. Something wrong outranks something unknown.
func exitWith(wrong, unknown bool) error {
	switch {
	case wrong:
		return exitError(exitDrift)
	case unknown:
		return exitError(exitUnknown)
	default:
		return nil
	}
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second Ctrl-C ends the program at once.
	console := newConsole()
	err := newRoot(console).ExecuteContext(ctx)
	if code, ok := errors.AsType[exitError](err); ok {
		os.Exit(int(code))
	} else if err != nil {
		console.fail(err)
		os.Exit(exitFailure)
	}
}

func newRoot(console *console) *cobra.Command {
	root := &cobra.Command{
		Use:   "fleetward",
		Short: "Guard the cloud edge of a Kubernetes cluster",
		Long: `fleetward compares a kOps cluster's resources in AWS with the cluster's spec,
brings them back to it, and verifies that its nodes are what they claim to be.

Exit codes: 0 all is well, 1 error, 2 something is wrong, 3 no verdict yet.`,
		Example: `  fleetward plan --state s3://kops-state --name prod.example.com
  fleetward apply --only sshkey`,
		Version:           version(),
		SilenceErrors:     true,
		SilenceUsage:      true,
		PersistentPreRunE: refuseEmptyFlags,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w: see `%s --help`", err, cmd.CommandPath())
	})
	cobra.EnableCommandSorting = false
	addGroup(root, "With your own credentials:", newInit(console), newPlan(console), newApply(console), newVerify(console), newCheckIP(console), newExport(console))
	addGroup(root, "Operating a deployed stack:", newStatus(console), newInvoke(console), newPause(console), newResume(console), newAccept(console), newRedrive(console))
	return root
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, cmd := range commands {
		cmd.GroupID = title
		root.AddCommand(cmd)
	}
}

// refuseEmptyFlags keeps an unset shell variable from widening a command, or skipping a check.
func refuseEmptyFlags(cmd *cobra.Command, _ []string) (err error) {
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if flag.Value.String() == "" {
			err = fmt.Errorf("--%s is empty: give it a value, or leave it out", flag.Name)
		}
	})
	return err
}

// version adds the commit, where the toolchain has recorded one.
func version() string {
	settings := map[string]string{}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			settings[setting.Key] = setting.Value
		}
	}
	switch commit := settings["vcs.revision"]; {
	case commit == "":
		return config.Version
	case settings["vcs.modified"] == "true":
		return fmt.Sprintf("%s (%.12s, modified)", config.Version, commit)
	default:
		return fmt.Sprintf("%s (%.12s)", config.Version, commit)
	}
}

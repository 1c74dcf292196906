package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fleetward/fleetward/shared/choice"
	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/guard"
	"github.com/fleetward/fleetward/shared/kinds"
)

// selection holds the flags that say which clusters and kinds to work on, and how to print the result.
type selection struct {
	config, name, state, manifest, sshPublicKey string
	only                                        []string
	profile, output, region                     string

	// wholeStack takes in the clusters that a stack guards and the configuration lacks, unless one is named.
	wholeStack, fromFile bool
	// configured names every kOps cluster of the configuration, once that has been read.
	configured []string
}

const (
	textOutput = "text"
	jsonOutput = "json"
)

func (s *selection) register(cmd *cobra.Command) {
	s.registerSources(cmd)
	s.registerOutput(cmd)
}

func (s *selection) registerSources(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&s.config, "config", "", "the configuration `file` (default "+config.DefaultPath+")")
	flags.StringVar(&s.name, "name", "", "the `cluster` to work on (default all in the configuration)")
	flags.StringVar(&s.state, "state", "", "a kOps state store `URL`, in place of a configuration (or set KOPS_STATE_STORE)")
	flags.StringVarP(&s.manifest, "filename", "f", "", "a `manifest` from \"kops get all -o yaml\", in place of a configuration")
	flags.StringVar(&s.sshPublicKey, "ssh-public-key", "", "the `file` with the manifest's SSH public key")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("name", s.completeName))
	s.registerProfile(cmd)
}

// registerProfile sets up what every command has.
func (s *selection) registerProfile(cmd *cobra.Command) {
	cmd.Flags().SortFlags = false
	cmd.Flags().StringVar(&s.profile, "profile", "", "the AWS `profile` (or set AWS_PROFILE)")
	cmd.Args, cmd.ValidArgsFunction = cobra.NoArgs, cobra.NoFileCompletions
}

func (s *selection) registerOutput(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&s.output, "output", "o", textOutput, "the output `format`: text or json")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions([]string{textOutput, jsonOutput}, cobra.ShellCompDirectiveNoFileComp)))
	cmd.PreRunE = func(*cobra.Command, []string) (err error) {
		s.output, err = choice.Pick("output format", s.output, textOutput, jsonOutput)
		return err
	}
}

func (s *selection) registerKinds(cmd *cobra.Command) {
	cmd.Flags().StringSliceVar(&s.only, "only", nil, "the `kinds` to work on: "+strings.Join(kinds.Names(), ", ")+" (default all)")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("only", cobra.FixedCompletions(kinds.Names(), cobra.ShellCompDirectiveNoFileComp)))
}

func (s *selection) completeName(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	settings, err := config.Load(cmp.Or(s.config, config.DefaultPath))
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return settings.Names(), cobra.ShellCompDirectiveNoFileComp
}

func (s *selection) kinds() ([]guard.Kind, error) {
	selected, err := kinds.Select(s.only)
	if err != nil {
		return nil, fmt.Errorf("--only: %w", err)
	}
	return selected, nil
}

// unnamedError means that nothing says which cluster to work on.
type unnamedError string

func (e unnamedError) Error() string { return string(e) }

// clusters prefers flags to the configuration file, and that to kOps's variables.
func (s *selection) clusters() ([]config.Cluster, error) {
	given := slices.DeleteFunc([]string{s.config, s.state, s.manifest}, func(flag string) bool { return flag == "" })
	switch {
	case len(given) > 1:
		return nil, errors.New("give only one of --config, --state and -f")
	case s.sshPublicKey != "" && s.manifest == "":
		return nil, errors.New("--ssh-public-key goes only with -f; a state store holds its own key")
	case s.manifest != "":
		return []config.Cluster{{Name: strings.ToLower(s.name), Manifest: s.manifest, SSHPublicKey: s.sshPublicKey}}, nil
	case s.state != "":
		return s.fromState(s.state)
	}
	settings, err := config.Load(cmp.Or(s.config, config.DefaultPath))
	if errors.Is(err, fs.ErrNotExist) && s.config == "" {
		if state := os.Getenv("KOPS_STATE_STORE"); state != "" {
			return s.fromState(state)
		}
		return nil, unnamedError("there is no " + config.DefaultPath + " here: give --state URL --name CLUSTER, -f MANIFEST, or --config FILE")
	}
	if err != nil {
		return nil, err
	}
	s.configured, s.fromFile = settings.Kops().Names(), true
	entries, err := settings.Select(s.name)
	if err != nil {
		return nil, fmt.Errorf("--name: %w", err)
	}
	return entries, nil
}

func (s *selection) fromState(state string) ([]config.Cluster, error) {
	name := strings.ToLower(cmp.Or(s.name, os.Getenv("KOPS_CLUSTER_NAME")))
	if name == "" {
		return nil, unnamedError("a state store can hold many clusters: pick one with --name")
	}
	if err := config.CheckName(name); err != nil {
		return nil, fmt.Errorf("--name: %w", err)
	}
	if err := config.CheckState(state); err != nil {
		return nil, fmt.Errorf("--state: %w", err)
	}
	return []config.Cluster{{Name: name, State: state}}, nil
}

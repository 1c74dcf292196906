package engine

import (
	"fmt"
	"slices"
	"strings"

	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/text/printable"
)

// command returns a fleetward command for one subject's finding, and for nothing else.
func (a author) command(verb string, subject finding.Subject, flags ...string) string {
	only := []string{"--finding", subject.ID(a.entry.Name, string(a.kind))}
	return printable.Command(slices.Concat([]string{"fleetward", verb}, a.clusterFlags(), only, flags)...)
}

// check returns the command that shows how things stand with a subject.
func (a author) check(subject finding.Subject) string {
	switch {
	case a.kind.Verifies():
		return printable.Command(slices.Concat([]string{"fleetward", "verify"}, a.clusterFlags())...)
	case subject == BreakerSubject(a.entry.Name) || subject == clusterSubject(a.entry.Name): // Both are about the whole kind.
		return printable.Command(slices.Concat([]string{"fleetward", "plan"}, a.clusterFlags(), []string{"--only", string(a.kind)})...)
	default:
		return a.command("plan", subject)
	}
}

// clusterFlags leaves out a local path, which may be one inside a function's package. The command then relies on fleetward.yaml.
func (a author) clusterFlags() []string {
	if _, local := config.LocalPath(a.entry.State); local {
		return []string{"--name", a.entry.Name}
	}
	return []string{"--name", a.entry.Name, "--state", a.entry.State}
}

// replacement returns the kOps commands that preview replacing the instances. A rolling update would replace the sound ones too.
func (a author) replacement(instances []string) string {
	const most = 100 // so that the finding fits a message
	var commands []string
	for _, id := range instances[:min(len(instances), most)] {
		commands = append(commands, printable.Command(slices.Concat([]string{"kops", "delete", "instance", id}, a.clusterFlags())...))
	}
	if len(instances) > most {
		commands = append(commands, printable.Command("echo", fmt.Sprintf("%d more are listed under instances", len(instances)-most)))
	}
	return strings.Join(commands, "; ")
}

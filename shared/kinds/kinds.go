// Package kinds lists every kind that fleetward reconciles, for the CLI and
// the stack. A function imports only its own kind, and so links only its SDKs.
package kinds

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/kinds/aws/awskind"
	"github.com/fleetward/fleetward/shared/kinds/aws/bastion"
	"github.com/fleetward/fleetward/shared/kinds/aws/ec2node"
	"github.com/fleetward/fleetward/shared/kinds/aws/hybridnode"
	"github.com/fleetward/fleetward/shared/kinds/aws/iam"
	"github.com/fleetward/fleetward/shared/kinds/aws/network"
	"github.com/fleetward/fleetward/shared/kinds/aws/sshkey"
	"github.com/fleetward/fleetward/shared/kinds/aws/template"
	"github.com/fleetward/fleetward/shared/text/choice"
)

// Names returns the names of All.
func Names() []string {
	var names []string
	for _, kind := range All {
		names = append(names, string(kind.Name))
	}
	return names
}

// Select returns the kinds that a person has named. Nil stands for all of them.
func Select(typed []string) ([]awskind.Kind, error) {
	if typed == nil {
		return All, nil
	}
	if len(typed) == 0 {
		return nil, errors.New("name at least one kind")
	}
	picked := map[string]bool{}
	for _, word := range typed {
		name, err := choice.Pick("kind", strings.TrimSpace(word), Names()...)
		if err != nil {
			return nil, err
		}
		picked[name] = true
	}
	return slices.DeleteFunc(slices.Clone(All), func(kind awskind.Kind) bool { return !picked[string(kind.Name)] }), nil
}

// SelectFor is Select, narrowed to the kind of a finding if one is given.
func SelectFor(typed []string, id finding.ID) ([]awskind.Kind, error) {
	selected, err := Select(typed)
	if err != nil || id == "" {
		return selected, err
	}
	if config.Kind(id.Kind()).Verifies() {
		return nil, fmt.Errorf("%s is a finding about a node, which no change mends: see `fleetward verify`", id)
	}
	name, err := choice.Pick("kind", id.Kind(), Names()...)
	if err != nil {
		return nil, fmt.Errorf("the finding %s: %w", id, err)
	}
	i := slices.IndexFunc(selected, func(kind awskind.Kind) bool { return string(kind.Name) == name })
	if i < 0 {
		return nil, fmt.Errorf("the finding %s is of the kind %s, which is not among those named", id, name)
	}
	return selected[i : i+1], nil
}

// All is in the order in which kinds are shown and applied.
var All = []awskind.Kind{sshkey.Kind, iam.Kind, bastion.Kind, network.Kind, template.Kind}

// Deployed lists the kinds that have a function in a stack with their sort of cluster.
var Deployed = append(slices.Clone(All), new(ec2node.Inventory).Kind(), hybridnode.Kind)

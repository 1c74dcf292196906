// Package export writes desired resources in the languages of other tools. It is pure.
package export

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"github.com/fleetward/fleetward/shared/export/desired"
)

// namer gives each thing a valid name of its own, and the same one each time.
type namer struct {
	cluster string
	spell   func(words []string) string
	given   map[string]string
	taken   map[string]bool
}

func newNamer(cluster string, spell func(words []string) string) *namer {
	return &namer{cluster: cluster, spell: spell, given: map[string]string{}, taken: map[string]bool{}}
}

var (
	word         = regexp.MustCompile(`[A-Za-z0-9]+`)
	policyPrefix = regexp.MustCompile(`arn:\S*:policy/`)
)

// name leaves out the cluster's name, which nearly everything holds. Names are unique within a scope.
func (n *namer) name(scope string, parts ...string) string {
	key := fmt.Sprintf("%q", append(parts, scope))
	if n.given[key] == "" {
		text := policyPrefix.ReplaceAllString(strings.ReplaceAll(strings.Join(parts, " "), "."+n.cluster, ""), "")
		words := word.FindAllString(fmt.Sprintf("%.200s", text), -1)
		if len(words) == 0 || words[0][0] <= '9' {
			words = append([]string{"the"}, words...)
		}
		name := n.spell(words)
		for count := 2; n.taken[scope+" "+name]; count++ {
			name = n.spell(append(words, fmt.Sprint(count)))
		}
		n.given[key], n.taken[scope+" "+name] = name, true
	}
	return n.given[key]
}

// ruleParts names a rule by its content, so that adding another renames none.
func ruleParts(group string, r desired.Rule) []string {
	what, peer := r.Protocol, cmp.Or(r.IPv4, r.IPv6, r.PrefixList, r.Group, r.Subnet)
	switch {
	case what == desired.AllProtocols:
		what = "all"
	case !r.HasPorts():
		what = "protocol " + what
	case strings.HasPrefix(what, "icmp"), r.FromPort == 22 && r.ToPort == 22: // People's state files know these without ports.
	case r.FromPort == r.ToPort:
		what += fmt.Sprint(" ", r.FromPort)
	default:
		what += fmt.Sprint(" ", r.FromPort, " to ", r.ToPort)
	}
	peer = cmp.Or(map[string]string{"0.0.0.0/0": "any ipv4", "::/0": "any ipv6"}[peer], peer)
	return []string{group, what, map[string]string{"ingress": "from", "egress": "to"}[r.Direction], peer}
}

// isDefined reports whether a security group is one of the export's own.
func isDefined(r *desired.Resources, group string) bool {
	for _, g := range r.SecurityGroups {
		if g.Name == group {
			return !g.Existing
		}
	}
	return false
}

// decode reads a policy. If withZone is set, it replaces each string that ends in the zone's marker.
func decode(document json.RawMessage, withZone func(prefix string) any) any {
	var value any
	decoder := json.NewDecoder(bytes.NewReader(document))
	decoder.UseNumber()
	_ = decoder.Decode(&value) // It has been parsed before.
	var walk func(any) any
	walk = func(value any) any {
		switch value := value.(type) {
		case string:
			if prefix, marked := strings.CutSuffix(value, desired.ZoneMarker); marked && withZone != nil {
				return withZone(prefix)
			}
		case []any:
			for i, item := range value {
				value[i] = walk(item)
			}
		case map[string]any:
			for key, item := range value {
				value[key] = walk(item)
			}
		}
		return value
	}
	return walk(value)
}

func decodePolicy(p desired.Policy, withZone func(prefix string) any) any {
	if !p.HasZone {
		withZone = nil
	}
	return decode(p.Document, withZone)
}

const zoneDescription = "The id of the cluster's Route 53 zone."

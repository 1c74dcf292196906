package policy

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
)

// Equal reports whether two documents say the same.
func (d Document) Equal(other Document) bool {
	return d.Exists() == other.Exists() && maps.Equal(d.permissions, other.permissions)
}

// Digest is the same for equal documents. The ledger stores it.
func (d Document) Digest() string {
	lines := make([]string, 0, len(d.permissions))
	for p := range d.permissions {
		lines = append(lines, fmt.Sprintf("%q", []string{p.effect, p.principal, p.action, p.resource, p.condition}))
	}
	slices.Sort(lines)
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(lines, "\n"))))
}

// Permissions is a part of what a document says.
type Permissions map[permission]bool

// Beyond returns what d says and none of the others does.
func (d Document) Beyond(others ...Document) Permissions {
	beyond := Permissions(maps.Clone(d.permissions))
	for _, other := range others {
		maps.DeleteFunc(beyond, func(p permission, _ bool) bool { return other.permissions[p] })
	}
	return beyond
}

func (ps Permissions) has(holds func(permission) bool) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(ps)), holds)
}

// Denies reports whether any of the permissions is a Deny.
func (ps Permissions) Denies() bool {
	return ps.has(func(p permission) bool { return p.effect == deny })
}

// Allows reports whether any of the permissions is an Allow.
func (ps Permissions) Allows() bool {
	return ps.has(func(p permission) bool { return p.effect == allow })
}

// reachesIAM matches the resources that can be IAM's. People use NotAction for "all but this" on a bucket.
var reachesIAM = regexp.MustCompile(`^(\*|` + except + `|arn:[^:]*:(iam|\*)|arn:\*)`)

// AllowsAllOfIAM reports whether there is an Allow of * or iam:*, however it is spelled.
func (d Document) AllowsAllOfIAM() bool {
	// Only a pattern for all of IAM matches actions that do not exist, and that share no letter.
	matchesAll := func(pattern string) bool {
		short, _ := path.Match(pattern, "iam:zq")
		long, _ := path.Match(pattern, "iam:xjxjxjxjxj")
		return short && long
	}
	return d.Beyond().has(func(p permission) bool {
		var excepted []string
		if list, isNot := strings.CutPrefix(p.action, except); isNot && json.Unmarshal([]byte(list), &excepted) == nil {
			return p.effect == allow && !slices.ContainsFunc(excepted, matchesAll) && reachesIAM.MatchString(p.resource)
		}
		return p.effect == allow && matchesAll(p.action)
	})
}

// Statements describes the permissions in as few sentences as grouping by action and resource gives.
func (ps Permissions) Statements() []string {
	actions := map[permission][]string{}
	for p := range ps {
		key := p
		key.action = ""
		actions[key] = append(actions[key], p.action)
	}
	resources := map[permission][]string{}
	for p, list := range actions {
		key := p
		key.action, key.resource = join(list), ""
		resources[key] = append(resources[key], p.resource)
	}
	var sentences []string
	for p, list := range resources {
		words := []string{p.effect, p.action}
		for _, clause := range [][2]string{{"on", join(list)}, {"for", p.principal}, {"if", p.condition}} {
			if clause[1] != "" {
				words = append(words, clause[:]...)
			}
		}
		sentences = append(sentences, strings.Join(words, " "))
	}
	slices.Sort(sentences)
	return sentences
}

func join(values []string) string { return strings.Join(slices.Sorted(slices.Values(values)), ", ") }

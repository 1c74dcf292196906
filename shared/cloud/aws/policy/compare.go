package policy

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Equal reports whether two documents say the same.
func (d Document) Equal(other Document) bool {
	return d.Exists() == other.Exists() && len(d.Beyond(other)) == 0 && len(other.Beyond(d)) == 0
}

// Digest is the same for equal documents. The ledger stores it, so it must never change:
// it is the hash of the sorted lines ["effect" "principal" "action" "resource" "condition"].
func (d Document) Digest() string {
	endings := map[string][][]string{} // by the start of the line, and then by clause
	for _, c := range d.clauses {
		var ends []string
		for _, resource := range c.resources {
			ends = append(ends, fmt.Sprintf("%q %q]", resource, c.condition))
		}
		for _, principal := range c.principals {
			for _, action := range c.actions {
				start := fmt.Sprintf("[%q %q %q ", c.effect, principal, action)
				endings[start] = append(endings[start], ends)
			}
		}
	}
	hash, separator := sha256.New(), ""
	var ends []string
	var line []byte
	for _, start := range slices.Sorted(maps.Keys(endings)) {
		ends = ends[:0]
		for _, ofClause := range endings[start] {
			ends = append(ends, ofClause...)
		}
		slices.Sort(ends)
		for _, end := range slices.Compact(ends) {
			line = append(line[:0], separator...)
			line = append(line, start...)
			line = append(line, end...)
			hash.Write(line)
			separator = "\n"
		}
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}

// Permissions is a part of what a document says. It is empty if it says nothing.
type Permissions []block

// block stands for each of its actions with each of its targets. No two blocks share a target.
type block struct {
	actions []string // sorted
	targets []target
}

// Beyond returns what d says and none of the others does.
func (d Document) Beyond(others ...Document) Permissions {
	clauses := slices.Clone(d.clauses)
	for _, other := range others {
		clauses = append(clauses, other.clauses...)
	}
	namedBy := map[target][]int{}
	for i, c := range clauses {
		for t := range c.targets {
			if i < len(d.clauses) || namedBy[t] != nil {
				namedBy[t] = append(namedBy[t], i)
			}
		}
	}
	// Targets that the same clauses name have the same actions, which are worked out once for them all.
	alike := map[string][]target{}
	for t, indexes := range namedBy {
		key := fmt.Sprint(indexes)
		alike[key] = append(alike[key], t)
	}
	var beyond Permissions
	for _, targets := range alike {
		var actions []string
		for _, i := range namedBy[targets[0]] { // Those of d come first.
			if i < len(d.clauses) {
				actions = append(actions, clauses[i].actions...)
			} else {
				actions = slices.DeleteFunc(actions, clauses[i].lists)
			}
		}
		if len(actions) > 0 {
			slices.Sort(actions)
			beyond = append(beyond, block{actions: slices.Compact(actions), targets: targets})
		}
	}
	return beyond
}

func (c clause) lists(action string) bool {
	_, found := slices.BinarySearch(c.actions, action)
	return found
}

// Denies reports whether the document holds a Deny.
func (d Document) Denies() bool { return d.has(deny) }

// Allows reports whether the document holds an Allow.
func (d Document) Allows() bool { return d.has(allow) }

func (d Document) has(effect string) bool {
	return slices.ContainsFunc(d.clauses, func(c clause) bool { return c.effect == effect })
}

// AtMost returns what the document would say if every condition held. That is only for comparing: it has no text.
func (d Document) AtMost() Document {
	clauses := slices.Clone(d.clauses)
	for i := range clauses {
		clauses[i].condition = ""
	}
	return Document{clauses: clauses}
}

// Denies reports whether any of the permissions is a Deny.
func (ps Permissions) Denies() bool { return ps.has(deny) }

// Allows reports whether any of the permissions is an Allow.
func (ps Permissions) Allows() bool { return ps.has(allow) }

func (ps Permissions) has(effect string) bool {
	return slices.ContainsFunc(ps, func(b block) bool { return b.targets[0].effect == effect })
}

// Actions returns the actions of the permissions, in lower case and sorted.
func (ps Permissions) Actions() (actions []string) {
	for _, b := range ps {
		actions = append(actions, b.actions...)
	}
	slices.Sort(actions)
	return slices.Compact(actions)
}

// Count returns the number of permissions.
func (ps Permissions) Count() (count int) {
	for _, b := range ps {
		count += len(b.actions) * len(b.targets)
	}
	return count
}

// Sentences describes all the permissions, in as few sentences as grouping by action and resource gives.
// They can be far longer than the policy, so it gives up once they have more than limit bytes.
func (ps Permissions) Sentences(limit int) (sentences []string, whole bool) {
	type sentence struct{ effect, actions, principal, condition string }
	resources := map[sentence][]string{}
	for _, b := range ps {
		actions := strings.Join(b.actions, ", ")
		for _, t := range b.targets {
			s := sentence{effect: t.effect, actions: actions, principal: t.principal, condition: t.condition}
			if resources[s] == nil {
				limit -= len(s.effect) + len(s.actions) + len(s.principal) + len(s.condition)
			}
			limit -= len(t.resource)
			if limit < 0 {
				return nil, false
			}
			resources[s] = append(resources[s], t.resource)
		}
	}
	for s, list := range resources {
		slices.Sort(list)
		on := strings.Join(list, ", ")
		sentences = append(sentences, s.effect+" "+s.actions+phrase("on", on)+phrase("for", s.principal)+phrase("if", s.condition))
	}
	slices.Sort(sentences)
	return sentences, true
}

func phrase(word, value string) string {
	if value == "" {
		return ""
	}
	return " " + word + " " + value
}

package policy

import (
	"slices"
	"strings"
)

// Ceiling is the most that a policy may allow.
type Ceiling []Allowance

// Allowance is a part of a ceiling. Its patterns may hold *, and no other wildcard.
type Allowance struct {
	Actions, Resources []string
	// Named is set where a statement must name each resource, and may not use a pattern.
	Named bool
	// Keys are set where a statement must require one of these condition keys to have the Value.
	Keys  []string
	Value string
}

// Excess returns the statements of d, each cut down to the actions that it allows beyond the ceiling. A Deny is never beyond.
func (c Ceiling) Excess(d Document) (excess []Statement) {
	for _, s := range d.Statements {
		s.Sid = ""
		s.Actions = slices.DeleteFunc(slices.Clone(s.Actions), func(action string) bool { return c.holds(s, action) })
		if s.Effect == allow && (len(s.Actions) > 0 || s.NotActions != nil) {
			excess = append(excess, s)
		}
	}
	return excess
}

// holds takes the statement's own patterns as plain text. One that the ceiling's * covers that way can match nothing outside it.
func (c Ceiling) holds(s Statement, action string) bool {
	if !strings.ContainsAny(action, ":*?") { // It names no service, and so allows nothing.
		return true
	}
	resources := s.Resources
	if resources == nil {
		resources = []string{"*"}
	}
	for _, resource := range resources {
		if !slices.ContainsFunc(c, func(a Allowance) bool { return a.holds(action, resource, s.Conditions) }) {
			return false
		}
	}
	return true
}

func (a Allowance) holds(action, resource string, conditions Conditions) bool {
	if !matchesAction(a.Actions, action) || !matchesAny(a.Resources, resource) || a.Named && strings.ContainsAny(resource, "*?$") {
		return false
	}
	for key, values := range conditions["StringEquals"] {
		isKey := slices.ContainsFunc(a.Keys, func(wanted string) bool { return strings.EqualFold(key, wanted) })
		if isKey && slices.Equal(values, []string{a.Value}) {
			return true
		}
	}
	return a.Keys == nil
}

func matchesAction(patterns []string, action string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return matches(strings.ToLower(pattern), strings.ToLower(action)) })
}

// Covers reports whether the statement is about an action on a resource, whatever its effect, principals and conditions.
func (s Statement) Covers(action, resource string) bool {
	onAction := matchesAction(s.Actions, action) || s.NotActions != nil && !matchesAction(s.NotActions, action)
	return onAction && (matchesAny(s.Resources, resource) || s.NotResources != nil && !matchesAny(s.NotResources, resource))
}

// Denies reports whether the statement is a Deny.
func (s Statement) Denies() bool { return s.Effect == deny }

// Matches reports whether a pattern with IAM's wildcards matches a text.
func Matches(pattern, text string) bool { return matches(pattern, text) }

package policy

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"regexp"
	"slices"
	"strings"
)

const (
	allow  = "Allow"
	deny   = "Deny"
	except = "all but " // A Not… list cannot be taken apart, so it stays one value.
)

// clause is a statement in normal form. It stands for every combination of its principals, actions and resources.
// There can be hundreds of thousands of those, so they are never stored.
type clause struct {
	effect, condition              string
	principals, actions, resources []string
}

func newClause(s Statement, version string) (clause, error) {
	if s.Effect != allow && s.Effect != deny {
		return clause{}, errors.New("its Effect must be Allow or Deny")
	}
	principals, badPrincipal := either(s.Principal, s.NotPrincipal, principalsOf)
	actions, badAction := either(s.Action, s.NotAction, func(v any) ([]string, error) { return valuesOf(v, strings.ToLower) })
	resources, badResource := either(s.Resource, s.NotResource, func(v any) ([]string, error) { return valuesOf(v, variables(version)) })
	condition, badCondition := conditionOf(s.Condition, variables(version))
	c := clause{effect: s.Effect, condition: condition, principals: principals, actions: actions, resources: resources}
	return c, errors.Join(badPrincipal, badAction, badResource, badCondition)
}

// target is all that a permission says apart from its action.
type target struct{ effect, principal, resource, condition string }

func (c clause) targets(yield func(target) bool) {
	for _, principal := range c.principals {
		for _, resource := range c.resources {
			if !yield(target{effect: c.effect, principal: principal, resource: resource, condition: c.condition}) {
				return
			}
		}
	}
}

// patterns returns what an element lists, and whether it is the Not form.
func patterns(values []string) (list []string, isNot bool) {
	if len(values) == 1 {
		quoted, found := strings.CutPrefix(values[0], except)
		if found && json.Unmarshal([]byte(quoted), &list) == nil {
			return list, true
		}
	}
	return values, false
}

// variables marks text that only looks like a variable, because the older language has none.
func variables(version string) func(string) string {
	return func(text string) string {
		if version != Version && strings.Contains(text, "${") {
			return text + " (literally)"
		}
		return text
	}
}

// either reads an element or its Not form. Without both, there is one empty value.
func either(plain, not any, read func(any) ([]string, error)) ([]string, error) {
	switch {
	case plain != nil && not != nil:
		return nil, errors.New("it has both an element and its Not form")
	case plain != nil:
		return read(plain)
	case not != nil:
		values, err := read(not)
		list, _ := json.Marshal(values) // Quoted, so that one value cannot pass for two.
		return []string{except + string(list)}, err
	default:
		return []string{""}, nil
	}
}

// valuesOf returns one value or a list of them as a sorted set.
func valuesOf(value any, spell func(string) string) ([]string, error) {
	list, isList := value.([]any)
	if !isList {
		list = []any{value}
	}
	values := make([]string, len(list))
	for i, item := range list {
		switch item.(type) {
		case string, bool, json.Number:
			values[i] = spell(fmt.Sprint(item))
		default:
			return nil, errors.New("a value is neither text nor a list of text")
		}
	}
	slices.Sort(values)
	return slices.Compact(values), nil
}

var rootARN = regexp.MustCompile(`^arn:[a-z-]+:iam::(\d+):root$`)

func principalsOf(value any) ([]string, error) {
	byType, isMap := value.(map[string]any)
	if !isMap {
		byType = map[string]any{"AWS": value}
	}
	var principals []string
	for _, kind := range slices.Sorted(maps.Keys(byType)) {
		named, err := valuesOf(byType[kind], func(name string) string {
			if kind == "Service" {
				name = strings.ToLower(name)
			}
			return kind + " " + rootARN.ReplaceAllString(name, "$1")
		})
		if err != nil {
			return nil, err
		}
		principals = append(principals, named...)
	}
	return principals, nil
}

func conditionOf(condition map[string]map[string]any, spell func(string) string) (string, error) {
	var clauses []string
	for operator, keys := range condition {
		for key, value := range keys {
			values, err := valuesOf(value, func(text string) string { return spell(conditionValue(operator, text)) })
			if err != nil {
				return "", err
			}
			clauses = append(clauses, fmt.Sprintf("%s %s %q", strings.ToLower(key), operator, values))
		}
	}
	slices.Sort(clauses)
	return strings.Join(slices.Compact(clauses), " and "), nil
}

var plainNumber = regexp.MustCompile(`^-?\d+(\.\d+)?$`)

func conditionValue(operator, text string) string {
	switch {
	case strings.Contains(operator, "Bool") || operator == "Null" || strings.Contains(operator, "IgnoreCase"):
		return strings.ToLower(text)
	case strings.Contains(operator, "Numeric") && plainNumber.MatchString(text):
		number, _ := new(big.Rat).SetString(text)
		return number.RatString()
	default:
		return text
	}
}

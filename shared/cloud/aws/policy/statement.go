package policy

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
)

// Statement is one statement of a policy, whether it is read from IAM, from a spec, or written by fleetward.
// An element that is nil is absent.
type Statement struct {
	Sid string
	// Effect is Allow where it is empty.
	Effect                    string
	Principals, NotPrincipals Principals
	Actions, NotActions       []string
	Resources, NotResources   []string
	Conditions                Conditions
	// Wildcard says why a resource holds a *. It is no part of the policy: a review of the stack's template asks for it.
	Wildcard string

	unlisted Element
}

// Element is a set of a statement's elements.
type Element uint8

// The elements that can hold one value in place of a list.
const (
	Principal Element = 1 << iota
	Action
	Resource
	Condition
)

// Unlisted returns the statement with those elements written without a list, where they have one value. It means the same.
func (s Statement) Unlisted(elements Element) Statement {
	s.unlisted = elements
	return s
}

// Principals maps a type of principal, such as AWS or Service, to names.
type Principals map[string][]string

// Conditions maps an operator, then a key, to the values allowed.
type Conditions map[string]map[string][]string

// With returns a copy of the conditions, with one more.
func (c Conditions) With(operator, key string, values ...string) Conditions {
	with := Conditions{operator: {}}
	for operator, keys := range c {
		with[operator] = maps.Clone(keys)
	}
	with[operator][key] = values
	return with
}

// MarshalJSON writes the statement as IAM takes it.
func (s Statement) MarshalJSON() ([]byte, error) { return encode(s.toJSON()) }

// statementJSON is the JSON of a statement. Each field that is any holds one value or a list.
type statementJSON struct {
	Sid          string                    `json:",omitempty"`
	Effect       string                    `json:",omitempty"`
	Principal    any                       `json:",omitempty"`
	NotPrincipal any                       `json:",omitempty"`
	Action       any                       `json:",omitempty"`
	NotAction    any                       `json:",omitempty"`
	Resource     any                       `json:",omitempty"`
	NotResource  any                       `json:",omitempty"`
	Condition    map[string]map[string]any `json:",omitempty"`
}

func (s Statement) toJSON() statementJSON {
	raw := statementJSON{
		Sid: s.Sid, Effect: cmp.Or(s.Effect, allow),
		Action: s.jsonValue(Action, s.Actions), NotAction: s.jsonValue(Action, s.NotActions),
		Resource: s.jsonValue(Resource, s.Resources), NotResource: s.jsonValue(Resource, s.NotResources),
		Condition: map[string]map[string]any{},
	}
	if s.Principals != nil {
		raw.Principal = s.jsonValues(Principal, s.Principals)
	}
	if s.NotPrincipals != nil {
		raw.NotPrincipal = s.jsonValues(Principal, s.NotPrincipals)
	}
	for operator, keys := range s.Conditions {
		raw.Condition[operator] = s.jsonValues(Condition, keys)
	}
	return raw
}

func (s Statement) jsonValue(element Element, values []string) any {
	switch {
	case values == nil:
		return nil
	case len(values) == 1 && s.unlisted&element != 0:
		return values[0]
	default:
		return values
	}
}

func (s Statement) jsonValues(element Element, lists map[string][]string) map[string]any {
	raw := map[string]any{}
	for key, values := range lists {
		raw[key] = s.jsonValue(element, values)
	}
	return raw
}

var errNotText = errors.New("a value is neither text nor a list of text")

// statement returns what the JSON says.
func (s statementJSON) statement() (Statement, error) {
	if s.Effect != allow && s.Effect != deny {
		return Statement{}, errors.New("its Effect must be Allow or Deny")
	}
	var r elementReader
	read := Statement{
		Sid: s.Sid, Effect: s.Effect,
		Principals: r.principals(s.Principal), NotPrincipals: r.principals(s.NotPrincipal),
		Actions: r.optional(s.Action), NotActions: r.optional(s.NotAction),
		Resources: r.optional(s.Resource), NotResources: r.optional(s.NotResource),
		Conditions: Conditions{},
	}
	for operator, keys := range s.Condition {
		read.Conditions[operator] = r.each(keys)
	}
	return read, r.err
}

// elementReader reads the elements of a statement, and remembers whether one was malformed.
type elementReader struct{ err error }

// texts returns one value, or a list of them.
func (r *elementReader) texts(value any) []string {
	list, isList := value.([]any)
	if !isList {
		list = []any{value}
	}
	texts := make([]string, len(list))
	for i, item := range list {
		switch item.(type) {
		case string, bool, json.Number:
			texts[i] = fmt.Sprint(item)
		default:
			r.err = errNotText
		}
	}
	return texts
}

func (r *elementReader) optional(value any) []string {
	if value == nil {
		return nil
	}
	return r.texts(value)
}

func (r *elementReader) each(values map[string]any) map[string][]string {
	lists := map[string][]string{}
	for key, value := range values {
		lists[key] = r.texts(value)
	}
	return lists
}

func (r *elementReader) principals(value any) Principals {
	if value == nil {
		return nil
	}
	byType, isMap := value.(map[string]any)
	if !isMap {
		byType = map[string]any{"AWS": value}
	}
	return r.each(byType)
}

// encode leaves <, > and & as they are, since IAM counts characters.
func encode(value any) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSpace(text.Bytes()), err
}

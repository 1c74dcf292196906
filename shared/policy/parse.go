// Package policy compares IAM policy documents by meaning.
//
// A document is read as a set of permissions, each with one effect, principal,
// action and resource, so that no way of grouping or spelling them is a
// difference. Wildcards are not expanded: s3:Get* and s3:GetObject differ.
package policy

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/big"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

const (
	// Version is the policy language that knows variables.
	Version = "2012-10-17"
	// MaxSize is what a role's inline policies may have together, as Size counts it.
	MaxSize = 10_240
)

// Size counts characters as IAM does, without white space.
func Size(text string) (size int) {
	for _, r := range text {
		if !unicode.IsSpace(r) {
			size++
		}
	}
	return size
}

// Statement is a statement as it is written. Each field that is any holds one value or a list.
type Statement struct {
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

// Document is a policy. The zero value is the absence of one.
type Document struct {
	// Text is the JSON to give to IAM.
	Text        string
	Statements  []Statement
	permissions map[permission]bool
}

// Exists reports whether there is a policy.
func (d Document) Exists() bool { return d.Text != "" }

// Parse reads a whole document.
func Parse(text string) (Document, error) {
	var whole struct {
		Version, ID string
		Statement   json.RawMessage
	}
	if err := decode(text, &whole); err != nil {
		return Document{}, err
	}
	list := string(whole.Statement)
	if !strings.HasPrefix(list, "[") {
		list = "[" + list + "]"
	}
	d := Document{Text: text}
	if err := decode(list, &d.Statements); err != nil {
		return Document{}, err
	}
	return d, d.expand(whole.Version)
}

// ParseStatements reads a JSON list of statements, as kOps's additionalPolicies holds. An empty list is no policy.
func ParseStatements(list string) (Document, error) {
	var statements []Statement
	if size := Size(list); size > MaxSize {
		return Document{}, fmt.Errorf("has %d characters, and IAM allows a role's inline policies %d together", size, MaxSize)
	}
	if strings.TrimSpace(list) != "" {
		if err := decode(list, &statements); err != nil {
			return Document{}, fmt.Errorf("not a JSON list of policy statements: %w", err)
		}
	}
	for i, s := range statements {
		if isEmpty(s.Action) == isEmpty(s.NotAction) {
			return Document{}, fmt.Errorf("statement %d: give one of Action and NotAction", i+1)
		}
		if isEmpty(s.Resource) == isEmpty(s.NotResource) {
			return Document{}, fmt.Errorf("statement %d: give one of Resource and NotResource", i+1)
		}
	}
	return New(statements...)
}

func isEmpty(value any) bool {
	list, isList := value.([]any)
	return value == nil || value == "" || isList && len(list) == 0
}

// New returns the document with these statements, or no policy without any.
func New(statements ...Statement) (Document, error) {
	if len(statements) == 0 {
		return Document{}, nil
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(map[string]any{"Version": Version, "Statement": statements}); err != nil {
		return Document{}, err
	}
	return Parse(strings.TrimSpace(text.String()))
}

func decode(text string, target any) error {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields() // A misspelt Condition must not pass for none.
	decoder.UseNumber()
	if err := decoder.Decode(target); err != nil {
		if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			return fmt.Errorf("unexpected %s at character %d", wrong.Value, wrong.Offset)
		}
		return err
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return errors.New("there is text after its end")
	}
	return nil
}

// permission is the smallest thing that a policy says, in normal form.
type permission struct{ effect, principal, action, resource, condition string }

const (
	allow  = "Allow"
	deny   = "Deny"
	except = "all but " // A Not… list cannot be taken apart, so it stays one value.
)

func (d *Document) expand(version string) error {
	d.permissions = map[permission]bool{}
	for i, s := range d.Statements {
		principals, badPrincipal := either(s.Principal, s.NotPrincipal, principalsOf)
		actions, badAction := either(s.Action, s.NotAction, func(v any) ([]string, error) { return valuesOf(v, strings.ToLower) })
		resources, badResource := either(s.Resource, s.NotResource, func(v any) ([]string, error) { return valuesOf(v, variables(version)) })
		condition, badCondition := conditionOf(s.Condition, variables(version))
		err := errors.Join(badPrincipal, badAction, badResource, badCondition)
		if s.Effect != allow && s.Effect != deny {
			err = errors.New("its Effect must be Allow or Deny")
		}
		if err != nil {
			return fmt.Errorf("statement %d: %w", i+1, err)
		}
		for _, principal := range principals {
			for _, action := range actions {
				for _, resource := range resources {
					d.permissions[permission{s.Effect, principal, action, resource, condition}] = true
				}
			}
		}
	}
	return nil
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

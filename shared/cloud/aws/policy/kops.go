package policy

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// maxListSize is far above any list that fits IAM once its Sids and its repeats are gone.
const maxListSize = 10 * MaxSize

// Ignored is an element of a statement that kOps leaves out, and that its author may rely on.
type Ignored struct {
	Statement int // from 1
	Element   string
	// MayNarrow is set where the statement could allow more without it, as with a misspelt Condition.
	MayNarrow bool
}

// ParseStatements reads a JSON list of statements, as additionalPolicies holds, and returns the policy that kOps makes of it.
// An empty list is no policy.
//
// kOps keeps the Effect, Action, Resource and Condition, and sorts the lists. A statement that has only
// NotAction or NotResource keeps that here, since IAM refuses what kOps would leave of it.
func ParseStatements(list string) (Document, []Ignored, error) {
	if strings.TrimSpace(list) == "" {
		return Document{}, nil, nil
	}
	if size := Size(list); size > maxListSize {
		return Document{}, nil, tooLarge(size)
	}
	var written []map[string]json.RawMessage
	if err := decode(list, &written); err != nil {
		return Document{}, nil, fmt.Errorf("not a JSON list of policy statements: %w", err)
	}
	statements := make([]statementJSON, len(written))
	var ignored []Ignored
	for i, elements := range written {
		statement, left, err := asKopsReads(elements)
		if err != nil {
			return Document{}, nil, fmt.Errorf("statement %d: %w", i+1, err)
		}
		statements[i] = statement
		for _, element := range left {
			element.Statement = i + 1
			ignored = append(ignored, element)
		}
	}
	document, err := write(statements)
	if size := Size(document.Text); size > MaxSize {
		return Document{}, nil, tooLarge(size)
	}
	return document, ignored, err
}

func tooLarge(size int) error {
	return fmt.Errorf("has %d characters, and IAM allows a role's inline policies %d together", size, MaxSize)
}

func asKopsReads(elements map[string]json.RawMessage) (statementJSON, []Ignored, error) {
	var s statementJSON
	var ignored []Ignored
	read := map[string]any{
		"effect": &s.Effect, "condition": &s.Condition, "principal": &s.Principal,
		"action": &s.Action, "notaction": &s.NotAction, "resource": &s.Resource, "notresource": &s.NotResource,
	}
	for _, name := range slices.Sorted(maps.Keys(elements)) {
		value, key := string(elements[name]), strings.ToLower(name)
		into, known := read[key]
		switch {
		case key == "sid":
		case !known:
			ignored = append(ignored, Ignored{Element: name, MayNarrow: !strings.HasPrefix(value, `"`)})
		case into == nil:
			return s, nil, fmt.Errorf("it has %s twice", name)
		default:
			if err := decode(value, into); err != nil {
				return s, nil, fmt.Errorf("%s: %w", name, err)
			}
			read[key] = nil
		}
	}
	if s.Principal != nil {
		if !isDroppedPrincipal(s.Principal) {
			return s, nil, errors.New("IAM refuses a Principal in a role's own policy")
		}
		s.Principal, ignored = nil, append(ignored, Ignored{Element: "Principal"})
	}
	for _, element := range []struct {
		name       string
		plain, not *any
	}{{"Action", &s.Action, &s.NotAction}, {"Resource", &s.Resource, &s.NotResource}} {
		kept, dropped := element.plain, element.not
		if isEmpty(*kept) {
			kept, dropped = dropped, kept
		}
		if isEmpty(*kept) {
			return s, nil, fmt.Errorf("give one of %s and Not%[1]s", element.name)
		}
		if !isEmpty(*dropped) {
			ignored = append(ignored, Ignored{Element: "Not" + element.name, MayNarrow: true})
		}
		*kept, *dropped = asSet(*kept), nil
	}
	return s, ignored, nil
}

// isDroppedPrincipal is true unless kOps refuses the principal, or passes it on.
func isDroppedPrincipal(principal any) bool {
	byType, isMap := principal.(map[string]any)
	return isMap && byType["Service"] == nil && byType["Federated"] == nil
}

func isEmpty(value any) bool {
	list, isList := value.([]any)
	return value == nil || value == "" || isList && len(list) == 0
}

// asSet sorts a list, and drops its repeats. What is no list of text is left for Parse to judge.
func asSet(value any) any {
	var r elementReader
	set := setOf(r.texts(value), func(text string) string { return text })
	if _, isList := value.([]any); !isList || r.err != nil {
		return value
	}
	return set
}

package gce

import (
	"encoding/json"
	"strings"
)

// mask is the parameter fields of a request: the names that it selects, and what it selects inside each.
// An empty mask selects everything.
type mask map[string]mask

// parseMask reads a list such as "a,b/c,d/*/e(f,g)".
func parseMask(text string) mask {
	root := mask{}
	open := []mask{root} // the list that each open bracket selects in
	at := root
	for text != "" {
		end := strings.IndexAny(text+",", ",/()")
		if name := text[:end]; name != "" {
			if at[name] == nil {
				at[name] = mask{}
			}
			at = at[name]
		}
		if end == len(text) {
			break
		}
		switch text[end] {
		case '(':
			open = append(open, at)
		case ')':
			open = open[:max(len(open)-1, 1)]
		case ',':
			at = open[len(open)-1]
		}
		text = text[end+1:]
	}
	return root
}

// reply returns what Google would send of a resource.
func (m mask) reply(resource any) any {
	var decoded any
	text, _ := json.Marshal(resource)
	_ = json.Unmarshal(text, &decoded)
	m.prune(decoded)
	return decoded
}

func (m mask) prune(value any) {
	if len(m) == 0 {
		return
	}
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			m.prune(item)
		}
	case map[string]any:
		for name, field := range value {
			inner, selected := m[name]
			if !selected {
				inner, selected = m["*"]
			}
			if selected {
				inner.prune(field)
			} else {
				delete(value, name)
			}
		}
	}
}

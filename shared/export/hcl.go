package export

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/fleetward/fleetward/shared/kops"
)

// expression is HCL that this package wrote. Anybody else's text is a string, which hclwrite escapes.
type expression string

func (e expression) dot(attribute string) expression { return e + "." + expression(attribute) }

// block sets attributes in order, from pairs of a name and a value. It leaves out those that are empty.
type block struct{ *hclwrite.Body }

func (b block) set(pairs ...any) {
	for pair := range slices.Chunk(pairs, 2) {
		name, value := pair[0].(string), pair[1]
		tags, isTags := value.(kops.Tags)
		isEmpty := value == "" || isTags && len(tags) == 0
		if !isEmpty {
			b.SetAttributeRaw(name, tokens(value))
		}
	}
}

func (b block) add(kind string, labels ...string) block {
	if len(b.Attributes())+len(b.Blocks()) > 0 {
		b.AppendNewline()
	}
	return block{b.AppendNewBlock(kind, labels).Body()}
}

func tokens(value any) hclwrite.Tokens {
	switch value := value.(type) {
	case hclwrite.Tokens:
		return value
	case string:
		return hclwrite.TokensForValue(cty.StringVal(value))
	case kops.Tags:
		return object(value)
	case map[string]any:
		return object(value)
	case []any:
		return list(value)
	case []string:
		return list(value)
	case expression, json.Number, bool, int, int32:
		return hclwrite.TokensForIdentifier(fmt.Sprint(value))
	default:
		return hclwrite.TokensForIdentifier("null")
	}
}

func object[V any](fields map[string]V) hclwrite.Tokens {
	var attributes []hclwrite.ObjectAttrTokens
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		name := tokens(key)
		if hclsyntax.ValidIdentifier(key) && !slices.Contains([]string{"for", "null"}, key) {
			name = hclwrite.TokensForIdentifier(key)
		}
		attributes = append(attributes, hclwrite.ObjectAttrTokens{Name: name, Value: tokens(fields[key])})
	}
	return hclwrite.TokensForObject(attributes)
}

// list puts each item of a long list on a line of its own.
func list[V any](items []V) hclwrite.Tokens {
	newline := &hclwrite.Token{Type: hclsyntax.TokenNewline, Bytes: []byte("\n")}
	elements := make([]hclwrite.Tokens, len(items))
	for i, item := range items {
		elements[i] = tokens(item)
	}
	const width = 70
	if short := hclwrite.TokensForTuple(elements); len(short.Bytes()) <= width {
		return short
	}
	long := hclwrite.Tokens{{Type: hclsyntax.TokenOBrack, Bytes: []byte("[")}, newline}
	for _, element := range elements {
		long = append(append(long, element...), &hclwrite.Token{Type: hclsyntax.TokenComma, Bytes: []byte(",")}, newline)
	}
	return append(long, &hclwrite.Token{Type: hclsyntax.TokenCBrack, Bytes: []byte("]")})
}

func call(function string, arguments ...any) hclwrite.Tokens {
	each := make([]hclwrite.Tokens, len(arguments))
	for i, argument := range arguments {
		each[i] = tokens(argument)
	}
	return hclwrite.TokensForFunctionCall(function, each...)
}

package localcloud

import (
	"encoding/json"
	"encoding/xml"
	"regexp"
	"slices"
	"strings"
)

func responseElements(call Call, body []byte) any {
	switch {
	case json.Valid(body):
		return orNull(lowerKeys(fromJSON(body)))
	case call.Service == "route53":
		return orNull(lowerKeys(fromXML(body, plainList)))
	case call.Service != "ec2":
		response, _ := fromXML(body, plainList).(object)
		return orNull(lowerKeys(response[call.Action+"Result"]))
	case wrappedCalls.MatchString(call.Action):
		return object{call.Action + "Response": fromXML(body, func(items []any) any { return object{"item": oneOrMany(items)} })}
	}
	response, isObject := fromXML(body, func(items []any) any { return object{"items": items} }).(object)
	if !isObject {
		response = object{}
	}
	// moto leaves it out of some replies that have it in EC2.
	if response["return"] != nil || returnsTrue.MatchString(call.Action) {
		response["_return"] = true
		delete(response, "return")
	}
	return response
}

var returnsTrue = regexp.MustCompile(`^(Delete|Modify|CreateTags)|SecurityGroup`)

// orNull: a call that returns nothing has null for its response.
func orNull(response any) any {
	if fields, _ := response.(object); len(fields) == 0 {
		return nil
	}
	return response
}

func plainList(items []any) any { return items }

type xmlNode struct {
	XMLName  xml.Name
	Text     string    `xml:",chardata"`
	Children []xmlNode `xml:",any"`
}

// fromXML returns what the root element holds, with each list as spell has it.
func fromXML(body []byte, spell func(items []any) any) any {
	var root xmlNode
	if xml.Unmarshal(body, &root) != nil {
		return nil
	}
	return root.value(spell)
}

// value is nil for an element that is empty, unless it is one of EC2's sets.
func (n xmlNode) value(spell func([]any) any) any {
	name, text := n.XMLName.Local, strings.TrimSpace(n.Text)
	switch {
	case name == "keyMaterial":
		return removed
	case len(n.Children) > 0:
	case text != "":
		return typed(name, text)
	case !strings.HasSuffix(name, "Set"):
		return nil
	}
	var items []any
	fields := object{}
	for _, child := range n.Children {
		value := child.value(spell)
		switch {
		case value == nil:
		case slices.Contains([]string{"item", "member", "Change", "ResourceRecord"}, child.XMLName.Local):
			items = append(items, value)
		default:
			fields[child.XMLName.Local] = value
		}
	}
	if items != nil {
		return spell(items)
	}
	return fields
}

package events

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/guard"
)

// ErrIrrelevant marks a well-formed event that calls for no look.
var ErrIrrelevant = errors.New("irrelevant")

// Decoder turns one function's EventBridge events into hints.
type Decoder struct {
	Triggers []Trigger
	// OwnRole is the ARN of the function's role. Its own calls lead to a look
	// like any other, in case it died halfway, but are blamed for nothing.
	OwnRole string
}

type record struct {
	EventSource     string `json:"eventSource"`
	EventName       string `json:"eventName"`
	EventID         string `json:"eventID"`
	EventTime       string `json:"eventTime"`
	SourceIPAddress string `json:"sourceIPAddress"`
	ErrorCode       string `json:"errorCode"`
	Request         any    `json:"requestParameters"`
	Response        any    `json:"responseElements"`
	UserIdentity    struct {
		ARN            string `json:"arn"`
		InvokedBy      string `json:"invokedBy"`
		PrincipalID    string `json:"principalId"`
		SessionContext struct {
			SessionIssuer struct {
				ARN string `json:"arn"`
			} `json:"sessionIssuer"`
		} `json:"sessionContext"`
	} `json:"userIdentity"`
}

// Decode returns the hint in an event. The error wraps ErrIrrelevant, or says how the event is malformed.
func (d Decoder) Decode(event []byte) (guard.Hint, error) {
	var envelope struct {
		DetailType string          `json:"detail-type"`
		Detail     json.RawMessage `json:"detail"`
		Time       any             `json:"time"`
	}
	if err := json.Unmarshal(event, &envelope); err != nil {
		return guard.Hint{}, fmt.Errorf("not an EventBridge event: %w", err)
	}
	switch envelope.DetailType {
	case "":
		return guard.Hint{}, errors.New("not an EventBridge event: it has no detail-type")
	case Scheduled:
		return guard.Hint{}, nil
	case APICall:
		return d.decodeCall(envelope.Detail)
	default:
		when, _ := time.Parse(time.RFC3339, fmt.Sprint(envelope.Time))
		return d.decodeOwnEvent(finding.Event{Name: envelope.DetailType, Time: when.UTC()}, envelope.Detail)
	}
}

func (d Decoder) decodeOwnEvent(event finding.Event, text []byte) (guard.Hint, error) {
	i := slices.IndexFunc(d.Triggers, func(t Trigger) bool { return slices.Contains(t.DetailTypes, event.Name) })
	if i < 0 {
		return guard.Hint{}, fmt.Errorf("%w: detail-type %.80q", ErrIrrelevant, event.Name)
	}
	var detail map[string]any
	if err := json.Unmarshal(text, &detail); err != nil {
		return guard.Hint{}, fmt.Errorf("the event has no detail: %w", err)
	}
	names := collect(nil, detail, d.Triggers[i].NameKeys, false)
	slices.Sort(names)
	ended := detail["state"] == "shutting-down" || detail["state"] == "terminated"
	return guard.Hint{Service: d.Triggers[i].Service, Names: slices.Compact(names), Event: event, Ended: ended}, nil
}

func (d Decoder) decodeCall(detail []byte) (guard.Hint, error) {
	var r record
	// A field of an unexpected type costs that field, not the look.
	if err := json.Unmarshal(detail, &r); r.EventName == "" {
		return guard.Hint{}, fmt.Errorf("not a CloudTrail record: %w", cmp.Or(err, errors.New("it has no eventName")))
	}
	i := slices.IndexFunc(d.Triggers, func(t Trigger) bool {
		return t.eventSource() == r.EventSource && slices.Contains(t.Calls, r.EventName)
	})
	switch {
	case i < 0:
		return guard.Hint{}, fmt.Errorf("%w: the call %.80q of %.80q", ErrIrrelevant, r.EventName, r.EventSource)
	case r.ErrorCode != "":
		return guard.Hint{}, fmt.Errorf("%w: %s failed with %.80q", ErrIrrelevant, r.EventName, r.ErrorCode)
	}
	trigger := d.Triggers[i]
	names := collect(nil, []any{r.Request, r.Response}, trigger.NameKeys, false)
	if len(names) == 0 {
		names = collect(nil, []any{r.Request, r.Response}, trigger.FallbackKeys, false)
	}
	if len(names) > 0 && trigger.Foreign != nil {
		if names = slices.DeleteFunc(names, trigger.Foreign.MatchString); len(names) == 0 {
			return guard.Hint{}, fmt.Errorf("%w: %s on another type of resource", ErrIrrelevant, r.EventName)
		}
	}
	slices.Sort(names)
	hint := guard.Hint{Service: trigger.Service, Names: slices.Compact(names)}
	// The issuer is compared because a caller chooses its own session name.
	if who := r.UserIdentity; d.OwnRole == "" || who.SessionContext.SessionIssuer.ARN != d.OwnRole {
		when, _ := time.Parse(time.RFC3339, r.EventTime)
		hint.Actor = clip(cmp.Or(who.ARN, who.InvokedBy, who.PrincipalID))
		hint.Event = finding.Event{Name: r.EventName, ID: clip(r.EventID), Time: when.UTC(), SourceIP: clip(r.SourceIPAddress)}
	}
	return hint, nil
}

// collect appends the strings that value holds under one of the keys. Services
// nest and spell their fields in many ways, and this reads them all alike.
func collect(names []string, value any, keys []string, underKey bool) []string {
	switch value := value.(type) {
	case string:
		if underKey && value != "" {
			names = append(names, value)
		}
	case []any:
		for _, item := range value {
			names = collect(names, item, keys, underKey)
		}
	case map[string]any:
		for key, item := range value {
			wraps := underKey && key == "item" // How CloudTrail spells some of EC2's lists.
			names = collect(names, item, keys, wraps || slices.ContainsFunc(keys, func(k string) bool { return strings.EqualFold(k, key) }))
		}
	}
	return names
}

// clip keeps an odd event from making a finding too large to store or publish.
func clip(text string) string { return fmt.Sprintf("%.512s", text) }

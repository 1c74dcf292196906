// Package gcp says which of Google Cloud's audit log entries wake verify-gce, and decodes them.
// The sink's filter and the decoder read the same triggers.
package gcp

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

const service = "compute.googleapis.com"

// The collections that entries are about.
const (
	Instances = "instances"
	Groups    = "instanceGroupManagers"
)

var groupMethods = []string{
	"abandonInstances", "applyUpdatesToInstances", "createInstances", "delete", "deleteInstances", "deletePerInstanceConfigs", "insert",
	"patch", "patchPerInstanceConfigs", "recreateInstances", "resize", "resumeInstances", "setInstanceTemplate", "setTargetPools",
	"startInstances", "stopInstances", "suspendInstances", "update", "updatePerInstanceConfigs",
}

// triggers lists the methods of each of the API's resources that call for a look.
var triggers = map[string][]string{
	Instances: {
		"addNetworkInterface", "automaticRestart", "bulkInsert", "deleteNetworkInterface", "insert", "repair.recreateInstance", "resume",
		"setLabels", "setMetadata", "setServiceAccount", "setTags", "start", "startWithEncryptionKey", "update", "updateNetworkInterface",
	},
	"regionInstances":             {"bulkInsert"},
	Groups:                        groupMethods,
	"regionInstanceGroupManagers": groupMethods,
}

// methodPattern matches the triggers as calls to any version of the API, and as system events, which have no prefix.
func methodPattern() string {
	var alternatives []string
	for _, resource := range slices.Sorted(maps.Keys(triggers)) {
		alternatives = append(alternatives, resource+".("+strings.Join(triggers[resource], "|")+")")
	}
	return strings.ReplaceAll("^((v1|beta|alpha).)?compute.("+strings.Join(alternatives, "|")+")$", ".", "[.]")
}

var wakes = regexp.MustCompile(methodPattern())

// SinkFilter returns the filter of the log sink. infra/gcp holds a copy, which a test keeps equal to it.
func SinkFilter() string {
	return fmt.Sprintf("protoPayload.serviceName=%q\nprotoPayload.methodName=~%q\nseverity<ERROR\n", service, methodPattern())
}

// Sweep is the message that Cloud Scheduler sends.
const Sweep = `{"sweep": true}`

// ErrIrrelevant marks a well-formed message that calls for no look.
var ErrIrrelevant = errors.New("irrelevant")

// Hint is where to look, and who acted.
type Hint struct {
	// Project is empty for a sweep. Collection and Name are empty where the entry does not say what it made.
	Project, Zone, Region, Collection, Name string
	// ID is the instance's, in decimal. It can be above 2^53.
	ID string

	Method, Actor, SourceIP, EntryID string
	Time                             time.Time
}

// IsSweep reports whether the hint comes from the schedule, and not from a call.
func (h Hint) IsSweep() bool { return h.Method == "" }

type entry struct {
	Sweep        bool   `json:"sweep"`
	InsertID     string `json:"insertId"`
	Timestamp    string `json:"timestamp"`
	ProtoPayload struct {
		ServiceName, MethodName, ResourceName string
		Status                                struct{ Code int }
		AuthenticationInfo                    struct{ PrincipalEmail string }
		RequestMetadata                       struct{ CallerIP string }
	} `json:"protoPayload"`
	Resource struct {
		Labels struct {
			Project  string `json:"project_id"`
			Instance string `json:"instance_id"`
		}
	} `json:"resource"`
}

var resourceName = regexp.MustCompile(`^projects/([^/]+)/(?:zones/([a-z0-9-]+)|regions/([a-z0-9-]+)|global)/(\w+)/([a-z0-9][a-z0-9-]*)$`)

func clip(text string) string {
	const longest = 256
	if utf8.RuneCountInString(text) > longest {
		return fmt.Sprintf("%.*s…", longest, text)
	}
	return text
}

// DecodeMessage returns the hint in the body of a Pub/Sub push request, which is also the data of its CloudEvent.
func DecodeMessage(data []byte) (Hint, error) {
	var published struct{ Message struct{ Data []byte } }
	if err := json.Unmarshal(data, &published); err != nil {
		return Hint{}, fmt.Errorf("not a Pub/Sub message: %w", err)
	}
	return Decode(published.Message.Data)
}

// Decode returns the hint in a log entry or a sweep. With ErrIrrelevant, it still says what a successful entry was about.
func Decode(message []byte) (Hint, error) {
	var e entry
	err := json.Unmarshal(message, &e) // A field of an unexpected type costs that field, not the look.
	audit := e.ProtoPayload
	switch {
	case e.Sweep:
		return Hint{}, nil
	case audit.MethodName == "":
		return Hint{}, fmt.Errorf("neither an audit log entry nor a sweep: %w", cmp.Or(err, errors.New("it has no methodName")))
	case audit.Status.Code != 0:
		return Hint{}, fmt.Errorf("%w: %.80s failed with the code %d", ErrIrrelevant, audit.MethodName, audit.Status.Code)
	}
	hint := Hint{
		Project: e.Resource.Labels.Project, ID: e.Resource.Labels.Instance, Method: clip(audit.MethodName), EntryID: clip(e.InsertID),
		Actor: clip(audit.AuthenticationInfo.PrincipalEmail), SourceIP: clip(audit.RequestMetadata.CallerIP),
	}
	hint.Time, _ = time.Parse(time.RFC3339, e.Timestamp)
	// resourceName may hold the project's number, so its id is taken from the labels.
	if match := resourceName.FindStringSubmatch(audit.ResourceName); match != nil && !strings.HasSuffix(audit.MethodName, "bulkInsert") {
		hint.Project, hint.Zone, hint.Region, hint.Collection, hint.Name = cmp.Or(hint.Project, match[1]), match[2], match[3], match[4], match[5]
	}
	if cmp.Or(audit.ServiceName, service) != service || !wakes.MatchString(audit.MethodName) {
		return hint, fmt.Errorf("%w: the method %s", ErrIrrelevant, hint.Method)
	}
	return hint, nil
}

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

	"github.com/fleetward/fleetward/shared/engine"
	"github.com/fleetward/fleetward/shared/finding"
)

const service = "compute.googleapis.com"

var groupMethods = []string{
	"abandonInstances", "applyUpdatesToInstances", "createInstances", "delete", "deleteInstances", "deletePerInstanceConfigs", "insert",
	"patch", "patchPerInstanceConfigs", "recreateInstances", "resize", "resumeInstances", "setInstanceTemplate", "setTargetPools",
	"startInstances", "stopInstances", "suspendInstances", "update", "updatePerInstanceConfigs",
}

// triggers lists the methods of each of the API's resources that call for a look.
var triggers = map[string][]string{
	"instances": {
		"addNetworkInterface", "automaticRestart", "bulkInsert", "deleteNetworkInterface", "insert", "repair.recreateInstance", "resume",
		"setLabels", "setMetadata", "setServiceAccount", "setTags", "start", "startWithEncryptionKey", "update", "updateNetworkInterface",
	},
	"regionInstances":             {"bulkInsert"},
	"instanceGroupManagers":       groupMethods,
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

var resourceName = regexp.MustCompile(`^projects/([^/]+)/((?:zones/[a-z0-9-]+|regions/[a-z0-9-]+|global)/\w+/[a-z0-9][a-z0-9-]*)$`)

func clip(text string) string {
	const longest = 256
	if utf8.RuneCountInString(text) > longest {
		return fmt.Sprintf("%.*s…", longest, text)
	}
	return text
}

// DecodeMessage returns the hint in the body of a Pub/Sub push request, which is also the data of its CloudEvent.
func DecodeMessage(data []byte) (engine.Hint, error) {
	var published struct{ Message struct{ Data []byte } }
	if err := json.Unmarshal(data, &published); err != nil {
		return engine.Hint{}, fmt.Errorf("not a Pub/Sub message: %w", err)
	}
	return Decode(published.Message.Data)
}

// Decode returns the hint in a log entry or a sweep. With ErrIrrelevant, it still says what a successful entry was about.
func Decode(message []byte) (engine.Hint, error) {
	var e entry
	err := json.Unmarshal(message, &e) // A field of an unexpected type costs that field, not the look.
	audit := e.ProtoPayload
	switch {
	case e.Sweep:
		return engine.Hint{}, nil
	case audit.MethodName == "":
		return engine.Hint{}, fmt.Errorf("neither an audit log entry nor a sweep: %w", cmp.Or(err, errors.New("it has no methodName")))
	case audit.Status.Code != 0:
		return engine.Hint{}, fmt.Errorf("%w: %.80s failed with the code %d", ErrIrrelevant, audit.MethodName, audit.Status.Code)
	}
	hint := e.hint()
	if cmp.Or(audit.ServiceName, service) != service || !wakes.MatchString(audit.MethodName) {
		return hint, fmt.Errorf("%w: the method %s", ErrIrrelevant, hint.Event.Name)
	}
	return hint, nil
}

func (e entry) hint() engine.Hint {
	audit := e.ProtoPayload
	when, _ := time.Parse(time.RFC3339, e.Timestamp)
	hint := engine.Hint{
		Service: "compute", Names: e.names(), Actor: clip(audit.AuthenticationInfo.PrincipalEmail),
		Event: finding.Event{
			Name: clip(audit.MethodName), ID: clip(e.InsertID), Time: when.UTC(), SourceIP: clip(audit.RequestMetadata.CallerIP),
		},
	}
	if id := e.Resource.Labels.Instance; id != "" { // In decimal, as text: it can be above 2^53.
		hint.Response = map[string]any{"instanceId": id}
	}
	return hint
}

// names returns the path of the project, as in projects/PROJECT, and then that of the resource, if the entry says what it made.
func (e entry) names() []string {
	project := clip(e.Resource.Labels.Project)
	match := resourceName.FindStringSubmatch(e.ProtoPayload.ResourceName)
	switch {
	case match != nil && !strings.HasSuffix(e.ProtoPayload.MethodName, "bulkInsert"):
		// resourceName may hold the project's number, so the labels come first.
		path := "projects/" + cmp.Or(project, match[1])
		return []string{path, path + "/" + match[2]}
	case project != "":
		return []string{"projects/" + project}
	default:
		return nil
	}
}

package remediate

import (
	"errors"

	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/text/choice"
	"github.com/fleetward/fleetward/shared/text/yamlfile"
)

// The actions.
const (
	Plan   = "plan"
	Apply  = "apply"
	Verify = "verify"
)

// Request is what a person asks for.
type Request struct {
	Action  string   `json:"action"            yaml:"action"`
	Cluster string   `json:"cluster,omitempty" yaml:"cluster"` // empty for all
	Only    []string `json:"only,omitzero"     yaml:"only"`
	Nodes   []string `json:"nodes,omitempty"   yaml:"nodes"`
	Force   bool     `json:"force,omitempty"   yaml:"force"`
	// Finding is left out unless it is set. A function from before it refuses the key, as it does any unknown one.
	Finding finding.ID `json:"finding,omitempty" yaml:"finding"`
}

// Parse decodes a request like fleetward.yaml, since JSON is YAML.
func Parse(payload []byte) (request Request, err error) {
	document, err := yamlfile.Single("request", payload)
	if err == nil {
		err = document.DecodeStrict(&request)
	}
	if err == nil {
		err = request.Check()
	}
	return request, err
}

// Check spells the action, and refuses a field that it would ignore.
func (r *Request) Check() (err error) {
	switch r.Action, err = choice.Pick("action", r.Action, Plan, Apply, Verify); {
	case err != nil:
		return err
	case r.Action == Verify && (len(r.Only) > 0 || r.Force || r.Finding != ""):
		return errors.New("finding, only and force go with plan and apply, not with verify")
	case r.Action != Verify && len(r.Nodes) > 0:
		return errors.New("nodes go only with verify")
	default:
		return nil
	}
}

package ec2node

import (
	"slices"
	"time"

	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/node"
	"github.com/fleetward/fleetward/shared/text/printable"
)

// User data can hold secrets, so it is never read, and only the event tells of a change. Nothing in a cluster's life
// makes one. It may have run as root, which putting the old text back does not undo, so the finding lasts as long as the node.

const changedAtField = "changedAt"

func userDataOf(id string) finding.Resource {
	return finding.Resource{Type: string(config.UserData), Name: id}
}

func (s *session) recordUserData(survey *plan.Survey, result node.Result) {
	resource := userDataOf(result.ID)
	open, isOpen := s.Known.Open[resource.Part("")]
	changedAt := max(open.Before[changedAtField], s.origins[result.ID].UserDataChangedAt)
	for _, call := range s.Known.Hints {
		if changesUserData(call) && slices.Contains(call.Names, result.ID) {
			changedAt = max(changedAt, call.Event.Time.UTC().Format(time.RFC3339))
		}
	}
	switch decision := node.Decide(node.Case{Result: result}, s.Now); {
	case changedAt == "":
	case decision.Ending != nil && !result.IsOnlyUnproven(): // That ends a rejection, and the node is still there.
		if isOpen {
			survey.End(resource, *decision.Ending)
		}
	case !result.Launched.IsZero(): // Without that it could not be read, and may be anybody's.
		o := s.origins[result.ID]
		o.UserDataChangedAt = changedAt
		s.origins[result.ID] = o
		survey.Covered = append(survey.Covered, resource)
		survey.Attribute(resource.Part(""), changedUserData(result.ID))
		survey.Findings = append(survey.Findings, finding.Finding{
			Subject: resource.Part(""), Severity: finding.Critical, SpecField: "the instance groups", Instances: []string{result.ID},
			Summary: "The user data of " + result.ID + " was changed after its launch, and can run as root at boot. Replace the node.",
			Before:  finding.State{changedAtField: changedAt}, After: finding.State{"userData": "that of its launch"},
			Remedy: printable.Command("aws", "ec2", "describe-instance-attribute", "--region", s.Site.Cluster.Region,
				"--instance-id", result.ID, "--attribute", "userData"),
		})
	}
}

// withChangedUserData returns the instances that have such a finding, and are not among the results.
func (s *session) withChangedUserData(results []node.Result) []string {
	return node.Recorder{ResourceType: string(config.UserData), Open: s.Known.Open}.Unjudged(results)
}

package statestore

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/fleetward/fleetward/shared/cloud/aws/policy"
	"github.com/fleetward/fleetward/shared/cloud/aws/trigger"
	"github.com/fleetward/fleetward/shared/engine"
	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/finding"
)

// Trigger is the calls that change who can get at a bucket, as CloudTrail names them. They appear in the bucket's region and account.
var Trigger = trigger.Trigger{
	Service:  "s3",
	Calls:    []string{"DeleteBucketPolicy", "DeleteBucketPublicAccessBlock", "PutBucketAcl", "PutBucketPolicy", "PutBucketPublicAccessBlock"},
	NameKeys: []string{"bucketName"},
}

// policySet is the footprint of setting a policy that means the same. Without a document, it is that of setting any.
func policySet(url string, document policy.Document) finding.Footprint {
	return finding.NewFootprint("set policy", url, document.Digest())
}

func policyDeleted(url string) finding.Footprint { return finding.NewFootprint("delete policy", url) }

// granted is the footprint of an ACL that names a party, or of any ACL where that is empty.
func granted(url string, who party) finding.Footprint {
	return finding.NewFootprint("grant", url, string(who))
}

func (j judge) causes(from source, who party) []finding.Footprint {
	if from == byACL {
		return []finding.Footprint{granted(j.url, who), granted(j.url, "")}
	}
	return []finding.Footprint{policySet(j.url, j.policy), policySet(j.url, policy.Document{})}
}

func bucketOf(hint engine.Hint) string { return scheme + strings.Join(hint.Values("bucketName"), "") }

func field(value any, key string) any {
	fields, _ := value.(map[string]any)
	return fields[key]
}

// loggedPolicy returns no policy unless the event holds one that can be read.
func loggedPolicy(hint engine.Hint) policy.Document {
	text, _ := json.Marshal(field(hint.Request, "bucketPolicy"))
	document, _ := policy.Parse(string(text))
	if len(document.Statements) == 0 {
		return policy.Document{}
	}
	return document
}

// Footprints returns what a call of the Trigger did.
func Footprints(hint engine.Hint) (all []finding.Footprint) {
	url := bucketOf(hint)
	switch hint.Event.Name {
	case "PutBucketPolicy":
		return []finding.Footprint{policySet(url, loggedPolicy(hint))}
	case "DeleteBucketPolicy":
		return []finding.Footprint{policyDeleted(url)}
	case "PutBucketAcl":
		for _, who := range loggedGrantees(hint) {
			all = append(all, granted(url, who))
		}
	default: // A public ACL takes effect once the block no longer ignores it.
		if field(field(hint.Request, "PublicAccessBlockConfiguration"), "IgnorePublicAcls") != true {
			all = append(all, granted(url, everyone))
		}
	}
	return all
}

// loggedGrantees returns one empty party where the event does not say.
func loggedGrantees(hint engine.Hint) (parties []party) {
	for _, name := range hint.Values("URI", "ID") {
		parties = append(parties, grantee(name))
	}
	switch canned := strings.Join(hint.Values("x-amz-acl"), ""); {
	case strings.HasPrefix(canned, "public-") || canned == "authenticated-read":
		return append(parties, everyone)
	case canned == "" && parties == nil:
		return []party{""}
	default:
		return parties
	}
}

// replay adds the access that each policy in an event gave. A policy can keep fleetward from reading it,
// and the event is then all that there is to go by.
func (j judge) replay(survey *plan.Survey, standing []plan.Change, hints []engine.Hint) {
	for _, hint := range hints {
		then := j
		then.policy, then.unread = loggedPolicy(hint), maps.Clone(j.unread)
		if hint.Actor == "" || bucketOf(hint) != j.url || !then.policy.Exists() || j.Failure() != nil {
			continue
		}
		delete(then.unread, byPolicy)
		for _, change := range then.changes() {
			isSame := func(other plan.Change) bool { return other.Subject == change.Subject }
			opening := plan.Opening{Change: change, UndoneBy: []finding.Footprint{policyDeleted(j.url)}}
			if !slices.ContainsFunc(standing, isSame) {
				opening.UndoneBy = append(opening.UndoneBy, policySet(j.url, j.policy))
			}
			switch {
			case !finding.Overlap(change.Causes, Footprints(hint)):
			case !isRefusal(j.unread[byPolicy]):
				survey.Openings = append(survey.Openings, opening)
			case !slices.ContainsFunc(survey.Changes, isSame):
				change.Pins = nil
				change.Summary += " That is from the CloudTrail event: fleetward is denied the policy itself."
				survey.Changes = append(survey.Changes, change)
			}
		}
	}
}

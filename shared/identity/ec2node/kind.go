package ec2node

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/fleetward/fleetward/shared/account"
	"github.com/fleetward/fleetward/shared/cluster"
	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/guard"
	"github.com/fleetward/fleetward/shared/identity"
	"github.com/fleetward/fleetward/shared/permission"
	"github.com/fleetward/fleetward/shared/plan"
)

// ResourceType is what findings call an instance.
const ResourceType = "instance"

// Kind lets the guard's loop verify instances: a kind whose surveys hold findings, and never a change.
func (v *Inventory) Kind() guard.Kind {
	return guard.Kind{
		Name: config.Instance,
		Open: func(site *account.Site, known guard.Known) guard.Session {
			return &session{Verifier: Verifier{Site: site, Inventory: v, Now: known.Now}, known: known}
		},
		Permissions: func(_ *cluster.Cluster, scope permission.Scope, _ guard.Access) []permission.Statement {
			return []permission.Statement{
				permission.Describe("autoscaling:DescribeAutoScalingInstances", "autoscaling:DescribeScalingActivities",
					"ec2:DescribeInstances", "ec2:DescribeLaunchTemplateVersions", "ec2:DescribeSubnets"),
				{
					Actions: []string{"iam:GetInstanceProfile"}, Resources: []string{scope.IAM("instance-profile/*")},
					Wildcard: "Any profile may hold one of the cluster's roles.",
				},
			}
		},
	}
}

type session struct {
	Verifier
	known guard.Known
}

func (*session) Apply(context.Context, plan.Change) error { return errors.ErrUnsupported }

func (s *session) Survey(ctx context.Context) (plan.Survey, error) {
	survey := plan.Survey{Partial: true, Again: map[string]time.Time{}}
	refs, announced, sweep := s.named()
	var results []identity.Result
	if len(refs) > 0 {
		named, err := s.Verify(ctx, refs)
		if err != nil {
			return survey, err
		}
		results = named
	}
	if sweep {
		all, err := s.Verify(ctx, nil)
		if survey.Incomplete = err; len(results)+len(all) == 0 && err != nil {
			return survey, err
		}
		results = append(results, all...)
	}
	judged := map[string]bool{}
	for _, result := range results {
		if !judged[result.ID] {
			judged[result.ID] = true
			s.take(&survey, result, announced[result.ID])
		}
	}
	// What a whole sweep no longer finds is gone, or has dropped its claim.
	for subject := range s.known.Open {
		if sweep && survey.Incomplete == nil && subject.Type == ResourceType && !judged[subject.Name] {
			survey.Covered = append(survey.Covered, subject.Resource)
		}
	}
	return survey, nil
}

// named returns the instances that the hints name, with the time of each one's latest event.
func (s *session) named() (refs []identity.Ref, announced map[string]time.Time, sweep bool) {
	announced, sweep = map[string]time.Time{}, len(s.known.Hints) == 0
	for _, hint := range s.known.Hints {
		sweep = sweep || len(hint.Names) == 0
		for _, name := range hint.Names {
			ref, err := identity.ParseRef(name)
			latest, known := announced[ref.Name]
			if err == nil && !known {
				refs = append(refs, ref)
			}
			if err == nil && !hint.Ended && hint.Event.Time.After(latest) {
				latest = hint.Event.Time
			}
			announced[ref.Name] = latest
		}
	}
	return refs, announced, sweep
}

// take turns a verdict into a finding, the end of one, or another look.
func (s *session) take(survey *plan.Survey, result identity.Result, announced time.Time) {
	resource := finding.Resource{Type: ResourceType, Name: result.ID}
	open, isOpen := s.known.Open[resource.Part("")]
	switch gone := result.Has(identity.CodeGone); {
	case result.Verdict == identity.Rejected && !result.Has(identity.CodeNoClaim):
		survey.Findings = append(survey.Findings, result.Finding(ResourceType))
	case result.Err != nil:
		survey.Incomplete = cmp.Or(survey.Incomplete, result.Err)
		return
	case gone && !isOpen: // A new instance may not be listed yet.
		s.lookAgain(survey, result.ID, announced)
	case result.Has(identity.CodeInactive): // Its finding closes once it is gone.
		return
	case open.Before[codeWrongKey] != "" && result.HasNote(identity.CodeOutdated): // A later apply does not make its key right.
		return
	case result.Verdict == identity.Unknown && !gone:
		if s.lookAgain(survey, result.ID, result.Launched) || open.Severity == finding.Critical {
			return
		}
		survey.Findings = append(survey.Findings, result.Finding(ResourceType)) // No retry would decide it.
	}
	if isOpen {
		survey.Covered = append(survey.Covered, resource)
	}
}

// lookAgain waits as long again as the instance is old, and looks last just after its youth: about six receives.
func (s *session) lookAgain(survey *plan.Survey, id string, born time.Time) bool {
	const soonest = 15 * time.Second
	age := max(s.Now.Sub(born), 0)
	if age < identity.Youth {
		survey.Again[id] = s.Now.Add(min(max(age, soonest), identity.Youth-age))
	}
	return age < identity.Youth
}

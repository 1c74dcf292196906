package ec2node

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"regexp"
	"slices"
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
					"ec2:DescribeInstances", "ec2:DescribeLaunchTemplateVersions", "ec2:DescribeNetworkInterfaces", "ec2:DescribeSubnets"),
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
	announced, interfaces, sweep := s.named()
	attached, unresolved := s.Inventory.attachments(ctx, s.Site, interfaces)
	named, unread := s.verifyNamed(ctx, slices.Concat(slices.Collect(maps.Keys(announced)), slices.Collect(maps.Values(attached))))
	survey.Incomplete = cmp.Or(unresolved, unread)

	var swept []identity.Result
	if sweep {
		var err error
		swept, err = s.Verify(ctx, nil)
		if err == nil && len(swept) == 0 {
			err = confirmEmpty(ctx, s.Site)
		}
		survey.Incomplete = cmp.Or(survey.Incomplete, err)
	}
	if survey.Incomplete != nil && len(named)+len(swept) == 0 {
		return survey, survey.Incomplete
	}

	judged := map[string]identity.Verdict{}
	for _, result := range slices.Concat(named, swept) {
		if judged[result.ID] == "" {
			judged[result.ID] = result.Verdict
			s.take(&survey, result, announced[result.ID])
		}
	}
	for nic, id := range attached { // So that a call on the interface can be blamed for the instance's finding.
		if slices.ContainsFunc(survey.Findings, func(f finding.Finding) bool { return f.Name == id }) {
			survey.Identify(nic, finding.Resource{Type: ResourceType, Name: id})
		}
	}
	if sweep && survey.Incomplete == nil {
		s.closeUnseen(&survey, judged)
		if len(swept) == 0 {
			s.takeEmpty(&survey, s.Site.Cluster)
		}
	}
	return survey, nil
}

func (s *session) verifyNamed(ctx context.Context, ids []string) ([]identity.Result, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	slices.Sort(ids)
	refs := make([]identity.Ref, len(ids))
	for n, id := range ids {
		refs[n] = identity.Ref{Provider: cluster.AWS, Name: id}
	}
	return s.Verify(ctx, refs)
}

// closeUnseen speaks for what a whole sweep no longer finds: that is gone, or has dropped its claim.
func (s *session) closeUnseen(survey *plan.Survey, judged map[string]identity.Verdict) {
	for subject := range s.known.Open {
		if subject.Type == ResourceType && judged[subject.Name] == "" || subject == allInstances(s.Site.Cluster) {
			survey.Covered = append(survey.Covered, subject.Resource)
		}
	}
}

var interfaceID = regexp.MustCompile(`^eni-[0-9a-f]{8,17}$`)

// named returns the instances that the hints name, with the time of each one's latest event, and the network interfaces.
func (s *session) named() (announced map[string]time.Time, interfaces []string, sweep bool) {
	announced, sweep = map[string]time.Time{}, len(s.known.Hints) == 0
	for _, hint := range s.known.Hints {
		sweep = sweep || len(hint.Names) == 0
		for _, name := range hint.Names {
			if interfaceID.MatchString(name) {
				interfaces = append(interfaces, name)
			}
			ref, err := identity.ParseRef(name)
			if err != nil || ref.Provider != cluster.AWS {
				continue
			}
			latest := announced[ref.Name]
			if !hint.Ended && hint.Event.Time.After(latest) {
				latest = hint.Event.Time
			}
			announced[ref.Name] = latest
		}
	}
	slices.Sort(interfaces)
	return announced, slices.Compact(interfaces), sweep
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
	case gone && !isOpen && !result.Terminated: // A new instance may not be listed yet.
		s.lookAgain(survey, result.ID, announced)
	case result.Has(identity.CodeInactive) && (result.Idle || isOpen): // Its finding closes once it is gone. A deletion can be made to hang.
		return
	case stillDiffers(open, result):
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

// stillDiffers reports whether what was rejected has only become outdated. A later apply makes neither a key nor a security group right.
func stillDiffers(open finding.Finding, result identity.Result) bool {
	return open.Before[codeWrongKey] != "" && result.HasNote(identity.CodeOutdated) ||
		open.Before[codeOtherRolesGroup] != "" && result.Privileged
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

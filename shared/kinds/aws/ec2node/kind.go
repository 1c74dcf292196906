package ec2node

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"regexp"
	"slices"
	"time"

	"github.com/fleetward/fleetward/shared/cloud/aws/account"
	"github.com/fleetward/fleetward/shared/cloud/aws/permission"
	"github.com/fleetward/fleetward/shared/cloud/aws/policy"
	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/engine"
	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/kops"
	"github.com/fleetward/fleetward/shared/node"
)

// ResourceType is what findings call an instance.
const ResourceType = "instance"

// Kind lets the guard's loop verify instances: a kind whose surveys hold findings, and never a change.
func (v *Inventory) Kind() engine.Kind {
	return engine.Kind{
		Name:     config.Instance,
		Triggers: triggers,
		Open: func(site *account.Site, known engine.Known) engine.Session {
			return &session{Verifier: Verifier{Site: site, Inventory: v, Now: known.Now}, known: known}
		},
		Permissions: func(_ *kops.Cluster, scope permission.Scope, _ engine.Access) []policy.Statement {
			return []policy.Statement{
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
	known engine.Known
}

func (*session) Apply(context.Context, plan.Change) error { return errors.ErrUnsupported }

func (s *session) Survey(ctx context.Context) (plan.Survey, error) {
	survey := plan.Survey{Partial: true, Again: map[string]time.Time{}}
	announced, interfaces, sweep := s.named()
	attached, unresolved := s.Inventory.attachments(ctx, s.Site, interfaces)
	named, unread := s.verifyNamed(ctx, slices.Concat(slices.Collect(maps.Keys(announced)), slices.Collect(maps.Values(attached))))
	survey.Incomplete = cmp.Or(unresolved, unread)

	var swept []node.Result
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

	judged := map[string]node.Verdict{}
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

func (s *session) verifyNamed(ctx context.Context, ids []string) ([]node.Result, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	slices.Sort(ids)
	refs := make([]node.Ref, len(ids))
	for n, id := range ids {
		refs[n] = node.Ref{Provider: kops.AWS, Name: id}
	}
	return s.Verify(ctx, refs)
}

// closeUnseen speaks for what a whole sweep no longer finds: that is gone, or has dropped its claim.
func (s *session) closeUnseen(survey *plan.Survey, judged map[string]node.Verdict) {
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
			ref, err := node.ParseRef(name)
			if err != nil || ref.Provider != kops.AWS {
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
func (s *session) take(survey *plan.Survey, result node.Result, announced time.Time) {
	resource := finding.Resource{Type: ResourceType, Name: result.ID}
	open, isOpen := s.known.Open[resource.Part("")]
	switch gone := result.Has(node.CodeGone); {
	case result.Verdict == node.Rejected && !result.Has(node.CodeNoClaim):
		survey.Findings = append(survey.Findings, result.Finding(ResourceType))
	case result.Err != nil:
		survey.Incomplete = cmp.Or(survey.Incomplete, result.Err)
		return
	case gone && !isOpen && !result.Terminated: // A new instance may not be listed yet.
		s.lookAgain(survey, result.ID, announced)
	case result.Has(node.CodeInactive) && (result.Idle || isOpen): // Its finding closes once it is gone. A deletion can be made to hang.
		return
	case stillDiffers(open, result):
		return
	case result.Verdict == node.Unknown && !gone:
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
func stillDiffers(open finding.Finding, result node.Result) bool {
	return open.Before[codeWrongKey] != "" && result.HasNote(node.CodeOutdated) ||
		open.Before[codeOtherRolesGroup] != "" && result.Privileged
}

// lookAgain waits as long again as the instance is old, and looks last just after its youth: about six receives.
func (s *session) lookAgain(survey *plan.Survey, id string, born time.Time) bool {
	const soonest = 15 * time.Second
	age := max(s.Now.Sub(born), 0)
	if age < node.Youth {
		survey.Again[id] = s.Now.Add(min(max(age, soonest), node.Youth-age))
	}
	return age < node.Youth
}

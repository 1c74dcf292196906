package template

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	asgtypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/fleetward/fleetward/shared/kops"
)

// live is what the cloud holds for one instance group.
type live struct {
	// group is nil where there is none.
	group *scalingGroup
	// next is the version of the group's own template that it launches, or would if it used that template.
	// It is nil where there is no such version. Choice is how the group names it.
	next   *version
	choice string
	// inParameter is the image that the user's SSM parameter names, where that was read. A refusal is a note instead.
	inParameter, parameterRefusal string
	// unread holds the settings that cannot be judged, since a read has failed.
	unread failures

	// The rest is read only where something differs, or an event tells of another version.

	// history holds the template's last versions, the newest first.
	history        []version
	tags           kops.Tags
	defaultVersion int64
	members        []member
	// unlisted says why the members could not be listed, if so.
	unlisted string
}

// failures holds why each of some settings cannot be judged.
type failures map[*setting]error

// member is one of a group's instances.
type member struct {
	id, subnet string
	launched   time.Time
	// templateID and version come from tags that only EC2 can set. They are empty where no template was used.
	templateID, version string
}

// scalingGroup is an Auto Scaling group.
type scalingGroup struct{ asgtypes.AutoScalingGroup }

func (g *scalingGroup) subnets() value { return splitSubnets(aws.ToString(g.VPCZoneIdentifier)) }

func splitSubnets(list string) value {
	return setOf(strings.Split(strings.ReplaceAll(list, " ", ""), ",")...)
}

// mixed returns the template and the overrides of a mixed instances policy, or nil.
func (g *scalingGroup) mixed() *asgtypes.LaunchTemplate {
	if g.MixedInstancesPolicy == nil {
		return nil
	}
	return g.MixedInstancesPolicy.LaunchTemplate
}

func (g *scalingGroup) template() asgtypes.LaunchTemplateSpecification {
	named := g.LaunchTemplate
	if g.mixed() != nil {
		named = g.mixed().LaunchTemplateSpecification
	}
	return *cmp.Or(named, &asgtypes.LaunchTemplateSpecification{})
}

func choiceOf(template asgtypes.LaunchTemplateSpecification) string {
	return cmp.Or(aws.ToString(template.Version), byDefault)
}

// uses goes by the id, since another template can take the name of one that was deleted.
func (g *scalingGroup) uses(templateID string) bool {
	return aws.ToString(g.template().LaunchTemplateId) == templateID
}

// source is something that a group launches from. A call may name it by either word.
type source struct{ id, name string }

func (s source) String() string { return strings.Join(setOf(s.id, s.name), " ") }

func templateSource(template asgtypes.LaunchTemplateSpecification) source {
	return source{aws.ToString(template.LaunchTemplateId), aws.ToString(template.LaunchTemplateName)}
}

func configurationSource(name string) source { return source{name: "launch configuration " + name} }

// otherSources returns all that the group launches from, beside one version of its own template.
func (g *scalingGroup) otherSources(templateID string) (others []source) {
	switch name := aws.ToString(g.LaunchConfigurationName); {
	case name != "":
		others = append(others, configurationSource(name))
	case !g.uses(templateID):
		others = append(others, templateSource(g.template()))
	}
	if g.mixed() == nil {
		return others
	}
	for _, override := range g.mixed().Overrides {
		own := override.LaunchTemplateSpecification
		if own != nil && (aws.ToString(own.LaunchTemplateId) != templateID || choiceOf(*own) != choiceOf(g.template())) {
			others = append(others, templateSource(*own))
		}
		if override.ImageId != nil {
			others = append(others, source{id: *override.ImageId})
		}
	}
	return others
}

// pointedAt returns the call that makes the group launch a template's latest version and nothing else, as kOps does.
// A mixed policy keeps its machine types and its distribution.
func (g *scalingGroup) pointedAt(templateID string) *autoscaling.UpdateAutoScalingGroupInput {
	input := &autoscaling.UpdateAutoScalingGroupInput{AutoScalingGroupName: g.AutoScalingGroupName}
	own := &asgtypes.LaunchTemplateSpecification{LaunchTemplateId: &templateID, Version: new(latest)}
	if g.mixed() == nil {
		input.LaunchTemplate = own
		return input
	}
	overrides := slices.Clone(g.mixed().Overrides)
	for i := range overrides {
		overrides[i].LaunchTemplateSpecification, overrides[i].ImageId = nil, nil
	}
	input.MixedInstancesPolicy = &asgtypes.MixedInstancesPolicy{
		InstancesDistribution: g.MixedInstancesPolicy.InstancesDistribution,
		LaunchTemplate:        &asgtypes.LaunchTemplate{LaunchTemplateSpecification: own, Overrides: overrides},
	}
	return input
}

// find returns the newest version that fits.
func (l *live) find(fits func(version) bool) (version, bool) {
	i := slices.IndexFunc(l.history, fits)
	if i < 0 {
		return version{}, false
	}
	return l.history[i], true
}

// firstWith returns the version that brought a setting's value, which each later one up to v has kept.
func (l *live) firstWith(s *setting, v version) version {
	first := v
	for _, earlier := range l.history {
		if l.choice != latest || earlier.number >= v.number {
			continue
		}
		if !s.read(earlier).equal(s.read(v)) {
			break
		}
		first = earlier
	}
	return first
}

// isUnbrokenSince reports whether none of the versions after one has been deleted.
func (l *live) isUnbrokenSince(v version) bool {
	i := slices.IndexFunc(l.history, func(h version) bool { return h.number == v.number })
	return l.history[0].number-v.number == int64(i)
}

func (l *live) membersThat(fit func(member) bool) (ids []string) {
	for _, m := range l.members {
		if fit(m) {
			ids = append(ids, m.id)
		}
	}
	slices.Sort(ids)
	return ids
}

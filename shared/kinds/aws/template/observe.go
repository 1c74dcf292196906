package template

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"golang.org/x/sync/errgroup"

	"github.com/fleetward/fleetward/shared/cloud/aws/account"
	"github.com/fleetward/fleetward/shared/cloud/aws/awsapi"
	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/kops"
	"github.com/fleetward/fleetward/shared/safely"
)

const (
	// historyLength is the most versions that EC2 returns at once.
	historyLength = 200
	sideBySide    = 8
)

// Survey reads in three rounds: the groups and the VPC, each group's next version, and their images.
// A fourth reads the history of each template that needs it.
func (s *session) Survey(ctx context.Context) (plan.Survey, error) {
	c := s.site.Cluster
	draft := &plan.Draft{Cluster: c}
	named, whole := focus(c, s.known)
	draft.Partial = !whole
	var retired []string
	if whole {
		retired = setOf(slices.Collect(maps.Keys(s.known.Pins))...).beyond(named)
	} else if len(named) == 0 {
		return draft.Survey, nil
	}
	groups, vpc, err := s.readAccount(ctx, slices.Concat(named, retired))
	if err != nil {
		return plan.Survey{}, err
	}
	differs := make([]*differ, len(named))
	s.differs = map[string]*differ{}
	for i, name := range named {
		differs[i] = newDiffer(draft, s.known, name, vpc)
		differs[i].group, s.differs[name] = groups[name], differs[i]
	}
	forEach(differs, func(d *differ) error { return s.readNext(ctx, d.name, &d.live) })
	var next []*version
	for _, d := range differs {
		if d.err == nil && d.next != nil {
			next = append(next, d.next)
		}
	}
	imagesErr := s.readImages(ctx, next)
	forEach(differs, func(d *differ) error {
		s.readParameter(ctx, d)
		d.doWithoutImages(imagesErr)
		if !d.needsHistory() {
			return nil
		}
		s.listMembers(ctx, d.name, &d.live)
		if err := s.readHistory(ctx, &d.live); err != nil {
			return err
		}
		d.doWithoutImages(s.readEarlierImages(ctx, &d.live))
		return nil
	})
	diff(draft, differs)
	s.listLateLaunches(ctx)
	s.late.AddTo(&draft.Survey)
	for _, name := range retired {
		if groups[name] == nil { // While the group stands, taking its file away and putting it back must not clear the pin.
			storePin(draft, name, "")
		}
	}
	return draft.Survey, nil
}

// forEach reads for the groups side by side. A failure costs only that group.
func forEach(differs []*differ, read func(*differ) error) {
	var reads errgroup.Group
	reads.SetLimit(sideBySide)
	for _, d := range differs {
		if d.err == nil {
			reads.Go(func() error {
				d.err = safely.Do(func() error { return read(d) })
				return nil
			})
		}
	}
	_ = reads.Wait()
}

// readAccount fails only for want of the groups. The VPC's parts each cost one setting.
func (s *session) readAccount(ctx context.Context, names []string) (groups map[string]*scalingGroup, vpc network, _ error) {
	groups = map[string]*scalingGroup{}
	var reads errgroup.Group
	var subnetsErr, securityGroupsErr error
	reads.Go(safely.Func(func() error {
		found, err := s.site.GroupsNamed(ctx, names)
		for _, group := range found {
			groups[aws.ToString(group.AutoScalingGroupName)] = &scalingGroup{group}
		}
		return err
	}))
	reads.Go(safely.Func(func() error {
		vpc.subnets, subnetsErr = s.site.Subnets(ctx)
		return nil
	}))
	reads.Go(safely.Func(func() error {
		vpc.securityGroups, securityGroupsErr = s.readSecurityGroups(ctx)
		return nil
	}))
	err := reads.Wait()
	vpc.unread = failures{subnets: subnetsErr, securityGroups: securityGroupsErr}
	return groups, vpc, err
}

// readSecurityGroups finds the roles' groups by their names, which are unique in a VPC and cannot be changed.
func (s *session) readSecurityGroups(ctx context.Context) (map[string]string, error) {
	var wanted []string
	for _, role := range kops.Roles {
		wanted = append(wanted, s.site.Cluster.SecurityGroupName(role))
	}
	input := &ec2.DescribeSecurityGroupsInput{
		Filters: []types.Filter{account.Filter("vpc-id", s.site.VPC), account.Filter("group-name", setOf(wanted...)...)},
	}
	found, err := account.All(ctx, ec2.NewDescribeSecurityGroupsPaginator(s.site.EC2, input),
		func(page *ec2.DescribeSecurityGroupsOutput) []types.SecurityGroup { return page.SecurityGroups })
	if err != nil {
		return nil, fmt.Errorf("reading the security groups: %w", err)
	}
	ids := map[string]string{}
	for _, group := range found {
		ids[aws.ToString(group.GroupName)] = aws.ToString(group.GroupId)
	}
	return ids, nil
}

func (s *session) readNext(ctx context.Context, name string, l *live) (err error) {
	l.choice = latest
	if l.group != nil && cmp.Or(aws.ToString(l.group.template().LaunchTemplateName), name) == name {
		l.choice = choiceOf(l.group.template())
	}
	l.next, err = s.readVersion(ctx, name, l.choice)
	if err == nil && l.choice != latest && l.next != nil && !l.group.uses(l.next.templateID) {
		l.choice = latest
		l.next, err = s.readVersion(ctx, name, latest)
	}
	return err
}

// readVersion returns nil if the template or the version does not exist.
func (s *session) readVersion(ctx context.Context, name, choice string) (*version, error) {
	found, err := s.readVersions(ctx, &ec2.DescribeLaunchTemplateVersionsInput{LaunchTemplateName: &name, Versions: []string{choice}})
	switch {
	case awsapi.HasCode(err, "InvalidLaunchTemplateName.NotFoundException"), awsapi.HasCode(err, "InvalidLaunchTemplateId.VersionNotFound"):
		return nil, nil
	case err != nil:
		return nil, err
	case len(found) != 1:
		return nil, fmt.Errorf("reading the launch template: EC2 returned %d versions for %s", len(found), choice)
	default:
		return &found[0], nil
	}
}

func (s *session) readVersions(ctx context.Context, input *ec2.DescribeLaunchTemplateVersionsInput) ([]version, error) {
	found, err := account.All(ctx, ec2.NewDescribeLaunchTemplateVersionsPaginator(s.site.EC2, input),
		func(page *ec2.DescribeLaunchTemplateVersionsOutput) []types.LaunchTemplateVersion {
			return page.LaunchTemplateVersions
		})
	versions := make([]version, len(found))
	for i := 0; i < len(found) && err == nil; i++ {
		versions[i], err = versionOf(found[i])
	}
	if err != nil {
		return nil, fmt.Errorf("reading the launch template: %w", err)
	}
	return versions, nil
}

// readImages asks by filter, so that an image which is gone fails no call.
func (s *session) readImages(ctx context.Context, versions []*version) error {
	var ids []string
	for _, v := range versions {
		ids = append(ids, when(isResolved(value{v.imageID()}), v.imageID()))
	}
	images := map[string]image{}
	for some := range slices.Chunk(setOf(ids...), account.FilterValues) {
		input := &ec2.DescribeImagesInput{Filters: []types.Filter{account.Filter("image-id", some...)}, IncludeDeprecated: new(true)}
		found, err := account.All(ctx, ec2.NewDescribeImagesPaginator(s.site.EC2, input),
			func(page *ec2.DescribeImagesOutput) []types.Image { return page.Images })
		if err != nil {
			return fmt.Errorf("reading the images: %w", err)
		}
		for _, i := range found {
			images[aws.ToString(i.ImageId)] = image{
				owner: aws.ToString(i.OwnerId), name: aws.ToString(i.Name), rootDevice: aws.ToString(i.RootDeviceName),
				created: aws.ToString(i.CreationDate),
			}
		}
	}
	for _, v := range versions {
		v.image = images[v.imageID()]
	}
	return nil
}

func (s *session) readTemplate(ctx context.Context, id string) (types.LaunchTemplate, error) {
	reply, err := s.site.EC2.DescribeLaunchTemplates(ctx, &ec2.DescribeLaunchTemplatesInput{LaunchTemplateIds: []string{id}})
	if err == nil && len(reply.LaunchTemplates) != 1 {
		err = fmt.Errorf("EC2 returned %d for one id", len(reply.LaunchTemplates))
	}
	if err != nil {
		return types.LaunchTemplate{}, fmt.Errorf("reading the launch template: %w", err)
	}
	return reply.LaunchTemplates[0], nil
}

func (s *session) readHistory(ctx context.Context, l *live) error {
	template, err := s.readTemplate(ctx, l.next.templateID)
	if err != nil {
		return err
	}
	l.tags, l.defaultVersion = account.Tags(template.Tags), aws.ToInt64(template.DefaultVersionNumber)
	oldest := max(1, aws.ToInt64(template.LatestVersionNumber)-historyLength+1)
	l.history, err = s.readVersions(ctx, &ec2.DescribeLaunchTemplateVersionsInput{
		LaunchTemplateId: &l.next.templateID, MinVersion: new(strconv.FormatInt(oldest, 10)), MaxResults: new(int32(historyLength)),
	})
	if err != nil {
		return err
	}
	if _, listed := l.find(func(v version) bool { return v.number == l.next.number }); !listed {
		l.history = append(l.history, *l.next)
	}
	slices.SortFunc(l.history, func(a, b version) int { return cmp.Compare(b.number, a.number) })
	for i, v := range l.history {
		if v.imageID() == l.next.imageID() {
			l.history[i].image = l.next.image
		}
	}
	if l.choice == latest { // The later read may know of a later version.
		l.next = &l.history[0]
	}
	return nil
}

func (s *session) readEarlierImages(ctx context.Context, l *live) error {
	var lacking []*version
	for i, v := range l.history {
		if v.image == (image{}) {
			lacking = append(lacking, &l.history[i])
		}
	}
	return s.readImages(ctx, lacking)
}

// listMembers cannot fail: the repair does not rest on this list, and each launch until then gets the drift.
func (s *session) listMembers(ctx context.Context, group string, l *live) {
	const patience = 10 * time.Second // A slow listing must leave time under the lease for the repair.
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	input := &ec2.DescribeInstancesInput{MaxResults: new(int32(1000)), Filters: []types.Filter{
		account.Filter("tag:aws:autoscaling:groupName", group),
		account.Filter("instance-state-name", "pending", "running", "stopping", "stopped"),
	}}
	var err error
	l.members, err = account.All(ctx, ec2.NewDescribeInstancesPaginator(s.site.EC2, input), membersIn)
	if err != nil {
		l.unlisted = awsapi.Explain(err)
	}
}

func membersIn(page *ec2.DescribeInstancesOutput) (members []member) {
	for _, reservation := range page.Reservations {
		for _, instance := range reservation.Instances {
			tags := account.Tags(instance.Tags)
			members = append(members, member{
				id: aws.ToString(instance.InstanceId), subnet: aws.ToString(instance.SubnetId), launched: account.MadeAt(&instance),
				templateID: tags["aws:ec2launchtemplate:id"], version: tags["aws:ec2launchtemplate:version"],
			})
		}
	}
	return members
}

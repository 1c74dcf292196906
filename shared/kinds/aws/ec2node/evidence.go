package ec2node

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	asgtypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/fleetward/fleetward/shared/cloud/aws/account"
	"github.com/fleetward/fleetward/shared/cloud/aws/awsapi"
	"github.com/fleetward/fleetward/shared/kops"
)

// evidence is what the cloud says about the instances that claim a cluster.
type evidence struct {
	cluster cluster
	// isSweep says that the instances are those of the batch's one listing of the region.
	isSweep   bool
	vpc       string
	vpcRanges []netip.Prefix
	subnets   answer[[]account.Subnet]
	// roles holds the role in each profile that is not known by its name.
	roles lookup[string]
	// groups holds the Auto Scaling groups that carry the cluster's tags, by name.
	groups answer[map[string]scalingGroup]
	// neighbours holds the tags of other clusters' groups, by name.
	neighbours map[string]kops.Tags
	// members holds each instance's place in a group of any cluster, by id.
	members lookup[member]
	// activities holds those of each group that an instance was detached from, or attached to.
	activities lookup[activities]
	// origins holds what is known of each instance's launch. With originsUnread, the ledger may know more.
	origins       map[string]origin
	originsUnread error
	// elders holds the settings that the launchers' nodes were first seen with, where a verdict may turn on those.
	elders       []settings
	eldersUnread error
	// untraced says why CloudTrail did not tell of an instance's launch.
	untraced map[string]string
	// nodeClaims is as Verifier.NodeClaims.
	nodeClaims map[string]bool
	// templates holds the versions that instances which differ from the spec came from.
	templates lookup[template]
}

type scalingGroup struct {
	templates []templateRef // its own first, then those of a mixed-instances policy
	deleting  bool
}

// member is empty for an instance that is in no group.
type member struct {
	group, lifecycle string
	template         templateRef
}

type templateRef struct{ id, version string }

func (t templateRef) String() string { return t.id + " " + t.version }

type template struct {
	exists             bool
	name, profile, key string
	image              string
	tags               kops.Tags // those that it gives an instance
	groups             []string  // the ids of its security groups
	created            time.Time
	public             bool // it asks for a public address
	// metadata has the weakest value for an option that it leaves to the account and the image.
	metadata metadata
}

func newTemplateRef(spec *asgtypes.LaunchTemplateSpecification) templateRef {
	if spec == nil {
		return templateRef{}
	}
	return templateRef{
		id:      cmp.Or(aws.ToString(spec.LaunchTemplateId), aws.ToString(spec.LaunchTemplateName)),
		version: cmp.Or(aws.ToString(spec.Version), "$Default"),
	}
}

// gather reads what judging the instances takes, and no more: a healthy member costs no call of its own.
func (v *Verifier) gather(ctx context.Context, e *evidence, instances []*instance) {
	e.readOtherMembers(ctx, autoscaling.NewFromConfig(v.Site.AWS), instances)
	var reads sync.WaitGroup
	reads.Go(func() { v.readActivities(ctx, e, instances) })
	e.cluster.readMore(ctx, e, instances)
	v.readElders(ctx, e, instances)
	reads.Wait()
	e.settleAttachments(instances)
}

// templatesToRead returns the templates that may explain where an instance differs from the spec.
func (e *evidence) templatesToRead(c *kops.Cluster, i *instance) []string {
	group, hasTemplate := e.instanceGroupOf(c, i)
	if !hasTemplate && usesKopsTemplate(c, i) {
		group, hasTemplate = e.launchedFor(c, i)
	}
	switch {
	case hasTemplate && len(foreignGroups(c, group, i)) > 0:
		return []string{e.templateOf(i).String(), e.currentTemplateOf(i).String()}
	case hasTemplate && !asInSpec(c, group, i):
		return []string{e.templateOf(i).String()}
	default:
		return nil
	}
}

// addGroup takes in one of the cluster's own Auto Scaling groups, with its members.
func (e *evidence) addGroup(found asgtypes.AutoScalingGroup) { e.addListed(newListedGroup(&found)) }

func (e *evidence) addListed(listed *listedGroup) {
	e.groups.Value[listed.name] = listed.scalingGroup
	for _, m := range listed.members {
		e.members[m.id] = answer[member]{Value: m.member}
	}
}

// readOtherMembers finds the members of warm pools, which groups do not list, and those of other groups.
func (e *evidence) readOtherMembers(ctx context.Context, client *autoscaling.Client, instances []*instance) {
	const idsPerCall = 50
	var ids []string
	for _, i := range instances {
		if _, listed := e.members[i.id]; !listed && !e.isOutsideGroups(i) {
			ids = append(ids, i.id)
		}
	}
	for some := range slices.Chunk(ids, idsPerCall) {
		input := &autoscaling.DescribeAutoScalingInstancesInput{InstanceIds: some}
		found, err := account.All(ctx, autoscaling.NewDescribeAutoScalingInstancesPaginator(client, input),
			func(page *autoscaling.DescribeAutoScalingInstancesOutput) []asgtypes.AutoScalingInstanceDetails {
				return page.AutoScalingInstances
			})
		for _, id := range some {
			if err != nil {
				e.members[id] = answer[member]{Err: fmt.Errorf("reading Auto Scaling membership: %w", err)}
			}
		}
		for _, listed := range found {
			group, lifecycle := aws.ToString(listed.AutoScalingGroupName), aws.ToString(listed.LifecycleState)
			e.members[aws.ToString(listed.InstanceId)] = answer[member]{Value: member{group, lifecycle, newTemplateRef(listed.LaunchTemplate)}}
		}
	}
}

// isOutsideGroups saves a read for an instance that Auto Scaling neither launched nor has tagged, as it does all that it takes in.
func (e *evidence) isOutsideGroups(i *instance) bool {
	o := e.origins[i.id]
	return o.Launch != nil && o.Launch.By.Service != autoScalingService && o.Attach == nil && i.tags[scalingGroupTag] == "" &&
		e.groups.Err == nil
}

// formerGroup returns the group that an instance outside any group says that it was detached from.
func (e *evidence) formerGroup(i *instance) (name string, isOurs bool) {
	name = i.tags[detachedTag]
	_, isOurs = e.groups.Value[name]
	return name, isOurs && e.members[i.id].Value.group == ""
}

// groupOf returns the Auto Scaling group that an instance is in, or says that it was in.
func (e *evidence) groupOf(i *instance) string {
	return cmp.Or(e.members[i.id].Value.group, i.tags[detachedTag])
}

// instanceGroupOf leaves out Karpenter's instance groups: their Auto Scaling group's name is free for anyone to take.
func (e *evidence) instanceGroupOf(c *kops.Cluster, i *instance) (kops.InstanceGroup, bool) {
	for group := range c.GroupsScaledBy(e.groupOf(i)) {
		if !group.Karpenter {
			return *group, true
		}
	}
	return kops.InstanceGroup{}, false
}

// templateOf returns the version that an instance came from, else its group's current one.
func (e *evidence) templateOf(i *instance) templateRef {
	group, listed := e.groups.Value[e.groupOf(i)], e.members[i.id].Value.template
	tagged := templateRef{i.tags[templateIDTag], i.tags[templateVersionTag]}
	switch {
	case e.groupOf(i) == "":
		return tagged
	case tagged.id != "" && slices.ContainsFunc(append(group.templates, listed), func(t templateRef) bool { return t.id == tagged.id }):
		return tagged
	case listed.id != "" || len(group.templates) == 0:
		return listed
	default:
		return group.templates[0]
	}
}

// currentTemplateOf returns the version that a replacement for the instance would come from.
func (e *evidence) currentTemplateOf(i *instance) templateRef {
	if templates := e.groups.Value[e.groupOf(i)].templates; len(templates) > 0 {
		return templates[0]
	}
	return templateRef{e.templateOf(i).id, "$Latest"}
}

// numberedVersions never change, so a warm function keeps them.
var numberedVersions sync.Map

func readTemplate(ctx context.Context, client *ec2.Client, ref string) (template, error) {
	id, version, _ := strings.Cut(ref, " ")
	if kept, ok := numberedVersions.Load(ref); ok {
		return kept.(template), nil
	}
	input := &ec2.DescribeLaunchTemplateVersionsInput{LaunchTemplateId: &id, Versions: []string{version}}
	if id == "" {
		return template{}, nil
	} else if !strings.HasPrefix(id, "lt-") {
		input.LaunchTemplateId, input.LaunchTemplateName = nil, &id
	}
	reply, err := client.DescribeLaunchTemplateVersions(ctx, input)
	switch {
	case awsapi.HasCode(err, "InvalidLaunchTemplateId.NotFound", "InvalidLaunchTemplateId.VersionNotFound",
		"InvalidLaunchTemplateName.NotFoundException"):
		return template{}, nil
	case err != nil:
		return template{}, fmt.Errorf("reading the launch template %s: %w", id, err)
	case len(reply.LaunchTemplateVersions) == 0 || reply.LaunchTemplateVersions[0].LaunchTemplateData == nil:
		return template{}, nil
	}
	data := reply.LaunchTemplateVersions[0].LaunchTemplateData
	found := template{
		exists: true, name: aws.ToString(reply.LaunchTemplateVersions[0].LaunchTemplateName),
		key: aws.ToString(data.KeyName), image: aws.ToString(data.ImageId), groups: data.SecurityGroupIds,
		created: aws.ToTime(reply.LaunchTemplateVersions[0].CreateTime), metadata: anyMetadata,
	}
	for _, tagged := range data.TagSpecifications {
		if tagged.ResourceType == types.ResourceTypeInstance {
			found.tags = account.Tags(tagged.Tags)
		}
	}
	if options := data.MetadataOptions; options != nil {
		found.metadata.tokensOptional = options.HttpTokens != types.LaunchTemplateHttpTokensStateRequired
		found.metadata.hopLimit = cmp.Or(aws.ToInt32(options.HttpPutResponseHopLimit), anyMetadata.hopLimit)
	}
	for _, nic := range data.NetworkInterfaces {
		found.groups = append(found.groups, nic.Groups...)
		found.public = found.public || aws.ToBool(nic.AssociatePublicIpAddress)
	}
	if profile := data.IamInstanceProfile; profile != nil && (profile.Name != nil || profile.Arn != nil) {
		found.profile = path.Base(cmp.Or(aws.ToString(profile.Name), aws.ToString(profile.Arn)))
	}
	if _, err := strconv.Atoi(version); err == nil && input.LaunchTemplateId != nil {
		numberedVersions.Store(ref, found)
	}
	return found, nil
}

package iam

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsiam "github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"
	"golang.org/x/sync/errgroup"

	"github.com/fleetward/fleetward/shared/account"
	"github.com/fleetward/fleetward/shared/awsapi"
	"github.com/fleetward/fleetward/shared/cluster"
	"github.com/fleetward/fleetward/shared/dnszone"
	"github.com/fleetward/fleetward/shared/policy"
)

// live is what IAM holds. What does not exist is absent from its map.
type live struct {
	roles    map[cluster.Role]*role
	profiles map[string]*profile
	// managed holds the policies that a change would attach or detach, or use as a boundary.
	managed map[cluster.PolicyARN]policy.Document
	zoneID  string // read only where fleetward writes the control plane's policy
}

type role struct {
	trust    policy.Document
	boundary cluster.PolicyARN
	inline   map[string]policy.Document
	attached []cluster.PolicyARN
	tags     cluster.Tags
}

type profile struct {
	roles []string
	tags  cluster.Tags
}

// reader fills in a live from many calls at once.
type reader struct {
	*session
	*errgroup.Group
	mu   sync.Mutex
	live live
}

func (r *reader) locked(fill func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	fill()
}

func (s *session) observe(ctx context.Context) (*live, error) {
	c := s.site.Cluster
	r := &reader{session: s, live: live{
		roles: map[cluster.Role]*role{}, profiles: map[string]*profile{}, managed: map[cluster.PolicyARN]policy.Document{},
	}}
	r.Group, ctx = errgroup.WithContext(ctx)
	for _, kind := range c.ManagedRoles() {
		r.Go(func() error { return r.readRole(ctx, kind) })
	}
	for _, name := range profileNames(c) {
		r.Go(func() error { return r.readProfile(ctx, name) })
	}
	if c.Kops == nil && usesDNS(c) && slices.Contains(c.ManagedRoles(), cluster.ControlPlane) {
		r.Go(func() error {
			zone, err := dnszone.Find(ctx, dnszone.NewClient(s.site.AWS), c)
			if r.live.zoneID = zone.ID; errors.Is(err, dnszone.ErrNone) {
				return nil
			}
			return err
		})
	}
	return &r.live, r.Wait()
}

func profileNames(c *cluster.Cluster) []string {
	var names []string
	for _, group := range c.Groups {
		names = append(names, c.ProfileName(group))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func isAbsent(err error) bool { return awsapi.HasCode(err, "NoSuchEntity") }

func tagsOf(tags []types.Tag) cluster.Tags {
	return account.TagMap(tags, func(tag types.Tag) (key, value *string) { return tag.Key, tag.Value })
}

// parseDocument reads a policy as IAM returns it, percent-encoded.
func parseDocument(encoded *string) (policy.Document, error) {
	text, err := url.PathUnescape(aws.ToString(encoded))
	if err != nil {
		return policy.Document{}, err
	}
	return policy.Parse(text)
}

func (r *reader) readRole(ctx context.Context, kind cluster.Role) error {
	c := r.site.Cluster
	name, found := c.RoleName(kind), &role{inline: map[string]policy.Document{}}
	var roleErr, inlineErr, attachedErr error
	var reads sync.WaitGroup
	reads.Go(func() { roleErr = r.readTrust(ctx, name, found) })
	reads.Go(func() { inlineErr = r.readInline(ctx, name, found) })
	reads.Go(func() { attachedErr = r.readAttached(ctx, name, found) })
	reads.Wait()
	if !isAbsent(roleErr) {
		if err := cmp.Or(roleErr, inlineErr, attachedErr); err != nil {
			return fmt.Errorf("reading the role %s: %w", name, err)
		}
		r.locked(func() { r.live.roles[kind] = found })
	}
	wanted, present := c.IAM.External[kind], found.attached
	var differing []cluster.PolicyARN
	for _, arn := range slices.Concat(wanted, present) {
		if !slices.Contains(wanted, arn) || !slices.Contains(present, arn) {
			differing = append(differing, arn)
		}
	}
	if found.boundary != c.IAM.Boundary {
		differing = append(differing, found.boundary, c.IAM.Boundary)
	}
	for _, arn := range differing {
		if arn != "" {
			r.Go(func() error { return r.readManaged(ctx, arn) })
		}
	}
	return nil
}

func (r *reader) readTrust(ctx context.Context, name string, found *role) error {
	reply, err := r.client.GetRole(ctx, &awsiam.GetRoleInput{RoleName: &name})
	if err != nil {
		return err
	}
	if boundary := reply.Role.PermissionsBoundary; boundary != nil {
		found.boundary = cluster.PolicyARN(aws.ToString(boundary.PermissionsBoundaryArn))
	}
	found.tags = tagsOf(reply.Role.Tags)
	found.trust, err = parseDocument(reply.Role.AssumeRolePolicyDocument)
	return err
}

func (r *reader) readInline(ctx context.Context, name string, found *role) error {
	names, err := account.All(ctx, awsiam.NewListRolePoliciesPaginator(r.client, &awsiam.ListRolePoliciesInput{RoleName: &name}),
		func(page *awsiam.ListRolePoliciesOutput) []string { return page.PolicyNames })
	if err != nil {
		return err
	}
	var reads errgroup.Group
	reads.SetLimit(4)
	for _, policyName := range names {
		reads.Go(func() error {
			reply, err := r.client.GetRolePolicy(ctx, &awsiam.GetRolePolicyInput{RoleName: &name, PolicyName: &policyName})
			if isAbsent(err) {
				return nil // The listing was behind.
			} else if err != nil {
				return err
			}
			document, err := parseDocument(reply.PolicyDocument)
			if err != nil {
				return fmt.Errorf("policy %s: %w", policyName, err)
			}
			r.locked(func() { found.inline[policyName] = document })
			return nil
		})
	}
	return reads.Wait()
}

func (r *reader) readAttached(ctx context.Context, name string, found *role) error {
	attached, err := account.All(ctx, awsiam.NewListAttachedRolePoliciesPaginator(r.client, &awsiam.ListAttachedRolePoliciesInput{RoleName: &name}),
		func(page *awsiam.ListAttachedRolePoliciesOutput) []types.AttachedPolicy { return page.AttachedPolicies })
	for _, attachment := range attached {
		found.attached = append(found.attached, cluster.PolicyARN(aws.ToString(attachment.PolicyArn)))
	}
	slices.Sort(found.attached)
	return err
}

func (r *reader) readManaged(ctx context.Context, arn cluster.PolicyARN) error {
	reply, err := r.client.GetPolicy(ctx, &awsiam.GetPolicyInput{PolicyArn: new(string(arn))})
	if isAbsent(err) {
		return nil
	} else if err != nil {
		return fmt.Errorf("reading the policy %s: %w", arn, err)
	}
	var document policy.Document
	version, err := r.client.GetPolicyVersion(ctx, &awsiam.GetPolicyVersionInput{PolicyArn: new(string(arn)), VersionId: reply.Policy.DefaultVersionId})
	if err == nil {
		document, err = parseDocument(version.PolicyVersion.Document)
	}
	if err != nil {
		return fmt.Errorf("reading the policy %s: %w", arn, err)
	}
	r.locked(func() { r.live.managed[arn] = document })
	return nil
}

func (r *reader) readProfile(ctx context.Context, name string) error {
	reply, err := r.client.GetInstanceProfile(ctx, &awsiam.GetInstanceProfileInput{InstanceProfileName: &name})
	if isAbsent(err) {
		return nil
	} else if err != nil {
		return fmt.Errorf("reading the instance profile %s: %w", name, err)
	}
	found := &profile{tags: tagsOf(reply.InstanceProfile.Tags)}
	for _, held := range reply.InstanceProfile.Roles {
		found.roles = append(found.roles, aws.ToString(held.RoleName))
	}
	r.locked(func() { r.live.profiles[name] = found })
	return nil
}

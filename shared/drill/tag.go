package drill

import (
	"context"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"

	"github.com/fleetward/fleetward/shared/cloud/aws/account"
	"github.com/fleetward/fleetward/shared/cloud/aws/awsapi"
	"github.com/fleetward/fleetward/shared/cloud/aws/trigger"
	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/deploy/deployment"
	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/kops"
	"github.com/fleetward/fleetward/shared/ledger"
	"github.com/fleetward/fleetward/shared/text/printable"
)

// roleTag tags one of the cluster's roles. IAM's events appear in one region only, and have a way of their own to the stack.
type roleTag struct {
	cluster *kops.Cluster
	client  *iam.Client
	// untagged is set once IAM has taken a removal, which shows that the person may clean up.
	untagged bool
}

// newRoleTag retries what the SDK does not: IAM may refuse a write that closely follows another to the same role, as the drill's do.
func newRoleTag(site *account.Site) *roleTag {
	patient := func(o *iam.Options) { o.Retryer = retry.AddWithErrorCodes(o.Retryer, "ConcurrentModification") }
	return &roleTag{cluster: site.Cluster, client: iam.NewFromConfig(site.AWS, patient)}
}

func (r *roleTag) call() deployment.Call {
	return deployment.Call{Name: "TagRole", GlobalRegion: trigger.GlobalRegion(r.cluster.Region)}
}

func (*roleTag) describe(probe plan.Probe) string {
	return fmt.Sprintf("the tag %s on the role %s", probe.TagKey(), probe.Subject.Name)
}

func (r *roleTag) choose(ctx context.Context, probe *plan.Probe, _ *ledger.Page) error {
	roles := r.cluster.ManagedRoles()
	switch {
	case r.call().GlobalRegion == "":
		return nothingToTryError("in this partition, fleetward finds changes to IAM only by its sweeps")
	case len(roles) == 0:
		return nothingToTryError("every instance group has a profile of your own, so kOps made no role to tag")
	}
	name := r.cluster.RoleName(roles[max(slices.Index(roles, kops.Node), 0)])
	reply, err := r.client.GetRole(ctx, &iam.GetRoleInput{RoleName: &name})
	if err != nil {
		return fmt.Errorf("reading the role %s: %w", name, err)
	}
	tags := account.TagMap(reply.Role.Tags, func(tag types.Tag) (key, value *string) { return tag.Key, tag.Value })
	if !r.cluster.Owns(tags) {
		return fmt.Errorf("the role %s lacks the cluster's tags, so it may not be the cluster's: see `fleetward plan`", name)
	}
	probe.Subject = finding.Resource{Type: string(config.Role), Name: name}.Part("tag " + probe.TagKey())
	return nil
}

func (r *roleTag) untag(ctx context.Context, probe plan.Probe) error {
	_, err := r.client.UntagRole(ctx, &iam.UntagRoleInput{RoleName: &probe.Subject.Name, TagKeys: []string{probe.TagKey()}})
	if awsapi.HasCode(err, "NoSuchEntity") {
		return nil
	}
	return err
}

// place first removes the tag that is not there yet. IAM has no dry run, and nobody should add a tag that they may not remove.
func (r *roleTag) place(ctx context.Context, probe *plan.Probe) error {
	if err := r.untag(ctx, *probe); err != nil {
		return err
	}
	r.untagged = true
	tag := types.Tag{Key: new(probe.TagKey()), Value: new("safe to remove")}
	_, err := r.client.TagRole(ctx, &iam.TagRoleInput{RoleName: &probe.Subject.Name, Tags: []types.Tag{tag}})
	return err
}

func (r *roleTag) remove(ctx context.Context, probe plan.Probe) error {
	if !r.untagged { // Then the tag was never sent.
		return nil
	}
	_, err := r.removeAbandoned(ctx, probe)
	return err
}

// removeAbandoned cannot tell whether the tag was there, since IAM answers the same either way.
func (r *roleTag) removeAbandoned(ctx context.Context, probe plan.Probe) (bool, error) {
	if err := r.untag(ctx, probe); err != nil {
		return false, fmt.Errorf("%w; the tag may still be there, and this removes it: %s", err,
			printable.Command("aws", "iam", "untag-role", "--role-name", probe.Subject.Name, "--tag-keys", probe.TagKey()))
	}
	return false, nil
}

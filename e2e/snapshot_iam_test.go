package e2e

import (
	"encoding/json"
	"fmt"
	"net/url"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	iamtypes "github.com/aws/aws-sdk-go-v2/service/iam/types"

	. "github.com/fleetward/fleetward/scripts/localcloud/cloudtest"
	"github.com/fleetward/fleetward/shared/cloud/aws/account"
)

func (b *bench) snapshotIAM(s snapshot) {
	ctx, client := b.t.Context(), b.quiet.IAM
	document := func(encoded *string) string {
		var value any
		Check(b.t, json.Unmarshal([]byte(Must(url.PathUnescape(*encoded))(b.t)), &value))
		return fmt.Sprint(value)
	}
	tags := func(tags []iamtypes.Tag) any {
		return account.TagMap(tags, func(tag iamtypes.Tag) (_, _ *string) { return tag.Key, tag.Value })
	}
	for _, listed := range Must(client.ListRoles(ctx, nil))(b.t).Roles {
		name := listed.RoleName
		role := Must(client.GetRole(ctx, &iam.GetRoleInput{RoleName: name}))(b.t).Role
		s["role "+*name] = fmt.Sprint(document(role.AssumeRolePolicyDocument), tags(role.Tags))
		if role.PermissionsBoundary != nil {
			s["boundary of "+*name] = aws.ToString(role.PermissionsBoundary.PermissionsBoundaryArn)
		}
		for _, policy := range Must(client.ListRolePolicies(ctx, &iam.ListRolePoliciesInput{RoleName: name}))(b.t).PolicyNames {
			s[policy+" in "+*name] = document(Must(client.GetRolePolicy(ctx, &iam.GetRolePolicyInput{RoleName: name, PolicyName: &policy}))(b.t).PolicyDocument)
		}
		for _, policy := range Must(client.ListAttachedRolePolicies(ctx, &iam.ListAttachedRolePoliciesInput{RoleName: name}))(b.t).AttachedPolicies {
			s[*policy.PolicyArn+" on "+*name] = "attached"
		}
	}
	for _, listed := range Must(client.ListOpenIDConnectProviders(ctx, nil))(b.t).OpenIDConnectProviderList {
		found := Must(client.GetOpenIDConnectProvider(ctx, &iam.GetOpenIDConnectProviderInput{OpenIDConnectProviderArn: listed.Arn}))(b.t)
		slices.Sort(found.ClientIDList)
		s["provider "+*found.Url] = fmt.Sprint(found.ClientIDList, found.ThumbprintList, tags(found.Tags))
	}
	for _, listed := range Must(client.ListInstanceProfiles(ctx, nil))(b.t).InstanceProfiles {
		profile := Must(client.GetInstanceProfile(ctx, &iam.GetInstanceProfileInput{InstanceProfileName: listed.InstanceProfileName}))(b.t).InstanceProfile
		s["profile "+*profile.InstanceProfileName] = fmt.Sprint(tags(profile.Tags))
		for _, role := range profile.Roles {
			s["profile "+*profile.InstanceProfileName] += *role.RoleName
		}
	}
}

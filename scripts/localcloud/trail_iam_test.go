package localcloud_test

import (
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/iam"
	iamtypes "github.com/aws/aws-sdk-go-v2/service/iam/types"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	s3types "github.com/aws/aws-sdk-go-v2/service/s3/types"

	. "github.com/fleetward/fleetward/scripts/localcloud/cloudtest"
	"github.com/fleetward/fleetward/scripts/localcloud/fixture"
)

func (c caller) callIAM() {
	ctx, name := c.t.Context(), new("probe")
	const statement = `{"Version": "2012-10-17", "Statement": [{"Effect": "Allow", %s}]}`
	trust := new(fmt.Sprintf(statement, `"Action": "sts:AssumeRole", "Principal": {"Service": "ec2.amazonaws.com"}`))
	document := new(fmt.Sprintf(statement, `"Action": "s3:GetObject", "Resource": "*"`))
	tags, keys := []iamtypes.Tag{{Key: name, Value: name}}, []string{*name}
	policy := Must(c.IAM.CreatePolicy(ctx, &iam.CreatePolicyInput{PolicyName: name, PolicyDocument: document}))(c.t).Policy.Arn
	_, _ = c.IAM.CreatePolicyVersion(ctx, &iam.CreatePolicyVersionInput{PolicyArn: policy, PolicyDocument: document, SetAsDefault: true})
	_, _ = c.IAM.SetDefaultPolicyVersion(ctx, &iam.SetDefaultPolicyVersionInput{PolicyArn: policy, VersionId: new("v1")})
	_, _ = c.IAM.CreateRole(ctx, &iam.CreateRoleInput{RoleName: name, AssumeRolePolicyDocument: trust})
	_, _ = c.IAM.UpdateRole(ctx, &iam.UpdateRoleInput{RoleName: name, MaxSessionDuration: new(int32(43200))})
	_, _ = c.IAM.UpdateAssumeRolePolicy(ctx, &iam.UpdateAssumeRolePolicyInput{RoleName: name, PolicyDocument: trust})
	_, _ = c.IAM.TagRole(ctx, &iam.TagRoleInput{RoleName: name, Tags: tags})
	_, _ = c.IAM.UntagRole(ctx, &iam.UntagRoleInput{RoleName: name, TagKeys: keys})
	_, _ = c.IAM.PutRolePolicy(ctx, &iam.PutRolePolicyInput{RoleName: name, PolicyName: name, PolicyDocument: document})
	_, _ = c.IAM.DeleteRolePolicy(ctx, &iam.DeleteRolePolicyInput{RoleName: name, PolicyName: name})
	_, _ = c.IAM.AttachRolePolicy(ctx, &iam.AttachRolePolicyInput{RoleName: name, PolicyArn: policy})
	_, _ = c.IAM.DetachRolePolicy(ctx, &iam.DetachRolePolicyInput{RoleName: name, PolicyArn: policy})
	_, _ = c.IAM.PutRolePermissionsBoundary(ctx, &iam.PutRolePermissionsBoundaryInput{RoleName: name, PermissionsBoundary: policy})
	_, _ = c.IAM.DeleteRolePermissionsBoundary(ctx, &iam.DeleteRolePermissionsBoundaryInput{RoleName: name})
	_, _ = c.IAM.CreateInstanceProfile(ctx, &iam.CreateInstanceProfileInput{InstanceProfileName: name})
	_, _ = c.IAM.TagInstanceProfile(ctx, &iam.TagInstanceProfileInput{InstanceProfileName: name, Tags: tags})
	_, _ = c.IAM.UntagInstanceProfile(ctx, &iam.UntagInstanceProfileInput{InstanceProfileName: name, TagKeys: keys})
	_, _ = c.IAM.AddRoleToInstanceProfile(ctx, &iam.AddRoleToInstanceProfileInput{InstanceProfileName: name, RoleName: name})
	_, _ = c.IAM.RemoveRoleFromInstanceProfile(ctx, &iam.RemoveRoleFromInstanceProfileInput{InstanceProfileName: name, RoleName: name})
	_, _ = c.IAM.DeleteInstanceProfile(ctx, &iam.DeleteInstanceProfileInput{InstanceProfileName: name})
	_, _ = c.IAM.DeleteRole(ctx, &iam.DeleteRoleInput{RoleName: name})
	c.callProviders()
	c.callBuckets()
}

func (c caller) callProviders() {
	ctx, audience, thumbprints := c.t.Context(), new("vault"), []string{strings.Repeat("a", 40)}
	arn := Must(c.IAM.CreateOpenIDConnectProvider(ctx, &iam.CreateOpenIDConnectProviderInput{
		Url: new("https://issuer.example.com"), ClientIDList: []string{"amazonaws.com"}, ThumbprintList: thumbprints,
	}))(c.t).OpenIDConnectProviderArn
	_, _ = c.IAM.AddClientIDToOpenIDConnectProvider(ctx, &iam.AddClientIDToOpenIDConnectProviderInput{
		OpenIDConnectProviderArn: arn, ClientID: audience,
	})
	_, _ = c.IAM.RemoveClientIDFromOpenIDConnectProvider(ctx, &iam.RemoveClientIDFromOpenIDConnectProviderInput{
		OpenIDConnectProviderArn: arn, ClientID: audience,
	})
	_, _ = c.IAM.UpdateOpenIDConnectProviderThumbprint(ctx, &iam.UpdateOpenIDConnectProviderThumbprintInput{
		OpenIDConnectProviderArn: arn, ThumbprintList: thumbprints,
	})
	_, _ = c.IAM.DeleteOpenIDConnectProvider(ctx, &iam.DeleteOpenIDConnectProviderInput{OpenIDConnectProviderArn: arn})
}

func (c caller) callBuckets() {
	ctx, bucket := c.t.Context(), new(fixture.Bucket)
	const public = `{"Version": "2012-10-17", "Statement": [
		{"Effect": "Allow", "Principal": "*", "Action": "s3:GetObject", "Resource": "arn:aws:s3:::kops-state/*"}]}`
	everyone := &s3types.Grantee{Type: s3types.TypeGroup, URI: new("http://acs.amazonaws.com/groups/global/AllUsers")}
	_, _ = c.S3.PutBucketPolicy(ctx, &s3.PutBucketPolicyInput{Bucket: bucket, Policy: new(public)})
	_, _ = c.S3.DeleteBucketPolicy(ctx, &s3.DeleteBucketPolicyInput{Bucket: bucket})
	_, _ = c.S3.PutBucketAcl(ctx, &s3.PutBucketAclInput{Bucket: bucket, AccessControlPolicy: &s3types.AccessControlPolicy{
		Owner: &s3types.Owner{ID: new("owner")}, Grants: []s3types.Grant{{Grantee: everyone, Permission: s3types.PermissionRead}},
	}})
	_, _ = c.S3.PutPublicAccessBlock(ctx, &s3.PutPublicAccessBlockInput{
		Bucket:                         bucket,
		PublicAccessBlockConfiguration: &s3types.PublicAccessBlockConfiguration{IgnorePublicAcls: new(true), RestrictPublicBuckets: new(false)},
	})
	_, _ = c.S3.DeletePublicAccessBlock(ctx, &s3.DeletePublicAccessBlockInput{Bucket: bucket})
}

package iam

import (
	"context"
	"fmt"

	awsiam "github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"

	"github.com/fleetward/fleetward/shared/cloud/aws/account"
	"github.com/fleetward/fleetward/shared/cloud/aws/awsapi"
	"github.com/fleetward/fleetward/shared/cloud/aws/policy"
	"github.com/fleetward/fleetward/shared/engine"
	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/kops"
)

// The Ops of this kind. An empty document or ARN removes.
type (
	createRole struct {
		name  string
		trust policy.Document
	}
	createProfile  struct{ name string }
	setProfileRole struct {
		name   string
		others []string
	}
	setTrust struct {
		role     string
		document policy.Document
	}
	setBoundary struct {
		role string
		arn  kops.PolicyARN
	}
	putInline struct {
		role, name string
		document   policy.Document
	}
	attach struct {
		role   string
		arn    kops.PolicyARN
		detach bool
	}
	setTags struct {
		resource finding.Resource
		tags     kops.Tags
	}
	createProvider struct{}
	setAudience    struct {
		provider, audience string
		remove             bool
	}
	setThumbprints struct{ provider string }
)

func iamTags(tags kops.Tags) []types.Tag {
	return account.TagList(tags, func(key, value *string) types.Tag { return types.Tag{Key: key, Value: value} })
}

func (s *session) Apply(ctx context.Context, change plan.Change) error {
	s.written = true
	err := s.apply(ctx, change)
	// IAM is eventually consistent, so these say that one of its views is behind.
	if awsapi.HasCode(err, "NoSuchEntity", "EntityAlreadyExists", "ConcurrentModification") {
		return fmt.Errorf("%w: %w", engine.ErrNotYet, err)
	}
	return err
}

func (s *session) apply(ctx context.Context, change plan.Change) (err error) {
	c, client := s.site.Cluster, s.client
	newTags := iamTags(kops.Merge(change.Labels, c.IdentityTags(change.Name)))
	switch op := change.Op.(type) {
	case createRole:
		input := &awsiam.CreateRoleInput{RoleName: &op.name, AssumeRolePolicyDocument: &op.trust.Text, Tags: newTags}
		if c.IAM.Boundary != "" {
			input.PermissionsBoundary = new(string(c.IAM.Boundary))
		}
		_, err = client.CreateRole(ctx, input)
	case createProfile:
		_, err = client.CreateInstanceProfile(ctx, &awsiam.CreateInstanceProfileInput{InstanceProfileName: &op.name, Tags: newTags})
	case setProfileRole:
		err = s.setProfileRole(ctx, op)
	case setTrust:
		_, err = client.UpdateAssumeRolePolicy(ctx, &awsiam.UpdateAssumeRolePolicyInput{RoleName: &op.role, PolicyDocument: &op.document.Text})
	case setBoundary:
		if op.arn == "" {
			_, err = client.DeleteRolePermissionsBoundary(ctx, &awsiam.DeleteRolePermissionsBoundaryInput{RoleName: &op.role})
		} else {
			_, err = client.PutRolePermissionsBoundary(ctx, &awsiam.PutRolePermissionsBoundaryInput{
				RoleName:            &op.role,
				PermissionsBoundary: new(string(op.arn)),
			})
		}
	case putInline:
		if op.document.Exists() {
			_, err = client.PutRolePolicy(ctx, &awsiam.PutRolePolicyInput{
				RoleName:       &op.role,
				PolicyName:     &op.name,
				PolicyDocument: &op.document.Text,
			})
		} else {
			_, err = client.DeleteRolePolicy(ctx, &awsiam.DeleteRolePolicyInput{RoleName: &op.role, PolicyName: &op.name})
		}
	case attach:
		if op.detach {
			_, err = client.DetachRolePolicy(ctx, &awsiam.DetachRolePolicyInput{RoleName: &op.role, PolicyArn: new(string(op.arn))})
		} else {
			_, err = client.AttachRolePolicy(ctx, &awsiam.AttachRolePolicyInput{RoleName: &op.role, PolicyArn: new(string(op.arn))})
		}
	case setTags:
		if op.resource == profileResource(op.resource.Name) {
			_, err = client.TagInstanceProfile(ctx, &awsiam.TagInstanceProfileInput{InstanceProfileName: &op.resource.Name, Tags: iamTags(op.tags)})
		} else {
			_, err = client.TagRole(ctx, &awsiam.TagRoleInput{RoleName: &op.resource.Name, Tags: iamTags(op.tags)})
		}
	default:
		err = s.applyToProvider(ctx, change)
	}
	return err
}

func (s *session) applyToProvider(ctx context.Context, change plan.Change) (err error) {
	c, client := s.site.Cluster, s.client
	switch op := change.Op.(type) {
	case createProvider:
		_, err = client.CreateOpenIDConnectProvider(ctx, &awsiam.CreateOpenIDConnectProviderInput{
			Url: new("https://" + c.ServiceAccounts.Issuer), ClientIDList: c.ServiceAccounts.Audiences, ThumbprintList: kopsThumbprints,
			Tags: iamTags(kops.Merge(change.Labels, c.IdentityTags(c.Name))),
		})
	case setAudience:
		if op.remove {
			input := &awsiam.RemoveClientIDFromOpenIDConnectProviderInput{OpenIDConnectProviderArn: &op.provider, ClientID: &op.audience}
			_, err = client.RemoveClientIDFromOpenIDConnectProvider(ctx, input)
		} else {
			input := &awsiam.AddClientIDToOpenIDConnectProviderInput{OpenIDConnectProviderArn: &op.provider, ClientID: &op.audience}
			_, err = client.AddClientIDToOpenIDConnectProvider(ctx, input)
		}
	case setThumbprints:
		input := &awsiam.UpdateOpenIDConnectProviderThumbprintInput{OpenIDConnectProviderArn: &op.provider, ThumbprintList: kopsThumbprints}
		_, err = client.UpdateOpenIDConnectProviderThumbprint(ctx, input)
	default:
		err = fmt.Errorf("%T is not a change to IAM", op)
	}
	return err
}

// setProfileRole removes before it adds, because a profile holds one role.
func (s *session) setProfileRole(ctx context.Context, op setProfileRole) error {
	for _, other := range op.others {
		_, err := s.client.RemoveRoleFromInstanceProfile(ctx, &awsiam.RemoveRoleFromInstanceProfileInput{
			InstanceProfileName: &op.name,
			RoleName:            &other,
		})
		if err != nil && !isAbsent(err) {
			return err
		}
	}
	_, err := s.client.AddRoleToInstanceProfile(ctx, &awsiam.AddRoleToInstanceProfileInput{InstanceProfileName: &op.name, RoleName: &op.name})
	if awsapi.HasCode(err, "LimitExceeded") { // The removal has not arrived everywhere.
		return fmt.Errorf("%w: %w", engine.ErrNotYet, err)
	}
	return err
}

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	s3types "github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/fleetward/fleetward/scripts/localcloud"
	. "github.com/fleetward/fleetward/scripts/localcloud/cloudtest"
	"github.com/fleetward/fleetward/scripts/localcloud/fixture"
	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/finding"
)

// iamOpenings returns those that the cluster has the parts for.
func (b *bench) iamOpenings() []drift {
	return slices.Concat(b.accountOpenings(), b.policyOpenings(), b.storeOpenings())
}

// reported is an opening that nothing mends. Its damage checks the finding, and then undoes itself, which the next delivery tells of.
func reported(name string, severity finding.Severity, damage, undo func(*bench)) drift {
	return drift{name, "report", func(b *bench) {
		damage(b)
		if f := b.deliver().done().wrote().told(open); f.Severity != severity || f.Actor != intruder.ARN() {
			b.t.Errorf("got %+v", f)
		}
		undo(b)
	}}
}

func (b *bench) accountOpenings() []drift {
	if len(b.Providers) == 0 {
		return nil
	}
	issuer, provider := b.Providers[0].Issuer, providerOf(b.Providers[0].Issuer)
	addon := b.roleWhere(func(r fixture.Role) bool { return strings.HasPrefix(r.RoleName, "aws-cloud-controller-manager.") })
	role, subject := &addon.RoleName, "kube-system:aws-cloud-controller-manager"
	drifts := []drift{
		{"a role trusts every service account", "tighten", func(b *bench) { b.trust(role, trustsTokens(issuer, "*")) }},
		{"a role's trust loses its condition", "tighten", func(b *bench) { b.trust(role, trustsTokens(issuer, "")) }},
		{"a role trusts a second service account", "tighten", func(b *bench) {
			b.trust(role, trustsTokens(issuer, subject), trustsTokens(issuer, "default:default"))
		}},
		{"a role trusts another provider", "tighten", func(b *bench) { b.trust(role, trustsTokens("issuer.example.net", subject)) }},
		{"an add-on's role trusts another account", "tighten", func(b *bench) { b.trust(role, trustsTokens(issuer, subject), trustsThem) }},
		{"an add-on's role is attached to an administrator's policy", "tighten", func(b *bench) { b.attach(role, b.managed("root", admin)) }},
		{"an add-on's role gets an administrator's inline policy", "tighten", func(b *bench) { b.putPolicy(role, new("fix"), admin) }},
		reported("an add-on's policy is widened", finding.High,
			func(b *bench) { b.putPolicy(role, role, readsAll) },
			func(b *bench) {
				input := &iam.PutRolePolicyInput{RoleName: role, PolicyName: role, PolicyDocument: new(string(addon.InlinePolicies[*role]))}
				Must(b.intruder.IAM.PutRolePolicy(b.t.Context(), input))(b.t)
			}),
		{"the provider gains an audience", "tighten", func(b *bench) { b.addAudience("vault") }},
		{"the provider loses its audience", "restore", func(b *bench) {
			input := &iam.RemoveClientIDFromOpenIDConnectProviderInput{OpenIDConnectProviderArn: provider, ClientID: new("amazonaws.com")}
			Must(b.intruder.IAM.RemoveClientIDFromOpenIDConnectProvider(b.t.Context(), input))(b.t)
		}},
		{"the provider gains a thumbprint", "risky", func(b *bench) {
			theirs := []string{strings.Repeat("a", 40)}
			input := &iam.UpdateOpenIDConnectProviderThumbprintInput{OpenIDConnectProviderArn: provider, ThumbprintList: theirs}
			Must(b.intruder.IAM.UpdateOpenIDConnectProviderThumbprint(b.t.Context(), input))(b.t)
		}},
		{"the provider is deleted", "create", func(b *bench) {
			input := &iam.DeleteOpenIDConnectProviderInput{OpenIDConnectProviderArn: provider}
			Must(b.intruder.IAM.DeleteOpenIDConnectProvider(b.t.Context(), input))(b.t)
		}},
	}
	if addon.PermissionsBoundary != nil {
		drifts = append(drifts, drift{"an add-on's role loses its boundary", "tighten", func(b *bench) { b.unbound(role) }})
	}
	for _, own := range b.Roles {
		if name := &own.RoleName; strings.HasPrefix(*name, "reports.") {
			drifts = append(drifts,
				drift{"a workload's policy is widened", "tighten", func(b *bench) { b.putPolicy(name, name, readsAll) }},
				drift{"a workload's role is deleted", "create restore", func(b *bench) {
					b.deletePolicy(name, name)
					Must(b.intruder.IAM.DeleteRole(b.t.Context(), &iam.DeleteRoleInput{RoleName: name}))(b.t)
				}})
		}
	}
	return drifts
}

// newVersion returns the version's id.
func (b *bench) newVersion(by fixture.Clients, arn string, asDefault bool, statements ...string) string {
	input := &iam.CreatePolicyVersionInput{PolicyArn: &arn, PolicyDocument: document(statements...), SetAsDefault: asDefault}
	return *Must(by.IAM.CreatePolicyVersion(b.t.Context(), input))(b.t).PolicyVersion.VersionId
}

func (b *bench) chooseVersion(arn, id string) {
	Must(b.intruder.IAM.SetDefaultPolicyVersion(b.t.Context(), &iam.SetDefaultPolicyVersionInput{PolicyArn: &arn, VersionId: &id}))(b.t)
}

func (b *bench) policyOpenings() (drifts []drift) {
	var attached, boundary string
	for _, role := range b.Roles {
		if len(role.AttachedPolicies) > 0 && strings.HasSuffix(role.RoleName, b.Cluster) {
			attached = role.AttachedPolicies[0]
		}
		if role.PermissionsBoundary != nil {
			boundary = *role.PermissionsBoundary
		}
	}
	revert := func(arn string) func(*bench) { return func(b *bench) { b.chooseVersion(arn, "v1") } }
	if attached != "" {
		drifts = append(drifts,
			reported("an attached policy is rewritten", finding.Critical,
				func(b *bench) { b.newVersion(b.intruder, attached, true, allowOnAll("iam:AttachRolePolicy")) }, revert(attached)),
			reported("an attached policy is switched to another version", finding.Critical,
				func(b *bench) { b.chooseVersion(attached, b.newVersion(b.quiet, attached, false, admin)) }, revert(attached)))
	}
	if boundary != "" && boundary != attached {
		drifts = append(drifts, reported("the boundary is gutted", finding.High,
			func(b *bench) { b.newVersion(b.intruder, boundary, true, admin) }, revert(boundary)))
	}
	return drifts
}

// onStore returns an Allow on some keys of the state store's bucket.
func onStore(principal, action, keys string) string {
	const form = `{"Effect": "Allow", "Principal": {"AWS": %q}, "Action": %q, "Resource": "arn:aws:s3:::%s/%s"}`
	return fmt.Sprintf(form, principal, action, fixture.Bucket, keys)
}

// onStoreFor returns an Allow on the whole store for anyone whose call has that value of a condition key.
func onStoreFor(key, value string) string {
	return replaced(onStore("*", "s3:GetObject", "*"), `"Action"`, fmt.Sprintf(`"Condition": {"StringLike": {%q: %q}}, "Action"`, key, value))
}

func (b *bench) shareStore(statements ...string) {
	input := &s3.PutBucketPolicyInput{Bucket: new(fixture.Bucket), Policy: document(statements...)}
	Must(b.intruder.S3.PutBucketPolicy(b.t.Context(), input))(b.t)
}

func (b *bench) unshareStore() {
	Must(b.intruder.S3.DeleteBucketPolicy(b.t.Context(), &s3.DeleteBucketPolicyInput{Bucket: new(fixture.Bucket)}))(b.t)
}

func (b *bench) setStoreACL(acl s3types.BucketCannedACL) {
	Must(b.intruder.S3.PutBucketAcl(b.t.Context(), &s3.PutBucketAclInput{Bucket: new(fixture.Bucket), ACL: acl}))(b.t)
}

func (b *bench) storeOpenings() []drift {
	shared := func(name, principal, action, keys string) drift {
		return reported(name, finding.Critical, func(b *bench) { b.shareStore(onStore(principal, action, keys)) }, (*bench).unshareStore)
	}
	return []drift{
		shared("the state store is public", "*", "s3:GetObject", "*"),
		shared("another account can read the keys", "111122223333", "s3:Get*", b.Cluster+"/pki/private/*"),
		shared("another account can write the add-ons", "arn:aws:iam::111122223333:role/ci", "s3:PutObject", b.Cluster+"/addons/*"),
		shared("the workers' role can read the keys", "arn:aws:iam::"+localcloud.AccountID+":role/nodes."+b.Cluster, "s3:Get*", "*"),
		reported("every role of the account can read the keys", finding.Critical,
			func(b *bench) { b.shareStore(onStoreFor("aws:PrincipalAccount", localcloud.AccountID)) }, (*bench).unshareStore),
		reported("the state store's ACL lets everyone write", finding.Critical,
			func(b *bench) { b.setStoreACL(s3types.BucketCannedACLPublicReadWrite) },
			func(b *bench) { b.setStoreACL(s3types.BucketCannedACLPrivate) }),
		reported("the block on a public ACL is lifted", finding.Critical, func(b *bench) {
			ctx, bucket := b.t.Context(), new(fixture.Bucket)
			b.blockStore(s3types.PublicAccessBlockConfiguration{IgnorePublicAcls: new(true)})
			Must(b.quiet.S3.PutBucketAcl(ctx, &s3.PutBucketAclInput{Bucket: bucket, ACL: s3types.BucketCannedACLPublicReadWrite}))(b.t)
			b.cli(0, "plan", onlyIAM).says("only its public access block")
			Must(b.intruder.S3.DeletePublicAccessBlock(ctx, &s3.DeletePublicAccessBlockInput{Bucket: bucket}))(b.t)
		}, func(b *bench) { b.setStoreACL(s3types.BucketCannedACLPrivate) }),
		reported("a public policy under a block gives the keys to every node", finding.Critical, func(b *bench) {
			b.blockStore(s3types.PublicAccessBlockConfiguration{RestrictPublicBuckets: new(true)})
			b.shareStore(onStore("*", "s3:*", "*"))
		}, (*bench).unshareStore),
	}
}

func (b *bench) blockStore(block s3types.PublicAccessBlockConfiguration) {
	input := &s3.PutPublicAccessBlockInput{Bucket: new(fixture.Bucket), PublicAccessBlockConfiguration: &block}
	Must(b.quiet.S3.PutPublicAccessBlock(b.t.Context(), input))(b.t)
}

func (b *bench) closeIAMOpening(d drift) { b.closeOpening(d, config.IAM) }

func TestTheOpeningsOfIAMThroughTheFunction(t *testing.T) {
	b := guardAccounts(t, func(a *fixture.Account) {
		const arn = "arn:aws:iam::123456789012:policy/boundary"
		a.Policies = append(a.Policies, fixture.Policy{PolicyName: "boundary", Document: a.Policies[0].Document})
		inSpec("  iam:\n", "  iam:\n    permissionsBoundary: "+arn+"\n")(a)
		for i := range a.Roles {
			a.Roles[i].PermissionsBoundary = new(arn)
		}
	})
	b.eachDrift(b.iamOpenings(), b.closeIAMOpening)
}

func TestEverydayChangesToIAMRaiseNothing(t *testing.T) {
	b := guardAccounts(t)
	b.eachDrift([]drift{
		{"a team makes its own role for the cluster's provider, with the cluster's tags", "", func(b *bench) {
			b.createRole(serviceAccountRole("search", "*"))
		}},
		{"a role's trust comes to require the audience", "", func(b *bench) {
			const withAudience = `orders", "` + exampleIssuer + `:aud": "amazonaws.com"`
			b.trust(new(ordersRole), replaced(trustsTokens(exampleIssuer, "shop:orders"), `orders"`, withAudience))
		}},
		{"an attached policy gains a plain permission", "", func(b *bench) { b.newVersion(b.intruder, metricsPolicy, true, readsAll) }},
		{"the discovery store in the same bucket is published", "", func(b *bench) {
			b.shareStore(onStore("*", "s3:GetObject", b.Cluster+"/discovery/*"), onStore("*", "s3:GetObject", "*/openid/v1/jwks"))
		}},
		{"the cluster's account, and another cluster's, get their folders", "", func(b *bench) {
			b.shareStore(onStore(localcloud.AccountID, "s3:*", b.Cluster+"/*"), onStore("111122223333", "s3:*", "other."+b.Cluster+"/*"))
		}},
		{"the account's operators get the store by a pattern for their roles", "", func(b *bench) {
			b.shareStore(onStoreFor("aws:PrincipalArn", "arn:aws:iam::"+localcloud.AccountID+":role/ops-*"))
		}},
		{"another provider is made", "", func(b *bench) {
			input := &iam.CreateOpenIDConnectProviderInput{Url: new("https://ci.example.net"), ClientIDList: []string{"sts.amazonaws.com"}}
			Must(b.intruder.IAM.CreateOpenIDConnectProvider(b.t.Context(), input))(b.t)
		}},
	}, func(d drift) {
		d.damage(b)
		b.deliver().done().wrote().told()
	})
	b.sweep().done().wrote().told()
	b.wantEmptyPlan(onlyIAM)
}

func TestAccessThatWasUndoneIsStillToldOf(t *testing.T) {
	b := guardAccounts(t)
	b.shareStore(onStore("*", "s3:GetObject", "*"))
	b.unshareStore()
	b.newVersion(b.intruder, metricsPolicy, true, admin)
	b.chooseVersion(metricsPolicy, "v1")
	b.trust(new(ordersRole), trustsTokens(exampleIssuer, "*"))
	b.trust(new(ordersRole), trustsTokens(exampleIssuer, "shop:orders"))
	p := b.deliver().wrote()
	p.told(resolved, resolved, resolved)
	for _, f := range p.findings {
		if f.Severity != finding.Critical || f.Actor != intruder.ARN() {
			t.Errorf("got %+v", f)
		}
	}
}

// Package statestore tells who, outside the cluster's account, can get at its state store on S3.
// It is a part of the kind iam. It reads no object, and writes nothing.
package statestore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/fleetward/fleetward/shared/cloud/aws/awsapi"
	"github.com/fleetward/fleetward/shared/cloud/aws/permission"
	"github.com/fleetward/fleetward/shared/cloud/aws/policy"
	"github.com/fleetward/fleetward/shared/cloud/aws/s3region"
	"github.com/fleetward/fleetward/shared/engine"
	"github.com/fleetward/fleetward/shared/kops"
	"github.com/fleetward/fleetward/shared/safely"
)

const scheme = "s3://"

// source is a setting of a bucket that bears on who has access. Pins store its name.
type source string

const (
	byPolicy source = "policy"
	byACL    source = "ACL"
	byBlock  source = "public access block"
)

// Bucket is what S3 says of one that holds a part of the state store.
type Bucket struct {
	url    string
	policy policy.Document
	owner  string // the canonical id
	grants []types.Grant
	// ignoresACL is set where the public access block keeps what is public in the ACL from taking effect.
	// No block does that for a policy: a public one still admits every role of the owner's account, and AWS's services.
	ignoresACL bool
	// account is the cluster's. It is looked up only for a bucket that has a policy.
	account string
	unread  map[source]error
}

// Permissions returns what Read needs.
func Permissions(c *kops.Cluster) (statements []policy.Statement) {
	for _, url := range c.Stores().Buckets() {
		statements = append(statements,
			permission.On(permission.Literal(arnOf(c, url)), "s3:GetBucketAcl", "s3:GetBucketPolicy", "s3:GetBucketPublicAccessBlock"))
	}
	return statements
}

// Names returns the buckets as events name them.
func Names(c *kops.Cluster) (names []string) {
	for _, url := range c.Stores().Buckets() {
		names = append(names, strings.TrimPrefix(url, scheme))
	}
	return names
}

func arnOf(c *kops.Cluster, url string) string {
	return "arn:" + c.Partition() + ":s3:::" + strings.TrimPrefix(url, scheme)
}

type reader struct {
	client *s3.Client
	name   string
}

// Read reads one of the Names, in whichever region it is. The hints say whether an earlier policy is to be judged too.
func Read(ctx context.Context, config aws.Config, name string, hints []engine.Hint, account func() (string, error)) Bucket {
	r := reader{name: name, client: s3.NewFromConfig(config, func(o *s3.Options) { o.UsePathStyle = o.BaseEndpoint != nil })}
	b := Bucket{url: scheme + name}
	var policyErr, aclErr, blockErr error
	var reads sync.WaitGroup
	reads.Go(func() { policyErr = r.inItsRegion(ctx, r.readPolicy, &b) })
	reads.Go(func() { aclErr = r.inItsRegion(ctx, r.readACL, &b) })
	reads.Wait()
	if b.policy.Exists() || slices.ContainsFunc(hints, func(hint engine.Hint) bool { return loggedPolicy(hint).Exists() }) {
		var err error
		if b.account, err = account(); err != nil {
			policyErr = err
		}
	}
	if slices.ContainsFunc(b.grants, func(grant types.Grant) bool { return grant.Grantee.URI != nil }) {
		blockErr = r.inItsRegion(ctx, r.readBlock, &b)
	}
	b.unread = map[source]error{byPolicy: policyErr, byACL: aclErr, byBlock: blockErr}
	return b
}

func (r reader) inItsRegion(ctx context.Context, read func(context.Context, *Bucket, ...func(*s3.Options)) error, b *Bucket) error {
	return safely.Do(func() error {
		_, err := s3region.Follow(ctx, r.client, r.name, "", func(inRegion s3region.Option) error { return read(ctx, b, inRegion) })
		return err
	})
}

var errEmptyReply = errors.New("S3's reply is empty")

func (r reader) readPolicy(ctx context.Context, b *Bucket, options ...func(*s3.Options)) error {
	reply, err := r.client.GetBucketPolicy(ctx, &s3.GetBucketPolicyInput{Bucket: &r.name}, options...)
	if awsapi.HasCode(err, "NoSuchBucketPolicy") {
		return nil
	}
	if err != nil {
		return err
	}
	b.policy, err = policy.Parse(aws.ToString(reply.Policy))
	if err == nil && len(b.policy.Statements) == 0 {
		return errEmptyReply
	}
	return err
}

func (r reader) readACL(ctx context.Context, b *Bucket, options ...func(*s3.Options)) error {
	reply, err := r.client.GetBucketAcl(ctx, &s3.GetBucketAclInput{Bucket: &r.name}, options...)
	if err != nil {
		return err
	}
	if reply.Owner == nil || slices.ContainsFunc(reply.Grants, func(grant types.Grant) bool { return grant.Grantee == nil }) {
		return errEmptyReply
	}
	b.owner, b.grants = aws.ToString(reply.Owner.ID), reply.Grants
	return nil
}

func (r reader) readBlock(ctx context.Context, b *Bucket, options ...func(*s3.Options)) error {
	reply, err := r.client.GetPublicAccessBlock(ctx, &s3.GetPublicAccessBlockInput{Bucket: &r.name}, options...)
	if awsapi.HasCode(err, "NoSuchPublicAccessBlockConfiguration") {
		return nil
	}
	if err != nil {
		return err
	}
	block := reply.PublicAccessBlockConfiguration
	if block == nil {
		return errEmptyReply
	}
	b.ignoresACL = aws.ToBool(block.IgnorePublicAcls)
	return nil
}

// isRefusal reports whether S3 has declined to tell, or has no such bucket. It shows a policy only to the bucket's owner.
func isRefusal(err error) bool {
	return awsapi.IsDenied(err) || awsapi.HasCode(err, "MethodNotAllowed", "NoSuchBucket")
}

// Failure returns why the bucket could not be read, unless that is a refusal.
func (b Bucket) Failure() error {
	for _, what := range []source{byPolicy, byACL, byBlock} {
		if err := b.unread[what]; err != nil && !isRefusal(err) {
			return fmt.Errorf("reading the %s of %s: %w", what, b.url, err)
		}
	}
	return nil
}

package iam

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsiam "github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"

	"github.com/fleetward/fleetward/shared/cloud/aws/policy"
	"github.com/fleetward/fleetward/shared/kops"
)

// readManaged reads a policy once, however many ask for it.
func (r *reader) readManaged(ctx context.Context, arn kops.PolicyARN) error {
	once, _ := r.policies.LoadOrStore(arn, sync.OnceValue(func() error { return r.readDefault(ctx, arn) }))
	return once.(func() error)()
}

func (r *reader) readDefault(ctx context.Context, arn kops.PolicyARN) error {
	reply, err := r.client.GetPolicy(ctx, &awsiam.GetPolicyInput{PolicyArn: new(string(arn))})
	switch {
	case isAbsent(err):
		return nil
	case err != nil:
		return err
	case reply.Policy == nil || reply.Policy.DefaultVersionId == nil:
		return errEmptyReply
	}
	id := *reply.Policy.DefaultVersionId
	document, err := r.readVersion(ctx, arn, id)
	if err != nil {
		return err
	}
	r.locked(func() {
		r.live.managed[arn] = document
		r.live.versions[arn] = id
	})
	c := r.site.Cluster
	isUnpinned := r.known.Pins[string(arn)] == "" && slices.Contains(listedPolicies(c, wantedRoles(c)), arn)
	if isUnpinned && len(document.Escalations(holderOf(c, arn))) > 0 {
		r.record(historyRead(arn), r.readOthers(ctx, arn, reply.Policy))
	}
	return nil
}

func (r *reader) readVersion(ctx context.Context, arn kops.PolicyARN, id string) (policy.Document, error) {
	reply, err := r.client.GetPolicyVersion(ctx, &awsiam.GetPolicyVersionInput{PolicyArn: new(string(arn)), VersionId: &id})
	if err != nil {
		return policy.Document{}, err
	}
	if reply.PolicyVersion == nil {
		return policy.Document{}, errEmptyReply
	}
	return parseDocument(reply.PolicyVersion.Document)
}

// readOthers reads the versions beside the default one. IAM keeps five, so there is one page.
func (r *reader) readOthers(ctx context.Context, arn kops.PolicyARN, found *types.Policy) error {
	reply, err := r.client.ListPolicyVersions(ctx, &awsiam.ListPolicyVersionsInput{PolicyArn: new(string(arn))})
	if err != nil {
		return err
	}
	if len(reply.Versions) == 0 {
		return errEmptyReply
	}
	slices.SortFunc(reply.Versions, func(a, b types.PolicyVersion) int { return versionNumber(b) - versionNumber(a) })
	var others []policy.Document
	for _, version := range reply.Versions {
		if id := aws.ToString(version.VersionId); id != *found.DefaultVersionId {
			document, err := r.readVersion(ctx, arn, id)
			if err != nil {
				return err
			}
			others = append(others, document)
		}
	}
	hasFirst := versionNumber(reply.Versions[len(reply.Versions)-1]) == 1
	if !hasFirst || isMadeAnew(r.site.Cluster, aws.ToTime(found.CreateDate)) {
		others = append(others, policy.Document{})
	}
	r.locked(func() { r.live.others[arn] = others })
	return nil
}

// isMadeAnew reports whether a policy is too young to be the one that kOps attached. S3 gives times in whole seconds.
func isMadeAnew(c *kops.Cluster, created time.Time) bool {
	return c.Kops != nil && !c.Kops.AppliedAt.IsZero() && created.Sub(c.Kops.AppliedAt) > time.Second
}

func versionNumber(version types.PolicyVersion) int {
	number, _ := strconv.Atoi(strings.TrimPrefix(aws.ToString(version.VersionId), "v"))
	return number
}

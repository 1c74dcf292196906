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
	document, written, err := r.readVersion(ctx, arn, id)
	if err != nil {
		return err
	}
	r.locked(func() {
		r.live.managed[arn] = document
		r.live.versions[arn] = id
	})
	c := r.site.Cluster
	if id == "v1" || r.known.Pins[string(arn)] != "" || c.Kops == nil || c.Kops.AppliedAt.IsZero() {
		return nil
	}
	if applied := c.Kops.AppliedAt.Truncate(time.Second); !written.Before(applied) && slices.Contains(listedPolicies(c, wantedRoles(c)), arn) {
		r.record(historyRead(arn), r.readEarlier(ctx, arn, applied))
	}
	return nil
}

func (r *reader) readVersion(ctx context.Context, arn kops.PolicyARN, id string) (_ policy.Document, written time.Time, _ error) {
	reply, err := r.client.GetPolicyVersion(ctx, &awsiam.GetPolicyVersionInput{PolicyArn: new(string(arn)), VersionId: &id})
	if err != nil {
		return policy.Document{}, written, err
	}
	if reply.PolicyVersion == nil {
		return policy.Document{}, written, errEmptyReply
	}
	document, err := parseDocument(reply.PolicyVersion.Document)
	return document, aws.ToTime(reply.PolicyVersion.CreateDate), err
}

// readEarlier reads the last version from before that time, or else the oldest that IAM keeps. It keeps five, so there is one page.
func (r *reader) readEarlier(ctx context.Context, arn kops.PolicyARN, before time.Time) error {
	reply, err := r.client.ListPolicyVersions(ctx, &awsiam.ListPolicyVersionsInput{PolicyArn: new(string(arn))})
	if err != nil {
		return err
	}
	if len(reply.Versions) == 0 {
		return errEmptyReply
	}
	slices.SortFunc(reply.Versions, func(a, b types.PolicyVersion) int { return versionNumber(a) - versionNumber(b) })
	chosen := reply.Versions[0]
	for _, version := range reply.Versions {
		if aws.ToTime(version.CreateDate).Before(before) {
			chosen = version
		}
	}
	document, _, err := r.readVersion(ctx, arn, aws.ToString(chosen.VersionId))
	r.locked(func() { r.live.earlier[arn] = document })
	return err
}

func versionNumber(version types.PolicyVersion) int {
	number, _ := strconv.Atoi(strings.TrimPrefix(aws.ToString(version.VersionId), "v"))
	return number
}

package sshkey

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/fleetward/fleetward/shared/cloud/aws/account"
	"github.com/fleetward/fleetward/shared/cloud/aws/awsapi"
	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/kops"
	"github.com/fleetward/fleetward/shared/text/publickey"
)

// keyPair is a key pair as EC2 holds it.
type keyPair struct {
	id          string
	fingerprint string
	key         *publickey.Key // nil if EC2 did not return it
	// generated is set where an event shows that EC2 made the key, which is then new.
	generated bool
	created   time.Time
	tags      kops.Tags
	// launched lists the cluster's instances that got this material. It is read only for the wrong one.
	launched []string
	// unlisted says why they could not be listed, if so.
	unlisted string
}

// Survey keeps a failed read of the key pair from hiding the use of a side door, and the other way round.
func (s *session) Survey(ctx context.Context) (plan.Survey, error) {
	survey, err := s.surveyKeyPair(ctx)
	if err != nil && !slices.ContainsFunc(s.known.Hints, isSideDoor) {
		return survey, err
	}
	if err != nil {
		survey = plan.Survey{Partial: true, Incomplete: err}
	}
	survey.Incomplete = errors.Join(survey.Incomplete, s.surveySideDoors(ctx, &survey))
	return survey, nil
}

func (s *session) surveyKeyPair(ctx context.Context) (plan.Survey, error) {
	formers := formerKeyPairs(s.site.Cluster, s.want, s.known.IDs)
	if s.want.name == "" {
		survey := diff(s.site.Cluster, s.want, nil, nil)
		for _, former := range formers { // A key is rotated by deleting it from the state store, and then adding another.
			remember(&survey, former, s.known.IDs)
		}
		return survey, nil
	}
	live, err := s.readKeyPair(ctx)
	if err != nil {
		return plan.Survey{}, err
	}
	if live != nil {
		s.liveID = live.id
	}
	if live != nil && s.want.key != nil && compare(s.want.key, live) == different {
		s.listLaunched(ctx, live)
	}
	survey := diff(s.site.Cluster, s.want, live, s.known.IDs)
	survey.Openings = openings(s.site.Cluster, s.want, s.known.Hints)
	if live != nil {
		return survey, nil
	}
	for _, former := range formers {
		if err := s.surveyFormer(ctx, &survey, former); err != nil {
			return plan.Survey{}, err
		}
	}
	return survey, nil
}

// listLaunched cannot fail: the repair does not rest on this list, and each launch until then gets the wrong key.
func (s *session) listLaunched(ctx context.Context, live *keyPair) {
	var err error
	live.launched, err = s.launchedSince(ctx, s.swappedAt(live))
	if err != nil {
		live.unlisted = awsapi.Explain(err)
	}
}

// readKeyPair returns nil if the key pair does not exist.
func (s *session) readKeyPair(ctx context.Context) (*keyPair, error) {
	input := &ec2.DescribeKeyPairsInput{KeyNames: []string{s.want.name}, IncludePublicKey: new(true)}
	reply, err := s.site.EC2.DescribeKeyPairs(ctx, input)
	if awsapi.HasCode(err, "InvalidKeyPair.NotFound") {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("reading the key pair: %w", err)
	}
	if len(reply.KeyPairs) != 1 {
		return nil, fmt.Errorf("reading the key pair: EC2 returned %d for one name", len(reply.KeyPairs))
	}
	info := reply.KeyPairs[0]
	if info.KeyFingerprint == nil && info.PublicKey == nil {
		return nil, errors.New("reading the key pair: EC2 returned neither its key nor its fingerprint")
	}
	key, _ := publickey.Parse([]byte(aws.ToString(info.PublicKey))) // Without it, the fingerprint decides.
	return &keyPair{
		id: aws.ToString(info.KeyPairId), fingerprint: aws.ToString(info.KeyFingerprint), key: key,
		created: aws.ToTime(info.CreateTime), tags: account.Tags(info.Tags),
	}, nil
}

// swappedAt returns when the key pair first held a wrong key. EC2 knows only
// when it got its present one, so the events have to tell of a swap before that.
func (s *session) swappedAt(live *keyPair) time.Time {
	var times []time.Time
	for _, hint := range s.known.Hints {
		if hint.Actor != "" && hint.Event.Name != deleteCall && !hint.Event.Time.IsZero() && slices.Contains(hint.Names, s.want.name) {
			times = append(times, hint.Event.Time)
		}
	}
	slices.SortFunc(times, time.Time.Compare)
	times = slices.CompactFunc(times, time.Time.Equal)
	if len(times) > 1 && times[0].Before(live.created) {
		return times[0]
	}
	return live.created
}

// launchedSince errs towards naming an instance: a launch time has whole
// seconds, and EC2 resets it when a stopped instance starts again.
func (s *session) launchedSince(ctx context.Context, since time.Time) ([]string, error) {
	// A slow listing must leave time under the lease for the repair.
	const patience = 10 * time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	input := &ec2.DescribeInstancesInput{MaxResults: new(int32(1000)), Filters: []types.Filter{
		// In a filter a backslash escapes, and so would lose instances. A wildcard only adds some, which are dropped below.
		account.Filter("key-name", strings.ReplaceAll(s.want.name, `\`, "?")),
		account.Filter("instance-state-name", "pending", "running", "stopping", "stopped"),
	}}
	pages := ec2.NewDescribeInstancesPaginator(s.site.EC2, input)
	ids, err := account.All(ctx, pages, func(page *ec2.DescribeInstancesOutput) (ids []string) {
		for _, reservation := range page.Reservations {
			for _, instance := range reservation.Instances {
				if s.usesKeyPair(instance) && !aws.ToTime(instance.LaunchTime).Before(since.Truncate(time.Second)) {
					ids = append(ids, aws.ToString(instance.InstanceId))
				}
			}
		}
		return ids
	})
	slices.Sort(ids)
	return ids, err
}

// usesKeyPair reports whether an instance is the cluster's, and was launched with its key pair. Whoever holds
// the wrong key may be able to remove tags, so they count only where other clusters can share the key pair.
func (s *session) usesKeyPair(instance types.Instance) bool {
	if aws.ToString(instance.KeyName) != s.want.name || aws.ToString(instance.VpcId) != s.site.VPC {
		return false
	}
	return s.want.derived || s.site.Cluster.Owns(account.Tags(instance.Tags))
}

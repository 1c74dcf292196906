// Package ec2node verifies the EC2 instances that claim a kOps cluster. It only reads.
package ec2node

import (
	"context"
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"

	"github.com/fleetward/fleetward/shared/account"
	"github.com/fleetward/fleetward/shared/awsapi"
	"github.com/fleetward/fleetward/shared/cluster"
	"github.com/fleetward/fleetward/shared/identity"
	"github.com/fleetward/fleetward/shared/nodeip"
)

// instance is as much of an EC2 instance as a verdict needs. A region can have very many.
type instance struct {
	id, vpc, subnet, zone string
	hostName              string
	running               bool
	launched, made        time.Time // Each start is a launch.
	profile, key          string
	groups                []string     // the names of its security groups
	primary               []netip.Addr // the private addresses of its primary interface
	addresses             []netip.Addr
	tags                  cluster.Tags // only those that are read
}

// Inventory holds the reads that the clusters of one batch share. Make a new one for each batch.
type Inventory struct {
	// Clusters names every cluster that is guarded, to tell whose an instance with a shared profile is.
	Clusters []string
	// Progress, if set, is told how many instances have been read so far.
	Progress func(read int)
	// MemoryMB, if set, is all that the program has. A listing that would outgrow it ends in an error, not in a crash.
	MemoryMB int

	reads sync.Map
}

// InstancesPerMB leaves a margin: `make bench` checks that so many fit.
const InstancesPerMB = 100

// once runs a read a single time for each key.
func once[T any](inventory *Inventory, key string, read func() (T, error)) (T, error) {
	stored, _ := inventory.reads.LoadOrStore(key, sync.OnceValues(read))
	return stored.(func() (T, error))()
}

// instances returns those of the ids that exist and are not terminating, or all such for no ids.
func (v *Inventory) instances(ctx context.Context, site *account.Site, ids []string) ([]*instance, error) {
	return once(v, fmt.Sprint("instances ", site.AWS.Region, ids), func() ([]*instance, error) {
		// A filter, unlike a list of ids, is not failed by one that is unknown.
		const idsPerCall = 200
		alive := account.Filter("instance-state-name", "pending", "running", "stopping", "stopped")
		var calls [][]types.Filter
		for some := range slices.Chunk(ids, idsPerCall) {
			calls = append(calls, []types.Filter{alive, account.Filter("instance-id", some...)})
		}
		if len(ids) == 0 {
			calls = [][]types.Filter{{alive}}
		}
		var all []*instance
		for _, filters := range calls {
			pages := ec2.NewDescribeInstancesPaginator(site.EC2, &ec2.DescribeInstancesInput{Filters: filters, MaxResults: new(int32(500))})
			for pages.HasMorePages() {
				page, err := pages.NextPage(ctx)
				if err != nil {
					return nil, fmt.Errorf("reading the instances: %w", err)
				}
				for _, reservation := range page.Reservations {
					for i := range reservation.Instances {
						all = append(all, newInstance(&reservation.Instances[i]))
					}
				}
				if most := v.MemoryMB * InstancesPerMB; most > 0 && len(all) > most {
					return nil, fmt.Errorf("%s has more than %d instances, which is all that %d MB can hold: run `fleetward verify` in place of this sweep", site.AWS.Region, most, v.MemoryMB)
				}
				if v.Progress != nil && pages.HasMorePages() {
					v.Progress(len(all))
				}
			}
		}
		return all, nil
	})
}

func newInstance(found *types.Instance) *instance {
	i := &instance{
		id: aws.ToString(found.InstanceId), vpc: aws.ToString(found.VpcId), subnet: aws.ToString(found.SubnetId),
		launched: aws.ToTime(found.LaunchTime), key: aws.ToString(found.KeyName), tags: cluster.Tags{},
		running: found.State != nil && found.State.Name == types.InstanceStateNameRunning,
	}
	i.made, i.hostName = i.launched, aws.ToString(found.PrivateDnsName)
	for _, device := range found.BlockDeviceMappings {
		if device.Ebs != nil && device.Ebs.AttachTime != nil && device.Ebs.AttachTime.Before(i.made) {
			i.made = *device.Ebs.AttachTime
		}
	}
	if found.Placement != nil {
		i.zone = aws.ToString(found.Placement.AvailabilityZone)
	}
	if found.IamInstanceProfile != nil && found.IamInstanceProfile.Arn != nil {
		i.profile = path.Base(*found.IamInstanceProfile.Arn)
	}
	for _, tag := range found.Tags {
		if key := aws.ToString(tag.Key); isRead(key) {
			i.tags[key] = aws.ToString(tag.Value)
		}
	}
	groups := found.SecurityGroups
	primary := []string{aws.ToString(found.PrivateIpAddress), aws.ToString(found.Ipv6Address)}
	all := []string{aws.ToString(found.PublicIpAddress)}
	for _, nic := range found.NetworkInterfaces {
		var private []string
		for _, address := range nic.PrivateIpAddresses {
			if private = append(private, aws.ToString(address.PrivateIpAddress)); address.Association != nil {
				all = append(all, aws.ToString(address.Association.PublicIp), aws.ToString(address.Association.CarrierIp))
			}
		}
		for _, address := range nic.Ipv6Addresses {
			private = append(private, aws.ToString(address.Ipv6Address))
		}
		if at := nic.Attachment; at != nil && aws.ToInt32(at.DeviceIndex) == 0 && aws.ToInt32(at.NetworkCardIndex) == 0 {
			primary = append(primary, private...)
		}
		all, groups = append(all, private...), append(groups, nic.Groups...)
	}
	for _, group := range groups {
		if name := strings.ToLower(aws.ToString(group.GroupName)); !slices.Contains(i.groups, name) {
			i.groups = append(i.groups, name)
		}
	}
	i.primary, i.addresses = nodeip.Parse(primary...), nodeip.Parse(append(primary, all...)...)
	return i
}

// The tags that a verdict reads. Anyone can set them, apart from those of aws:, so they only point to evidence.
const (
	detachedTag        = "kops.k8s.io/detached-from-asg"
	nodePoolTag        = "karpenter.sh/nodepool"
	templateIDTag      = "aws:ec2launchtemplate:id"
	templateVersionTag = "aws:ec2launchtemplate:version"
)

func isRead(tag string) bool {
	return strings.HasPrefix(tag, cluster.OwnershipPrefix) ||
		slices.Contains([]string{cluster.ClusterTag, cluster.GroupTag, detachedTag, nodePoolTag, templateIDTag, templateVersionTag}, tag)
}

// rolesIn returns the name of the role that each of the profiles holds, or the error for those that could not be read.
func (v *Inventory) rolesIn(ctx context.Context, site *account.Site, profiles []string) lookup[string] {
	client := iam.NewFromConfig(site.AWS)
	return identity.LookUp(profiles, func(name string) (string, error) {
		return once(v, "profile "+name, func() (string, error) {
			reply, err := client.GetInstanceProfile(ctx, &iam.GetInstanceProfileInput{InstanceProfileName: &name})
			switch {
			case awsapi.HasCode(err, "NoSuchEntity") || err == nil && len(reply.InstanceProfile.Roles) == 0:
				return "", nil
			case err != nil:
				return "", fmt.Errorf("reading the instance profile %s: %w", name, err)
			default:
				return aws.ToString(reply.InstanceProfile.Roles[0].RoleName), nil
			}
		})
	})
}

type (
	answer[T any] = identity.Answer[T]
	lookup[T any] = identity.Lookup[string, T]
)

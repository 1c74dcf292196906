package realkops

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/route53"
	dnstypes "github.com/aws/aws-sdk-go-v2/service/route53/types"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/fleetward/fleetward/scripts/localcloud"
	"github.com/fleetward/fleetward/scripts/localcloud/fixture"
)

// owner makes what a cluster's owner has before kOps runs.
type owner struct {
	fixture.Clients
	made     map[string]string
	failures []error
}

// prepare makes each resource that a manifest refers to, as in ${subnet us-east-1a 10.0.0.0/24}, and fills in its id.
func (o *owner) prepare(ctx context.Context, manifest string) (string, error) {
	o.id(ctx, "bucket "+fixture.Bucket)
	manifest = os.Expand(manifest, func(reference string) string { return o.id(ctx, reference) })
	return manifest, errors.Join(o.failures...)
}

func (o *owner) id(ctx context.Context, reference string) string {
	if o.made[reference] == "" {
		id, err := o.create(ctx, strings.Fields(reference))
		if err != nil {
			o.failures = append(o.failures, fmt.Errorf("making the %s: %w", reference, err))
		}
		o.made[reference] = id
	}
	return o.made[reference]
}

func (o *owner) create(ctx context.Context, words []string) (string, error) {
	switch words[0] {
	case "bucket":
		_, err := o.S3.CreateBucket(ctx, &s3.CreateBucketInput{Bucket: &words[1]})
		return "s3://" + words[1], err
	case "image":
		image, err := o.EC2.RegisterImage(ctx, &ec2.RegisterImageInput{Name: new("node")})
		return idOf(err, func() *string { return image.ImageId })
	case "key-pair":
		_, err := o.EC2.ImportKeyPair(ctx, &ec2.ImportKeyPairInput{KeyName: &words[1], PublicKeyMaterial: []byte(ownersKey)})
		return words[1], err
	case "policy":
		document := `{"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": "cloudwatch:PutMetricData", "Resource": "*"}]}`
		policy, err := o.IAM.CreatePolicy(ctx, &iam.CreatePolicyInput{PolicyName: &words[1], PolicyDocument: &document})
		return idOf(err, func() *string { return policy.Policy.Arn })
	case "zone":
		return o.createZone(ctx)
	case "vpc":
		return o.createVPC(ctx)
	case "subnet":
		subnet, err := o.EC2.CreateSubnet(ctx, &ec2.CreateSubnetInput{VpcId: new(o.id(ctx, "vpc")), AvailabilityZone: &words[1], CidrBlock: &words[2]})
		return idOf(err, func() *string { return subnet.Subnet.SubnetId })
	case "security-group":
		input := &ec2.CreateSecurityGroupInput{VpcId: new(o.id(ctx, "vpc")), GroupName: &words[1], Description: &words[1]}
		group, err := o.EC2.CreateSecurityGroup(ctx, input)
		return idOf(err, func() *string { return group.GroupId })
	default:
		return "", errors.New("no such sort of resource")
	}
}

// Nobody has the private half.
const ownersKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAILq5N2vFUH6s4jB5QfExAjMrs3nLyqqWPPR4682IfVqM owner@example.com"

func idOf(err error, id func() *string) (string, error) {
	if err != nil {
		return "", err
	}
	return *id(), nil
}

// createZone makes a private one, because kOps looks a public one up on the internet.
func (o *owner) createZone(ctx context.Context) (string, error) {
	zone, err := o.DNS.CreateHostedZone(ctx, &route53.CreateHostedZoneInput{
		Name: new("example.com."), CallerReference: new("example.com"),
		VPC:              &dnstypes.VPC{VPCId: new("vpc-0123456789abcdef0"), VPCRegion: localcloud.Region},
		HostedZoneConfig: &dnstypes.HostedZoneConfig{PrivateZone: true, Comment: new("the owner's")},
	})
	return idOf(err, func() *string { return new(path.Base(*zone.HostedZone.Id)) })
}

func (o *owner) createVPC(ctx context.Context) (string, error) {
	vpc, err := o.EC2.CreateVpc(ctx, &ec2.CreateVpcInput{CidrBlock: new("10.60.0.0/16")})
	if err != nil {
		return "", err
	}
	gateway, err := o.EC2.CreateInternetGateway(ctx, &ec2.CreateInternetGatewayInput{})
	if err != nil {
		return "", err
	}
	_, err = o.EC2.AttachInternetGateway(ctx, &ec2.AttachInternetGatewayInput{VpcId: vpc.Vpc.VpcId, InternetGatewayId: gateway.InternetGateway.InternetGatewayId})
	return *vpc.Vpc.VpcId, err
}

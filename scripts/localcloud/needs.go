package localcloud

import (
	"cmp"
	"context"
	"encoding/json"
	"encoding/xml"
	"maps"
	"path"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"

	"github.com/fleetward/fleetward/scripts/localcloud/iamcheck"
	"github.com/fleetward/fleetward/shared/cloud/aws/account"
	"github.com/fleetward/fleetward/shared/cloud/aws/awsapi"
	"github.com/fleetward/fleetward/shared/cloud/aws/permission"
	"github.com/fleetward/fleetward/shared/cloud/aws/policy"
)

// Scope is where the local stack is.
var Scope = permission.Scope{Partition: "aws", Region: Region, Account: AccountID}

// audit notes each part of a function's call that its role would not allow. The call goes ahead all the same.
func (c *Cloud) audit(ctx context.Context, call Call) {
	role, isFunction := c.roles.Load(call.Caller)
	if !isFunction {
		return
	}
	n := &needs{Call: call, ctx: ctx, setup: c.Config(Setup), request: map[string][]string{}}
	n.collect()
	for _, need := range n.all {
		if !need.AllowedBy(role.([]policy.Statement)) {
			c.mu.Lock()
			c.denials = append(c.denials, string(call.Caller)+" may not "+need.String())
			c.mu.Unlock()
		}
	}
}

// TakeDenials returns what IAM would have refused the functions since it was last called.
func (c *Cloud) TakeDenials() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	denials := c.denials
	c.denials = nil
	return denials
}

// needs works out IAM's checks for a call, after AWS's service authorization reference.
type needs struct {
	Call
	ctx     context.Context
	setup   aws.Config
	request map[string][]string // the keys that every check of the call has
	all     []iamcheck.Need
}

func (n *needs) add(action, resource string, keys map[string][]string) {
	merged := maps.Clone(n.request)
	maps.Copy(merged, keys)
	n.all = append(n.all, iamcheck.Need{Action: action, Resource: resource, Keys: merged})
}

func key(name string, values ...string) map[string][]string { return map[string][]string{name: values} }

func (n *needs) list(prefix string) (values []string) {
	for name := range n.Params {
		if strings.HasPrefix(name, prefix+".") {
			values = append(values, n.Params.Get(name))
		}
	}
	return values
}

func (n *needs) tagged() bool { return n.request["aws:TagKeys"] != nil }

func (n *needs) collect() {
	for name := range n.Params {
		if stem, isKey := strings.CutSuffix(name, ".Key"); isKey && strings.HasPrefix(name, "Tag") {
			n.request["aws:TagKeys"] = append(n.request["aws:TagKeys"], n.Params.Get(name))
			n.request["aws:RequestTag/"+n.Params.Get(name)] = n.Params[stem+".Value"]
		}
	}
	var body struct{ QueueURL, QueueName string }
	_ = json.Unmarshal(n.Body, &body)
	action := awsapi.Action(n.Service, n.Action)
	switch bucket, object := n.object(); {
	case n.Service == "s3":
		n.add(action, "arn:aws:s3:::"+path.Join(bucket, object), nil)
	case n.Service == "dynamodb":
		n.ofDynamoDB()
	case n.Service == "sqs":
		n.add(action, queueARN(path.Base(body.QueueURL+body.QueueName)), nil)
	case n.Service == "sns":
		n.add(action, n.Params.Get("TopicArn")+n.Params.Get("ResourceArn"), nil)
	case n.Service == "eks":
		n.add(action, Scope.ARN("eks", "cluster/"+strings.Split(n.Path, "/")[2]), nil)
	case n.Service == "route53":
		n.ofRoute53(action)
	case n.Service == "iam":
		n.ofIAM(action)
	case !n.Writes():
		n.add(action, "*", nil)
	case n.Service == "ec2":
		n.ofEC2(action)
	case n.Service == "autoscaling":
		n.add(action, Scope.ARN("autoscaling", "autoScalingGroup:id:autoScalingGroupName/"+n.Params.Get("AutoScalingGroupName")),
			key("autoscaling:TargetGroupARNs", n.list("TargetGroupARNs")...))
	default:
		n.ofBalancing(action)
	}
}

func resourceTags(tags map[string]string) map[string][]string {
	keys := map[string][]string{}
	for name, value := range tags {
		keys["aws:ResourceTag/"+name] = []string{value}
	}
	return keys
}

func (n *needs) ofEC2(action string) {
	create := func(resource string) {
		if n.add(action, Scope.ARN("ec2", resource), nil); n.tagged() {
			n.add("ec2:CreateTags", Scope.ARN("ec2", resource), key("ec2:CreateAction", n.Action))
		}
	}
	switch n.Action {
	case "ImportKeyPair", "DeleteKeyPair":
		create("key-pair/" + n.Params.Get("KeyName"))
	case "CreateSecurityGroup":
		create("security-group/*")
		n.all = append(n.all, iamcheck.Need{Action: action, Resource: Scope.ARN("ec2", "vpc/"+n.Params.Get("VpcId"))})
	case "CreateTags":
		for _, id := range n.list("ResourceId") {
			n.all = append(n.all, n.onExisting(action, id, n.request))
		}
	default:
		n.all = append(n.all, n.onExisting(action, n.Params.Get("GroupId"), nil))
		if strings.HasPrefix(n.Action, "Authorize") {
			create("security-group-rule/*")
		}
	}
}

// findEC2Resource returns the last part of the ARN of a key pair, a security group or a rule, and its tags.
func (n *needs) findEC2Resource(id string) (resource string, tags []ec2types.Tag) {
	client := ec2.NewFromConfig(n.setup)
	unknown := "unknown/" + id
	keys, err := client.DescribeKeyPairs(n.ctx, nil)
	if err == nil && strings.HasPrefix(id, "key-") {
		for _, pair := range keys.KeyPairs {
			if *pair.KeyPairId == id {
				return "key-pair/" + *pair.KeyName, pair.Tags
			}
		}
		return unknown, nil
	}
	groups, err := client.DescribeSecurityGroups(n.ctx, &ec2.DescribeSecurityGroupsInput{GroupIds: []string{id}})
	if err == nil && len(groups.SecurityGroups) > 0 {
		return "security-group/" + id, groups.SecurityGroups[0].Tags
	}
	rules, err := client.DescribeSecurityGroupRules(n.ctx, nil)
	if err != nil {
		return unknown, nil
	}
	for _, rule := range rules.SecurityGroupRules {
		if *rule.SecurityGroupRuleId == id {
			return "security-group-rule/" + id, rule.Tags
		}
	}
	return unknown, nil
}

// onExisting returns the check on a key pair, a security group or a rule.
func (n *needs) onExisting(action, id string, more map[string][]string) iamcheck.Need {
	resource, tags := n.findEC2Resource(id)
	keys := resourceTags(account.Tags(tags))
	maps.Copy(keys, more)
	return iamcheck.Need{Action: action, Resource: Scope.ARN("ec2", resource), Keys: keys}
}

func (n *needs) ofBalancing(action string) {
	for _, read := range readsOfEC2[n.Action] {
		n.all = append(n.all, iamcheck.Need{Action: "ec2:" + read, Resource: "*"})
	}
	if made := map[string]string{"CreateLoadBalancer": "loadbalancer/net/", "CreateTargetGroup": "targetgroup/"}[n.Action]; made != "" {
		resource := Scope.ARN(n.Service, made+n.Params.Get("Name")+"/*")
		if n.add(action, resource, nil); n.tagged() {
			n.add(n.Service+":AddTags", resource, key(n.Service+":CreateAction", n.Action))
		}
		return
	}
	arn := cmp.Or(n.Params.Get("ListenerArn"), n.Params.Get("LoadBalancerArn"), n.Params.Get("TargetGroupArn"), n.Params.Get("ResourceArns.member.1"))
	tags := map[string]string{}
	if found, err := elb.NewFromConfig(n.setup).DescribeTags(n.ctx, &elb.DescribeTagsInput{ResourceArns: []string{arn}}); err == nil {
		for _, tag := range found.TagDescriptions[0].Tags {
			tags[*tag.Key] = aws.ToString(tag.Value)
		}
	}
	arn = strings.Replace(arn, "/app/", "/net/", 1) // Moto's ARNs all say app.
	if n.add(action, arn, resourceTags(tags)); n.Action == "CreateListener" && n.tagged() {
		n.add(n.Service+":AddTags", strings.Replace(arn, ":loadbalancer/", ":listener/", 1)+"/*", nil)
	}
}

func (n *needs) ofRoute53(action string) {
	var body struct {
		Actions []string `xml:"ChangeBatch>Changes>Change>Action"`
		Names   []string `xml:"ChangeBatch>Changes>Change>ResourceRecordSet>Name"`
		Types   []string `xml:"ChangeBatch>Changes>Change>ResourceRecordSet>Type"`
	}
	_ = xml.Unmarshal(n.Body, &body)
	for i, name := range body.Names {
		body.Names[i] = strings.ToLower(strings.TrimSuffix(name, "."))
	}
	resource := "*"
	if _, zone, named := strings.Cut(n.Path, "/hostedzone/"); named {
		resource = "arn:aws:route53:::hostedzone/" + strings.Split(zone, "/")[0]
	}
	n.add(action, resource, map[string][]string{
		action + "Actions":               body.Actions,
		action + "NormalizedRecordNames": body.Names,
		action + "RecordTypes":           body.Types,
	})
}

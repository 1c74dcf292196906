package localcloud

import (
	"context"
	"encoding/json"
	"maps"
	"path"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/fleetward/fleetward/scripts/localcloud/iamcheck"
	"github.com/fleetward/fleetward/shared/cloud/aws/awsapi"
	"github.com/fleetward/fleetward/shared/cloud/aws/permission"
	"github.com/fleetward/fleetward/shared/cloud/aws/policy"
)

// Scope is that of the account AccountID.
var Scope = permission.Scope{Partition: "aws", Region: Region, Account: AccountID}

// audit notes each part of a function's call that its role or session would not allow. The call goes ahead all the same.
func (c *Cloud) audit(ctx context.Context, call Call) {
	role, isFunction := c.roles.Load(call.Caller)
	if assumed, isWriteRole := c.roles.Load(call.issuer); isWriteRole {
		role = assumed
	}
	if !isFunction {
		return
	}
	n := &needs{Call: call, ctx: ctx, scope: c.Scope(), setup: c.Config(Setup), request: map[string][]string{}}
	n.collect()
	for _, need := range n.all {
		if !need.AllowedBy(role.([]policy.Statement)) || call.sessionPolicy != nil && !need.AllowedBy(call.sessionPolicy.Statements) {
			c.mu.Lock()
			c.denials = append(c.denials, call.principal()+" may not "+need.String())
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
	scope   permission.Scope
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
	var body struct{ QueueURL, QueueName, SecretID, Name string }
	_ = json.Unmarshal(n.Body, &body)
	action := awsapi.Action(n.Service, n.Action)
	switch bucket, object := n.object(); {
	case n.Service == "s3":
		n.add(action, "arn:aws:s3:::"+path.Join(bucket, object), nil)
	case n.Service == "dynamodb":
		n.ofDynamoDB()
	case n.Service == "sqs":
		n.add(action, n.scope.ARN("sqs", path.Base(body.QueueURL+body.QueueName)), nil)
	case n.Service == "sns":
		n.add(action, n.Params.Get("TopicArn")+n.Params.Get("ResourceArn"), nil)
	case n.Service == "secretsmanager":
		n.add(action, body.SecretID, nil)
	case n.String() == "ssm:GetParameter":
		n.add(action, n.scope.ARN("ssm", path.Join("parameter", body.Name)), nil)
	case n.Service == "securityhub":
		n.add(action, n.scope.ARN("securityhub", "product/"+n.Account+"/default"), nil)
	case n.String() == "sts:GetCallerIdentity": // It needs no permission.
	case n.Service == "sts":
		n.add(action, n.Params.Get("RoleArn"), nil)
	case n.Service == "eks":
		n.ofEKS(action)
	case n.Service == "route53":
		n.ofRoute53(action)
	case n.Service == "iam":
		n.ofIAM(action)
	case n.Action == "DescribeInstanceAttribute":
		n.onInstance(action, n.Params.Get("InstanceId"), nil)
	case n.Action == "GetManagedPrefixListEntries":
		n.add(action, n.scope.ARN("ec2", "prefix-list/"+n.Params.Get("PrefixListId")), nil)
	case !n.Writes():
		n.add(action, "*", nil)
	case n.Service == "ec2":
		n.ofEC2(action)
	case n.Service == "autoscaling":
		n.ofAutoScaling(action)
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

package localcloud

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge/types"

	"github.com/fleetward/fleetward/shared/cloud/aws/trigger"
)

// trailed lists the services whose writes become events, as under a CloudTrail trail.
var trailed = []string{"autoscaling", "ec2", "eks", "elasticloadbalancing", "iam", "route53", "ssm"}

// emit puts a call on the bus, whatever the rules are: matching is left to moto.
func (c *Cloud) emit(ctx context.Context, call Call, answer reply) error {
	if call.Caller == Setup || !call.Writes() || !slices.Contains(trailed, call.Service) && call.String() != "sns:TagResource" {
		return nil
	}
	detail, err := json.Marshal(trailRecord(call, answer))
	if err != nil {
		return err
	}
	err = c.PutEvent(ctx, call.Region, "aws."+call.Service, trigger.APICall, detail)
	if state := stateAfter[call.String()]; state != "" && answer.ok() {
		for _, match := range instanceID.FindAllSubmatch(answer.body, -1) {
			change := fmt.Appendf(nil, `{"instance-id": %q, "state": %q}`, match[1], state)
			err = errors.Join(err, c.PutEvent(ctx, call.Region, "aws.ec2", trigger.StateChange, change))
		}
	}
	return err
}

var (
	stateAfter = map[string]string{
		"ec2:RunInstances": "running", "ec2:StartInstances": "running", "ec2:StopInstances": "stopped", "ec2:TerminateInstances": "terminated",
	}
	instanceID = regexp.MustCompile(`<instanceId>(i-[0-9a-f]+)<`)
)

// PutEvent puts an event on a region's default bus.
func (c *Cloud) PutEvent(ctx context.Context, region, source, detailType string, detail []byte) error {
	config := c.Config(Setup)
	config.Region = region
	_, err := eventbridge.NewFromConfig(config).PutEvents(ctx, &eventbridge.PutEventsInput{
		Entries: []types.PutEventsRequestEntry{{Source: &source, DetailType: &detailType, Detail: new(string(detail))}},
	})
	return err
}

func trailRecord(call Call, answer reply) map[string]any {
	record := map[string]any{
		"eventVersion": "1.10", "eventID": strings.ToLower(rand.Text()), "eventTime": time.Now().UTC().Format(time.RFC3339),
		"eventSource": call.Service + ".amazonaws.com", "eventName": call.Action, "eventType": "AwsApiCall",
		"awsRegion": call.Region, "recipientAccountId": AccountID, "sourceIPAddress": "127.0.0.1", "readOnly": false,
		"userIdentity": call.Caller.identity(), "requestParameters": nestForm(call.Params), "responseElements": nil,
	}
	switch call.Service {
	case "route53":
		record["requestParameters"] = nestXML(call.Body)
	case "ssm":
		record["requestParameters"] = json.RawMessage(call.Body)
	case "eks":
		record["requestParameters"] = map[string]string{"name": path.Base(path.Dir(call.Path))}
	}
	switch {
	case answer.ok() && json.Valid(answer.body):
		record["responseElements"] = json.RawMessage(answer.body)
	case answer.ok():
		record["responseElements"] = nestXML(answer.body)
	case call.Service == "ec2":
		record["errorCode"] = "Client." + element(answer.body, "Code")
	default:
		record["errorCode"] = element(answer.body, "Code")
	}
	return record
}

// ARN returns the caller as CloudTrail names it.
func (c Caller) ARN() string {
	if role, ok := strings.CutPrefix(string(c), rolePrefix); ok {
		return fmt.Sprintf("arn:aws:sts::%s:assumed-role/%s/%[2]s", AccountID, role)
	}
	return fmt.Sprintf("arn:aws:iam::%s:user/%s", AccountID, c)
}

func roleARN(name string) string { return fmt.Sprintf("arn:aws:iam::%s:role/%s", AccountID, name) }

func (c Caller) identity() map[string]any {
	identity := map[string]any{"type": "IAMUser", "arn": c.ARN(), "accountId": AccountID}
	if role, ok := strings.CutPrefix(string(c), rolePrefix); ok {
		identity["type"] = "AssumedRole"
		identity["sessionContext"] = map[string]any{"sessionIssuer": map[string]any{"type": "Role", "arn": roleARN(role)}}
	}
	return identity
}

// nestForm turns A.1.B=x into {"a": [{"b": "x"}]}. CloudTrail's own nesting differs from call to call.
func nestForm(form url.Values) any {
	root := map[string]any{}
	for key := range form {
		if key == "Action" || key == "Version" {
			continue
		}
		steps := slices.DeleteFunc(strings.Split(key, "."), func(step string) bool { return step == "member" || step == "" })
		node := root
		for i, step := range steps {
			if step = lowerFirst(step); i == len(steps)-1 {
				node[step] = form.Get(key)
				break
			}
			child, ok := node[step].(map[string]any)
			if !ok {
				child = map[string]any{}
				node[step] = child
			}
			node = child
		}
	}
	return numberedToLists(root)
}

func numberedToLists(value any) any {
	node, ok := value.(map[string]any)
	if !ok {
		return value
	}
	for key, child := range maps.Clone(node) {
		node[key] = numberedToLists(child)
	}
	var list []any
	for i := 1; node[strconv.Itoa(i)] != nil; i++ {
		list = append(list, node[strconv.Itoa(i)])
	}
	if list != nil {
		return list
	}
	return node
}

type xmlNode struct {
	XMLName  xml.Name
	Text     string    `xml:",chardata"`
	Children []xmlNode `xml:",any"`
}

func nestXML(body []byte) any {
	var root xmlNode
	if xml.NewDecoder(bytes.NewReader(body)).Decode(&root) != nil {
		return nil
	}
	return root.value()
}

func (n xmlNode) value() any {
	if len(n.Children) == 0 {
		return strings.TrimSpace(n.Text)
	}
	var list []any
	fields := map[string]any{}
	for _, child := range n.Children {
		switch name := lowerFirst(child.XMLName.Local); name {
		case "item", "member", "change":
			list = append(list, child.value())
		case "keyMaterial":
			fields[name] = "<sensitiveDataRemoved>"
		default:
			fields[name] = child.value()
		}
	}
	if list != nil {
		return list
	}
	return fields
}

func lowerFirst(name string) string { return strings.ToLower(name[:1]) + name[1:] }

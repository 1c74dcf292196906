package export

import (
	"bytes"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/fleetward/fleetward/shared/export/desired"
	"github.com/fleetward/fleetward/shared/kops"
	"github.com/fleetward/fleetward/shared/text/printable"
)

type fields = map[string]any

type template struct {
	*desired.Resources
	names                          *namer
	parameters, resources, outputs fields
}

// CloudFormation returns a template with the resources, and parameters for the network, and what it had to leave out.
func CloudFormation(r *desired.Resources) (text []byte, notes []string, err error) {
	t := &template{Resources: r, parameters: fields{}, resources: fields{}, outputs: fields{}}
	t.names = newNamer(r.Cluster, func(words []string) (name string) {
		for i, word := range words {
			if i > 0 && word[0] <= '9' && name[len(name)-1] <= '9' { // Or 10.1.10.0 would be 10.11.0.0.
				name += "x"
			}
			name += strings.ToUpper(word[:1]) + word[1:]
		}
		return name
	})
	t.keyPairs()
	t.iam()
	t.securityGroups()
	if slices.ContainsFunc(r.Profiles, func(p desired.Profile) bool { return !p.Existing }) {
		notes = append(notes, "CloudFormation cannot tag instance profiles. Until you do, `fleetward plan` reports them, with the command.")
	}
	if r.Bastion != nil {
		t.bastion(r.Bastion)
		notes = append(notes, "CloudFormation cannot change an Auto Scaling group that is not its own. "+
			"Attach the bastions' to the output TargetGroupArn.")
	}
	if len(t.resources) == 0 {
		return nil, nil, errors.New("there is no resource to define, and a template needs one")
	}
	whole := fields{
		"AWSTemplateFormatVersion": "2010-09-09",
		"Description":              r.Cluster + ", from fleetward export. Deploy it in " + r.Region + ".",
		"Resources":                t.resources,
	}
	if all := slices.Concat(r.Notes, notes); len(all) > 0 {
		whole["Metadata"] = fields{"Notes": all}
	}
	for name, section := range map[string]fields{"Parameters": t.parameters, "Outputs": t.outputs} {
		if len(section) > 0 {
			whole[name] = section
		}
	}
	text, err = printable.JSON(whole)
	if bytes.Contains(text, []byte("{{resolve:")) {
		return nil, nil, errors.New("the spec holds the text {{resolve:, " +
			"which CloudFormation would replace with a stored value, and cannot escape")
	}
	return text, notes, err
}

func ref(name string) fields { return fields{"Ref": name} }

// define leaves out the properties that are empty.
func (t *template) define(kind string, properties fields, parts ...string) string {
	name := t.names.name("", parts...)
	t.resources[name] = fields{"Type": "AWS::" + kind, "Properties": withoutEmpty(properties)}
	return name
}

func withoutEmpty(properties fields) fields {
	maps.DeleteFunc(properties, func(_ string, value any) bool {
		items, isList := value.([]any)
		return value == "" || isList && len(items) == 0
	})
	return properties
}

// parameter declares one at its first use. What the spec knows is its default.
func (t *template) parameter(kind, known, description string, parts ...string) fields {
	name := t.names.name("", parts...)
	t.parameters[name] = withoutEmpty(fields{"Type": kind, "Default": known, "Description": description})
	return ref(name)
}

func (t *template) vpc() fields {
	return t.parameter("AWS::EC2::VPC::Id", t.Network.VPC.ID, "The cluster's VPC.", "vpc id")
}

func (t *template) zone() fields {
	return t.parameter("AWS::Route53::HostedZone::Id", t.Network.Zone.ID, zoneDescription, "dns zone id")
}

func keyValues(pairs kops.Tags) (list []any) {
	for _, key := range slices.Sorted(maps.Keys(pairs)) {
		list = append(list, fields{"Key": key, "Value": pairs[key]})
	}
	return list
}

func (t *template) keyPairs() {
	for _, key := range t.KeyPairs {
		var name any = key.Name
		if !key.Existing {
			properties := fields{"KeyName": key.Name, "PublicKeyMaterial": key.PublicKey, "Tags": keyValues(key.Tags)}
			name = ref(t.define("EC2::KeyPair", properties, "key pair"))
		}
		if key.Keep {
			maps.Copy(t.resources[t.names.name("", "key pair")].(fields), fields{"DeletionPolicy": "Retain", "UpdateReplacePolicy": "Retain"})
		}
		t.outputs["KeyPairName"] = fields{"Value": name}
	}
}

func (t *template) iam() {
	for _, role := range t.Roles {
		var inline, attached []any
		for _, policy := range role.Inline {
			document := decodePolicy(policy, func(prefix string) any { return fields{"Fn::Join": []any{"", []any{prefix, t.zone()}}} })
			inline = append(inline, fields{"PolicyName": policy.Name, "PolicyDocument": document})
		}
		for _, arn := range role.Attached {
			attached = append(attached, arn)
		}
		t.define("IAM::Role", fields{
			"RoleName":                 role.Name,
			"AssumeRolePolicyDocument": role.Trust,
			"PermissionsBoundary":      role.Boundary,
			"Policies":                 inline,
			"ManagedPolicyArns":        attached,
			"Tags":                     keyValues(role.Tags),
		}, role.Name, "role")
	}
	for _, profile := range t.Profiles {
		if profile.Existing {
			t.outputs[t.names.name("", "shared profile", profile.Name)] = fields{"Value": profile.Name}
		} else {
			role := ref(t.names.name("", profile.Name, "role"))
			t.define("IAM::InstanceProfile", fields{"InstanceProfileName": profile.Name, "Roles": []any{role}}, profile.Name, "profile")
		}
	}
}

func (t *template) groupID(name string) any {
	if !isDefined(t.Resources, name) {
		return name
	}
	return fields{"Fn::GetAtt": []string{t.names.name("", name, "group"), "GroupId"}}
}

// securityGroups defines ingress apart, since groups refer to each other, and egress inside, where it replaces the default.
func (t *template) securityGroups() {
	for _, group := range t.SecurityGroups {
		var egress []any
		for _, rule := range group.Rules {
			properties := fields{"IpProtocol": rule.Protocol, "CidrIp": rule.IPv4, "CidrIpv6": rule.IPv6}
			if rule.HasPorts() {
				properties["FromPort"], properties["ToPort"] = rule.FromPort, rule.ToPort
			}
			if rule.Subnet != "" {
				description := "The IPv4 range of the subnet " + rule.Subnet + ". If sshAccess lists it too, remove it there."
				properties["CidrIp"] = t.parameter("String", "", description, "subnet", rule.Subnet, "cidr")
			}
			if rule.Direction == "egress" {
				egress = append(egress, withoutEmpty(properties))
				continue
			}
			properties["GroupId"] = t.groupID(group.Name)
			properties["SourceSecurityGroupId"] = t.groupID(rule.Group)
			properties["SourcePrefixListId"] = rule.PrefixList
			t.define("EC2::SecurityGroupIngress", properties, ruleParts(group.Name, rule)...)
		}
		if !group.Existing {
			t.define("EC2::SecurityGroup", fields{
				"GroupName":           group.Name,
				"GroupDescription":    group.Description,
				"VpcId":               t.vpc(),
				"SecurityGroupEgress": egress,
				"Tags":                keyValues(group.Tags),
			}, group.Name, "group")
		}
	}
}

func (t *template) bastion(bastion *desired.Bastion) {
	var subnets, groups []any
	for _, subnet := range t.Network.Subnets {
		if slices.Contains(bastion.Subnets, subnet.Name) {
			subnets = append(subnets, t.parameter("AWS::EC2::Subnet::Id", subnet.ID, "The subnet "+subnet.Name+".", "subnet", subnet.Name))
		}
	}
	for _, name := range bastion.SecurityGroups {
		groups = append(groups, t.groupID(name))
	}
	const elb = "ElasticLoadBalancingV2::"
	balancer := t.define(elb+"LoadBalancer", fields{
		"Name":           bastion.Name,
		"Type":           "network",
		"Scheme":         bastion.Scheme,
		"IpAddressType":  bastion.AddressType,
		"Subnets":        subnets,
		"SecurityGroups": groups,
		"Tags":           keyValues(bastion.Tags),
	}, "load balancer")
	group := bastion.TargetGroup
	targets := ref(t.define(elb+"TargetGroup", fields{
		"Name":                       group.Name,
		"VpcId":                      t.vpc(),
		"Protocol":                   "TCP",
		"Port":                       bastion.Port,
		"TargetType":                 "instance",
		"HealthCheckProtocol":        "TCP",
		"HealthCheckIntervalSeconds": group.CheckInterval,
		"HealthyThresholdCount":      group.CheckThreshold,
		"UnhealthyThresholdCount":    group.CheckThreshold,
		"TargetGroupAttributes":      keyValues(group.Attributes),
		"Tags":                       keyValues(group.Tags),
	}, "target group"))
	t.outputs["TargetGroupArn"] = fields{"Value": targets}
	t.define(elb+"Listener", fields{
		"LoadBalancerArn": ref(balancer),
		"Protocol":        "TCP",
		"Port":            bastion.Port,
		"DefaultActions":  []any{fields{"Type": "forward", "TargetGroupArn": targets}},
	}, "listener")
	for _, recordType := range recordTypes(bastion) {
		t.define("Route53::RecordSet", fields{
			"HostedZoneId": t.zone(),
			"Name":         bastion.DNSName + ".",
			"Type":         recordType,
			"AliasTarget": fields{
				"DNSName":              fields{"Fn::GetAtt": []string{balancer, "DNSName"}},
				"HostedZoneId":         fields{"Fn::GetAtt": []string{balancer, "CanonicalHostedZoneID"}},
				"EvaluateTargetHealth": false,
			},
		}, "record", recordType)
	}
}

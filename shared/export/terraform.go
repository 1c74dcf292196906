package export

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"

	"github.com/fleetward/fleetward/shared/export/desired"
	"github.com/fleetward/fleetward/shared/kops"
	"github.com/fleetward/fleetward/shared/text/printable"
)

type terraform struct {
	*desired.Resources
	root  block
	names *namer
	zone  any
}

// Terraform returns a module with the resources, and data sources for the network. It has no provider block.
func Terraform(r *desired.Resources) []byte {
	file := hclwrite.NewEmptyFile()
	t := &terraform{Resources: r, root: block{file.Body()}}
	t.names = newNamer(r.Cluster, func(words []string) string { return strings.ToLower(strings.Join(words, "_")) })
	provider := map[string]any{"source": "registry.terraform.io/hashicorp/aws", "version": ">= 6.0"}
	t.root.add("terraform").add("required_providers").set("aws", provider)
	t.network()
	t.keyPairs()
	t.iam()
	t.securityGroups()
	if r.Bastion != nil {
		t.bastion(r.Bastion)
	}
	heading := fmt.Appendf(nil, "# %s, from `fleetward export`. Apply it with a provider for %s.\n", r.Cluster, r.Region)
	for _, note := range r.Notes {
		heading = fmt.Appendf(heading, "# %s\n", printable.Line(note))
	}
	return append(append(heading, '\n'), hclwrite.Format(file.Bytes())...)
}

// address returns how others refer to a resource, or with the prefix "data." to a data source.
func (t *terraform) address(kind string, parts ...string) expression {
	return expression(kind + "." + t.names.name(kind, parts...))
}

func (t *terraform) define(kind string, parts ...string) (block, expression) {
	address := t.address(kind, parts...)
	labels := strings.Split(string(address), ".")
	if labels[0] != "data" {
		labels = append([]string{"resource"}, labels...)
	}
	return t.root.add(labels[0], labels[1:]...), address
}

func nameTag(name string) kops.Tags {
	if name == "" {
		return nil
	}
	return kops.Tags{kops.NameTag: name}
}

func (t *terraform) vpc() expression { return t.address("data.aws_vpc", "cluster").dot("id") }

func (t *terraform) network() {
	if vpc := t.Network.VPC; vpc != nil {
		b, _ := t.define("data.aws_vpc", "cluster")
		b.set("id", vpc.ID, "tags", nameTag(vpc.NameTag))
	}
	for _, subnet := range t.Network.Subnets {
		b, _ := t.define("data.aws_subnet", subnet.Name)
		switch {
		case subnet.ID != "":
			b.set("id", subnet.ID)
		case subnet.CIDR != "":
			b.set("vpc_id", t.vpc(), "cidr_block", subnet.CIDR)
		default:
			b.set("vpc_id", t.vpc(), "tags", nameTag(subnet.NameTag))
		}
	}
	switch zone := t.Network.Zone; {
	case zone == nil:
	case zone.ID != "":
		t.zone = zone.ID
	case zone.Name != "":
		b, address := t.define("data.aws_route53_zone", "cluster")
		b.set("name", zone.Name, "private_zone", zone.Private)
		t.zone = address.dot("zone_id")
	default:
		t.root.add("variable", "dns_zone_id").set("description", zoneDescription, "type", expression("string"))
		t.zone = expression("var.dns_zone_id")
	}
}

// keyPairs names the region, since nothing else would keep a key pair from going to the wrong one.
func (t *terraform) keyPairs() {
	for _, key := range t.KeyPairs {
		kind := "aws_key_pair"
		if key.Existing {
			kind = "data." + kind
		}
		b, _ := t.define(kind, "cluster")
		b.set("region", t.Region, "key_name", key.Name, "public_key", key.PublicKey, "tags", key.Tags)
		if key.Keep {
			b.add("lifecycle").set("prevent_destroy", true)
		}
	}
}

func (t *terraform) iam() {
	for _, role := range t.Roles {
		b, address := t.define("aws_iam_role", role.Name)
		trust := call("jsonencode", decode(role.Trust, nil))
		b.set("name", role.Name, "permissions_boundary", role.Boundary, "assume_role_policy", trust, "tags", role.Tags)
		for _, policy := range role.Inline {
			document := decodePolicy(policy, func(prefix string) any { return call("format", prefix+"%s", t.zone) })
			b, _ = t.define("aws_iam_role_policy", policy.Name)
			b.set("name", policy.Name, "role", address.dot("name"), "policy", call("jsonencode", document))
		}
		for _, arn := range role.Attached {
			b, _ = t.define("aws_iam_role_policy_attachment", role.Name, arn)
			b.set("role", address.dot("name"), "policy_arn", arn)
		}
	}
	for _, profile := range t.Profiles {
		if profile.Existing {
			b, _ := t.define("data.aws_iam_instance_profile", profile.Name)
			b.set("name", profile.Name)
			continue
		}
		b, _ := t.define("aws_iam_instance_profile", profile.Name)
		b.set("name", profile.Name, "role", t.address("aws_iam_role", profile.Name).dot("name"), "tags", profile.Tags)
	}
}

func (t *terraform) groupID(name string) any {
	if !isDefined(t.Resources, name) {
		return name
	}
	return t.address("aws_security_group", name).dot("id")
}

func (t *terraform) securityGroups() {
	for _, group := range t.SecurityGroups {
		if !group.Existing {
			b, _ := t.define("aws_security_group", group.Name)
			b.set("name", group.Name, "description", group.Description, "vpc_id", t.vpc(), "tags", group.Tags)
		}
		for _, rule := range group.Rules {
			b, _ := t.define("aws_vpc_security_group_"+rule.Direction+"_rule", ruleParts(group.Name, rule)...)
			b.set("security_group_id", t.groupID(group.Name), "ip_protocol", rule.Protocol)
			if rule.HasPorts() {
				b.set("from_port", rule.FromPort, "to_port", rule.ToPort)
			}
			if rule.Subnet != "" {
				cidr := t.address("data.aws_subnet", rule.Subnet).dot("cidr_block")
				b.set("cidr_ipv4", cidr, "count", append(call("contains", statedRanges(group), cidr), tokens(expression("? 0 : 1"))...))
			}
			b.set("cidr_ipv4", rule.IPv4)
			b.set("cidr_ipv6", rule.IPv6)
			b.set("prefix_list_id", rule.PrefixList)
			b.set("referenced_security_group_id", t.groupID(rule.Group))
			b.set("tags", rule.Tags)
		}
	}
}

// statedRanges returns the sources that a looked-up range must not repeat: EC2 refuses a rule twice.
func statedRanges(group desired.SecurityGroup) (ranges []string) {
	for _, rule := range group.Rules {
		if rule.IPv4 != "" && rule.Direction == "ingress" && !slices.Contains(ranges, rule.IPv4) {
			ranges = append(ranges, rule.IPv4)
		}
	}
	return ranges
}

func (t *terraform) bastion(bastion *desired.Bastion) {
	var subnets, groups []any
	for _, name := range bastion.Subnets {
		subnets = append(subnets, t.address("data.aws_subnet", name).dot("id"))
	}
	for _, name := range bastion.SecurityGroups {
		groups = append(groups, t.groupID(name))
	}
	b, balancer := t.define("aws_lb", "bastion")
	b.set("name", bastion.Name)
	b.set("load_balancer_type", "network")
	b.set("internal", bastion.Scheme == "internal")
	b.set("ip_address_type", bastion.AddressType)
	b.set("subnets", subnets)
	b.set("security_groups", groups)
	b.set("tags", bastion.Tags)

	group := bastion.TargetGroup
	b, targets := t.define("aws_lb_target_group", "bastion")
	b.set("name", group.Name)
	b.set("vpc_id", t.vpc())
	b.set("protocol", "TCP")
	b.set("port", bastion.Port)
	b.set("deregistration_delay", group.Attributes["deregistration_delay.timeout_seconds"])
	b.set("connection_termination", group.Attributes["deregistration_delay.connection_termination.enabled"] == "true")
	b.set("tags", group.Tags)
	healthCheck := b.add("health_check")
	healthCheck.set("protocol", "TCP")
	healthCheck.set("interval", group.CheckInterval)
	healthCheck.set("healthy_threshold", group.CheckThreshold)
	healthCheck.set("unhealthy_threshold", group.CheckThreshold)

	b, _ = t.define("aws_lb_listener", "ssh")
	b.set("load_balancer_arn", balancer.dot("arn"), "protocol", "TCP", "port", bastion.Port)
	b.add("default_action").set("type", "forward", "target_group_arn", targets.dot("arn"))

	// The Auto Scaling groups are not ours to make, so those that exist are attached.
	b, scaling := t.define("data.aws_autoscaling_groups", "bastions")
	b.set("names", group.AutoScalingGroups)
	b, _ = t.define("aws_autoscaling_attachment", "bastions")
	b.set("for_each", call("toset", scaling.dot("names")))
	b.set("autoscaling_group_name", expression("each.key"))
	b.set("lb_target_group_arn", targets.dot("arn"))

	for _, recordType := range recordTypes(bastion) {
		b, _ = t.define("aws_route53_record", "bastion", recordType)
		b.set("zone_id", t.zone, "name", bastion.DNSName, "type", recordType)
		b.add("alias").set("name", balancer.dot("dns_name"), "zone_id", balancer.dot("zone_id"), "evaluate_target_health", false)
	}
}

func recordTypes(bastion *desired.Bastion) []string {
	if bastion.DNSName == "" {
		return nil
	}
	return []string{"A", "AAAA"}
}

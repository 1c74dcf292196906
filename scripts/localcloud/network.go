package localcloud

import (
	"fmt"
	"regexp"
	"strings"
)

var networkCorrections = corrections{
	"ec2:CreateSubnet":          addSubnetAttributes,
	"ec2:DescribeSubnets":       addSubnetAttributes,
	"ec2:ModifySubnetAttribute": keepSubnetAttributes,
}

// subnetAttributes are those that moto forgets, by their names in a request and in a reply, with their defaults.
var subnetAttributes = []struct{ request, reply, unset string }{
	{"PrivateDnsHostnameTypeOnLaunch", "hostnameType", "ip-name"},
	{"EnableResourceNameDnsARecordOnLaunch.Value", "enableResourceNameDnsARecord", "false"},
	{"EnableResourceNameDnsAAAARecordOnLaunch.Value", "enableResourceNameDnsAAAARecord", "false"},
}

func keepSubnetAttributes(e *exchange) (reply, error) {
	for _, attribute := range subnetAttributes {
		if e.Params.Has(attribute.request) {
			e.subnetAttributes.Store(e.Params.Get("SubnetId")+attribute.reply, e.Params.Get(attribute.request))
		}
	}
	return e.send()
}

var (
	subnetID = regexp.MustCompile(`<subnetId>[^<]*</subnetId>`)
	// moto prints a Python dictionary here.
	ipv6State = regexp.MustCompile(`<state>\{[^<]*\}</state>`)
	// For an IPv6-only subnet moto counts IPv6 addresses, where EC2 counts the IPv4 ones.
	hugeCount = regexp.MustCompile(`<availableIpAddressCount>\d{11,}`)
)

func addSubnetAttributes(e *exchange) (reply, error) {
	answer, err := e.send()
	answer.body = ipv6State.ReplaceAll(answer.body, []byte("<state>associated</state>"))
	answer.body = hugeCount.ReplaceAll(answer.body, []byte("<availableIpAddressCount>0"))
	answer.body = subnetID.ReplaceAllFunc(answer.body, func(id []byte) []byte {
		var options strings.Builder
		for _, attribute := range subnetAttributes {
			value, _ := e.subnetAttributes.LoadOrStore(element(id, "subnetId")+attribute.reply, attribute.unset)
			fmt.Fprintf(&options, "<%[1]s>%[2]s</%[1]s>", attribute.reply, value)
		}
		return fmt.Appendf(nil, "%s<privateDnsNameOptionsOnLaunch>%s</privateDnsNameOptionsOnLaunch>", id, &options)
	})
	return answer, err
}

// givePorts lets moto take a rule for a protocol that has no ports, such as Calico's IP in IP.
func givePorts(e *exchange) {
	const permission = "IpPermissions.1."
	if protocol := e.Params.Get(permission + "IpProtocol"); protocol != "" && protocol != "-1" && !e.Params.Has(permission+"FromPort") {
		e.Params.Set(permission+"FromPort", "-1")
		e.Params.Set(permission+"ToPort", "-1")
	}
}

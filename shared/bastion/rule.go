package bastion

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// rule is a security group rule in normal form, so that equal rules are ==.
type rule struct {
	egress   bool
	protocol string // tcp, udp, icmp, icmpv6, all, or a number
	from, to int32  // ports, or the ICMP type and code; 0 where the protocol has neither
	// peer is a CIDR without host bits, a prefix list's id, or a security group's key.
	peer string
}

const (
	tcp          = "tcp"
	icmp         = "icmp"
	icmpv6       = "icmpv6"
	allProtocols = "all"
)

var protocolNames = map[string]string{"-1": allProtocols, "1": icmp, "6": tcp, "17": "udp", "58": icmpv6}

// newRule normalises a rule as EC2 reports it.
func newRule(egress bool, protocol string, from, to int32, peer string) rule {
	protocol = strings.ToLower(protocol)
	r := rule{egress: egress, protocol: cmp.Or(protocolNames[protocol], protocol), peer: peer}
	if r.hasPorts() {
		r.from, r.to = from, to
	}
	if prefix, ok := r.prefix(); ok {
		r.peer = prefix.Masked().String()
	}
	return r
}

func sshFrom(peer string) rule { return rule{protocol: tcp, from: sshPort, to: sshPort, peer: peer} }

// tooBigFrom admits "fragmentation needed", which path MTU discovery relies on.
func tooBigFrom(peer string) rule { return rule{protocol: icmp, from: 3, to: 4, peer: peer} }

func icmpv6From(peer string) rule { return rule{protocol: icmpv6, from: -1, to: -1, peer: peer} }

var allEgress = []rule{{egress: true, protocol: allProtocols, peer: "0.0.0.0/0"}, {egress: true, protocol: allProtocols, peer: "::/0"}}

func (r rule) hasPorts() bool { return slices.Contains([]string{tcp, "udp", icmp, icmpv6}, r.protocol) }

func (r rule) prefix() (netip.Prefix, bool) {
	prefix, err := netip.ParsePrefix(r.peer)
	return prefix, err == nil
}

func (r rule) isPrefixList() bool { return strings.HasPrefix(r.peer, "pl-") }

func (r rule) isGroup() bool {
	_, isCIDR := r.prefix()
	return !isCIDR && !r.isPrefixList()
}

func (r rule) isSSH() bool { return r == sshFrom(r.peer) }

func (r rule) admitsSSH() bool {
	return !r.egress && (r.protocol == allProtocols || r.protocol == tcp && r.from <= sshPort && sshPort <= r.to)
}

var privateRanges = []netip.Prefix{
	netip.MustParsePrefix("10.0.0.0/8"), netip.MustParsePrefix("172.16.0.0/12"), netip.MustParsePrefix("192.168.0.0/16"),
	netip.MustParsePrefix("100.64.0.0/10"), netip.MustParsePrefix("fc00::/7"),
}

// isPublic reports whether the peer is a CIDR with any address outside the private ranges and the VPC.
func (r rule) isPublic(vpc []netip.Prefix) bool {
	peer, isCIDR := r.prefix()
	return isCIDR && !slices.ContainsFunc(slices.Concat(privateRanges, vpc), func(private netip.Prefix) bool {
		return private.Bits() <= peer.Bits() && private.Contains(peer.Addr())
	})
}

func (r rule) direction() string {
	if r.egress {
		return "egress"
	}
	return "ingress"
}

// traffic describes the rule without its direction, as in "tcp 22 from 192.0.2.0/24".
func (r rule) traffic() string {
	what := r.protocol
	switch {
	case !r.hasPorts() && r.protocol != allProtocols:
		what = "protocol " + what
	case !r.hasPorts() || r.from == -1 && r.to == -1:
	case r.protocol == icmp || r.protocol == icmpv6:
		what += fmt.Sprintf(" %d/%d", r.from, r.to)
	case r.from == r.to:
		what += fmt.Sprintf(" %d", r.from)
	default:
		what += fmt.Sprintf(" %d-%d", r.from, r.to)
	}
	if r.egress {
		return what + " to " + r.peer
	}
	return what + " from " + r.peer
}

// String is part of the ids of findings, and of what the ledger has seen in place.
func (r rule) String() string { return r.direction() + " " + r.traffic() }

// tagName returns the Name tag that kOps gives the rule in the group. It tags no ICMP rule for an address.
func (r rule) tagName(group string) (name string, tagged bool) {
	source, target := r.peer, group
	if r.isPrefixList() {
		source = "0.0.0.0/0" // kOps's default, when it has no CIDR.
	}
	if r.egress {
		source, target = target, source
	}
	tagged = r.isGroup() || r.protocol != icmp && r.protocol != icmpv6
	return fmt.Sprintf("from-%s-%s-%s-%dto%d-%s", source, r.direction(), r.protocol, r.from, r.to, target), tagged
}

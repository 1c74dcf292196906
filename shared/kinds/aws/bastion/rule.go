package bastion

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// rule is a security group rule in normal form, so that equal rules are ==.
type rule struct {
	egress   bool
	protocol string // tcp, udp, icmp, icmpv6, all, or a number
	from, to int32  // ports, or the ICMP type and code; 0 where the protocol has neither
	peer     peer
}

const (
	tcp          = "tcp"
	icmp         = "icmp"
	icmpv6       = "icmpv6"
	allProtocols = "all"
)

var protocolNames = map[string]string{"-1": allProtocols, "1": icmp, "6": tcp, "17": "udp", "58": icmpv6}

// newRule normalises a rule as EC2 reports it.
func newRule(egress bool, protocol string, from, to int32, peer peer) rule {
	protocol = strings.ToLower(protocol)
	r := rule{egress: egress, protocol: cmp.Or(protocolNames[protocol], protocol), peer: peer}
	if r.hasPorts() {
		r.from, r.to = from, to
	}
	return r
}

func sshFrom(peer peer) rule { return rule{protocol: tcp, from: sshPort, to: sshPort, peer: peer} }

// tooBigFrom admits "fragmentation needed", which path MTU discovery relies on.
func tooBigFrom(peer peer) rule { return rule{protocol: icmp, from: 3, to: 4, peer: peer} }

func icmpv6From(peer peer) rule { return rule{protocol: icmpv6, from: -1, to: -1, peer: peer} }

var allEgress = []rule{
	{egress: true, protocol: allProtocols, peer: cidrPeer("0.0.0.0/0")},
	{egress: true, protocol: allProtocols, peer: cidrPeer("::/0")},
}

func (r rule) hasPorts() bool { return slices.Contains([]string{tcp, "udp", icmp, icmpv6}, r.protocol) }

func (r rule) isSSH() bool { return r == sshFrom(r.peer) }

// isPathMTU reports whether it is one of the ICMP rules that kOps puts beside SSH.
func (r rule) isPathMTU() bool { return r == tooBigFrom(r.peer) || r == icmpv6From(r.peer) }

func (r rule) admitsSSH() bool {
	return !r.egress && (r.protocol == allProtocols || r.protocol == tcp && r.from <= sshPort && sshPort <= r.to)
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
		return what + " to " + r.peer.String()
	}
	return what + " from " + r.peer.String()
}

// String is part of the ids of findings, and of what the ledger has seen in place.
func (r rule) String() string { return r.direction() + " " + r.traffic() }

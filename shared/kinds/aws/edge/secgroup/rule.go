// Package secgroup reads, compares and writes the rules of a cluster's security groups.
// A kind says in a Policy which rules it wants, and what becomes of any other. Owner says which kind that is for each rule.
package secgroup

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/fleetward/fleetward/shared/export/desired"
)

// Rule is a security group rule in normal form, so that equal rules are ==.
type Rule struct {
	Egress   bool
	Protocol string // tcp, udp, icmp, icmpv6, all, or a number
	From, To int32  // ports, or the ICMP type and code; 0 where the protocol has neither
	Peer     Peer
}

// The protocols that have names.
const (
	TCP          = "tcp"
	UDP          = "udp"
	icmp         = "icmp"
	icmpv6       = "icmpv6"
	allProtocols = "all"
)

// SSHPort is where every machine listens for SSH.
const SSHPort = 22

var protocolNames = map[string]string{"-1": allProtocols, "1": icmp, "6": TCP, "17": UDP, "58": icmpv6}

// NewRule normalises a rule as EC2 reports it.
func NewRule(egress bool, protocol string, from, to int32, peer Peer) Rule {
	protocol = strings.ToLower(protocol)
	r := Rule{Egress: egress, Protocol: cmp.Or(protocolNames[protocol], protocol), Peer: peer}
	if r.hasPorts() {
		r.From, r.To = from, to
	}
	return r
}

// TCPFrom admits one port.
func TCPFrom(peer Peer, port int32) Rule {
	return Rule{Protocol: TCP, From: port, To: port, Peer: peer}
}

// AllFrom admits every protocol.
func AllFrom(peer Peer) Rule { return Rule{Protocol: allProtocols, Peer: peer} }

// SSHFrom admits SSH.
func SSHFrom(peer Peer) Rule { return TCPFrom(peer, SSHPort) }

// TooBigFrom admits "fragmentation needed", which path MTU discovery relies on.
func TooBigFrom(peer Peer) Rule { return Rule{Protocol: icmp, From: 3, To: 4, Peer: peer} }

// ICMPv6From admits all of ICMPv6, as kOps does for path MTU discovery.
func ICMPv6From(peer Peer) Rule { return Rule{Protocol: icmpv6, From: -1, To: -1, Peer: peer} }

// PathMTUFrom admits path MTU discovery from a range, or from a prefix list, which may be of either family.
func PathMTUFrom(source Peer) []Rule {
	switch {
	case source.isIPv4():
		return []Rule{TooBigFrom(source)}
	case source.IsCIDR():
		return []Rule{ICMPv6From(source)}
	default:
		return []Rule{TooBigFrom(source), ICMPv6From(source)}
	}
}

// AllEgress lets out everything, over IPv4 and then IPv6.
var AllEgress = []Rule{
	{Egress: true, Protocol: allProtocols, Peer: CIDRPeer("0.0.0.0/0")},
	{Egress: true, Protocol: allProtocols, Peer: CIDRPeer("::/0")},
}

func (r Rule) hasPorts() bool { return slices.Contains([]string{TCP, UDP, icmp, icmpv6}, r.Protocol) }

// IsSSH reports whether it admits tcp 22 and nothing else.
func (r Rule) IsSSH() bool { return r == SSHFrom(r.Peer) }

// IsPathMTU reports whether it is one of the ICMP rules that kOps puts beside SSH and the API.
func (r Rule) IsPathMTU() bool { return r == TooBigFrom(r.Peer) || r == ICMPv6From(r.Peer) }

// Admits reports whether it lets in any of those ports of the protocol.
func (r Rule) Admits(protocol string, ports ...int32) bool {
	isInRange := func(port int32) bool { return r.From <= port && port <= r.To }
	return !r.Egress && (r.Protocol == allProtocols || r.Protocol == protocol && slices.ContainsFunc(ports, isInRange))
}

// AdmitsSSH reports whether it lets in tcp 22, perhaps among much else.
func (r Rule) AdmitsSSH() bool { return r.Admits(TCP, SSHPort) }

// Includes reports whether it lets in all that another rule from the same peer does.
func (r Rule) Includes(other Rule) bool {
	hasRange := r.Protocol == TCP || r.Protocol == UDP
	isWider := r.Protocol == allProtocols || hasRange && r.Protocol == other.Protocol && r.From <= other.From && other.To <= r.To
	return r == other || r.Egress == other.Egress && r.Peer == other.Peer && isWider
}

// Direction returns ingress or egress.
func (r Rule) Direction() string {
	if r.Egress {
		return "egress"
	}
	return "ingress"
}

// Traffic describes the rule without its direction, as in "tcp 22 from 192.0.2.0/24".
func (r Rule) Traffic() string {
	what := r.Protocol
	switch {
	case !r.hasPorts() && r.Protocol != allProtocols:
		what = "protocol " + what
	case !r.hasPorts() || r.From == -1 && r.To == -1:
	case r.Protocol == icmp || r.Protocol == icmpv6:
		what += fmt.Sprintf(" %d/%d", r.From, r.To)
	case r.From == r.To:
		what += fmt.Sprintf(" %d", r.From)
	default:
		what += fmt.Sprintf(" %d-%d", r.From, r.To)
	}
	if r.Egress {
		return what + " to " + r.Peer.String()
	}
	return what + " from " + r.Peer.String()
}

// String is part of the ids of findings, and of what the ledger has seen in place.
func (r Rule) String() string { return r.Direction() + " " + r.Traffic() }

// ByPriority puts SSH first, so that it gets the room if the group is near its quota.
func ByPriority(a, b Rule) int {
	if a.AdmitsSSH() != b.AdmitsSSH() {
		return map[bool]int{true: -1, false: 1}[a.AdmitsSSH()]
	}
	return cmp.Compare(a.String(), b.String())
}

// apiProtocol spells the protocol as EC2 takes it.
func (r Rule) apiProtocol() string {
	if r.Protocol == allProtocols {
		return desired.AllProtocols
	}
	return r.Protocol
}

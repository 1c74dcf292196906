package bastion

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/fleetward/fleetward/shared/config"
)

// peer is the other end of a rule. At most one field is set. A group may be
// called 0.0.0.0/0, so the sort of a peer is never told from its spelling.
type peer struct {
	cidr       netip.Prefix // without host bits
	prefixList string
	group      string // a security group's key
}

func cidrPeer(text string) peer {
	prefix, _ := netip.ParsePrefix(text)
	return peer{cidr: prefix.Masked()}
}

func groupPeer(key string) peer { return peer{group: key} }

// specPeer returns the peer for an entry of sshAccess or nodePortAccess, which holds no group.
func specPeer(source config.Source) peer {
	if strings.HasPrefix(string(source), "pl-") {
		return peer{prefixList: string(source)}
	}
	return cidrPeer(string(source))
}

func (p peer) isCIDR() bool       { return p.cidr.IsValid() }
func (p peer) isIPv4() bool       { return p.cidr.Addr().Is4() }
func (p peer) isPrefixList() bool { return p.prefixList != "" }
func (p peer) isGroup() bool      { return p.group != "" }

func (p peer) String() string {
	if p.isCIDR() {
		return p.cidr.String()
	}
	return p.prefixList + p.group
}

// isWithin reports whether the peer is a CIDR that lies wholly in one of the ranges.
func (p peer) isWithin(ranges []netip.Prefix) bool {
	return p.isCIDR() && slices.ContainsFunc(ranges, func(outer netip.Prefix) bool {
		return outer.Bits() <= p.cidr.Bits() && outer.Contains(p.cidr.Addr())
	})
}

var privateRanges = []netip.Prefix{
	netip.MustParsePrefix("10.0.0.0/8"), netip.MustParsePrefix("172.16.0.0/12"), netip.MustParsePrefix("192.168.0.0/16"),
	netip.MustParsePrefix("100.64.0.0/10"), netip.MustParsePrefix("fc00::/7"),
}

// isPublic reports whether the peer is a CIDR with any address outside the private ranges and the VPC.
func (p peer) isPublic(vpc []netip.Prefix) bool {
	return p.isCIDR() && !p.isWithin(privateRanges) && !p.isWithin(vpc)
}

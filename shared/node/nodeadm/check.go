package nodeadm

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/fleetward/fleetward/shared/node"
	"github.com/fleetward/fleetward/shared/node/nodeip"
)

// Rule is the step of the kubelet's choice that gave an address.
type Rule string

// The rules, in the order in which they are tried.
const (
	ByFlag         Rule = "node-ip"
	ByName         Rule = "node-name"
	ByDefaultRoute Rule = "default-route"
)

const codeNotLocal = "address-not-on-host"

// Report is the public format of a check.
type Report struct {
	Cluster string       `json:"cluster"`
	Verdict node.Verdict `json:"verdict"`
	// Address is empty where the kubelet would find none.
	Address netip.Addr    `json:"address"`
	Rule    Rule          `json:"rule"`
	Ranges  nodeip.Ranges `json:"remoteNodeNetworks"`
	Reasons []node.Reason `json:"reasons"`
	// Alternatives are the host's other addresses that would pass.
	Alternatives []netip.Addr `json:"alternatives"`
	Remedy       string       `json:"remedy,omitempty"`
}

func isUsable(address netip.Addr) bool { return address.Is4() && nodeip.Usable(address) == nil }

// pick follows the kubelet. An error means that it would find no address.
func pick(ctx context.Context, c Config, host Host, local []netip.Addr) (netip.Addr, Rule, error) {
	if c.NodeIP.IsValid() {
		return c.NodeIP, ByFlag, nil
	}
	if c.NodeName != "" {
		for _, address := range host.Resolve(ctx, c.NodeName) {
			if isUsable(address) && slices.Contains(local, address) {
				return address, ByName, nil
			}
		}
	}
	address, err := host.DefaultRouteAddress()
	return address, ByDefaultRoute, err
}

// Check judges the address that the kubelet will pick. The ranges' error, if any, leaves that part unknown.
func Check(ctx context.Context, c Config, host Host, ranges node.Answer[nodeip.Ranges]) (Report, error) {
	local, err := host.Addresses()
	if err != nil {
		return Report{}, fmt.Errorf("reading this host's addresses: %w", err)
	}
	r := node.NewResult(c.Cluster, "")
	address, rule, err := pick(ctx, c, host, local)
	switch unusable := nodeip.Usable(address); {
	case err != nil:
		r.Reject(node.CodeNoAddress, "The kubelet would find no address: %v.", err)
	case unusable != nil:
		r.Reject(node.CodeAddressUnusable, "Its address cannot be a node's: %v.", unusable)
	case !address.Is4():
		r.Reject(node.CodeAddressUnusable, "Its address %s is IPv6, and a hybrid node's must be IPv4.", address)
	case !slices.Contains(local, address):
		r.Reject(codeNotLocal, "Its address %s is not on any interface of this host.", address)
	}
	if r.Readable(ranges.Err) && (isUsable(address) || len(ranges.Value) == 0) {
		r.CheckRemoteAddresses(time.Time{}, []netip.Addr{address}, ranges.Value)
	}
	report := Report{
		Cluster: c.Cluster, Verdict: r.Verdict, Address: address, Rule: rule, Reasons: r.Reasons,
		Ranges: append(nodeip.Ranges{}, ranges.Value...),
		Alternatives: slices.DeleteFunc(append([]netip.Addr{}, local...), func(other netip.Addr) bool {
			return other == address || !isUsable(other) || !ranges.Value.Contain(other)
		}),
	}
	report.Remedy = remedy(r, report.Alternatives)
	return report, nil
}

func remedy(r node.Result, alternatives []netip.Addr) string {
	switch {
	case r.Verdict == node.Verified:
		return ""
	case r.Verdict == node.Unknown:
		return "Check without AWS: give the cluster's ranges in --remote-node-cidrs."
	case r.Has(node.CodeNoRemoteNetworks):
		return "Give the cluster remote node networks, with `aws eks update-cluster-config --remote-network-config`."
	case len(alternatives) > 0:
		return fmt.Sprintf("Add --node-ip=%s as the last of spec.kubelet.flags.", alternatives[0])
	default:
		return "Give this host an address in the remote node networks and name it in --node-ip, " +
			"or add its network to them with `aws eks update-cluster-config --remote-network-config`."
	}
}

package nodeadm

import (
	"context"
	"net"
	"net/netip"

	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/fleetward/fleetward/shared/node/nodeip"
)

// Host is a machine's network.
type Host interface {
	Addresses() ([]netip.Addr, error)
	// Resolve returns nothing for a name that cannot be resolved.
	Resolve(ctx context.Context, name string) []netip.Addr
	DefaultRouteAddress() (netip.Addr, error)
}

// ThisHost is the machine that the program runs on.
type ThisHost struct{}

// Addresses implements Host.
func (ThisHost) Addresses() (addresses []netip.Addr, err error) {
	found, err := net.InterfaceAddrs()
	for _, address := range found {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil {
			addresses = append(addresses, prefix.Addr())
		}
	}
	return addresses, err
}

// Resolve implements Host. Like the kubelet, it takes a failure for no answer.
func (ThisHost) Resolve(ctx context.Context, name string) []netip.Addr {
	found, _ := net.DefaultResolver.LookupHost(ctx, name)
	return nodeip.Parse(found...)
}

// DefaultRouteAddress implements Host, with the kubelet's own code.
func (ThisHost) DefaultRouteAddress() (netip.Addr, error) {
	found, err := utilnet.ResolveBindAddress(nil)
	address, _ := netip.AddrFromSlice(found)
	return address.Unmap(), err
}

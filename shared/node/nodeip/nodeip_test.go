package nodeip

import (
	"net/netip"
	"testing"

	"pgregory.net/rapid"

	"github.com/fleetward/fleetward/scripts/property"
)

func TestEveryAddressIsALiteralAndNoHostNameIs(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		size := rapid.SampledFrom([]int{4, 16}).Draw(t, "size")
		address, _ := netip.AddrFromSlice(rapid.SliceOfN(rapid.Byte(), size, size).Draw(t, "address"))
		name := rapid.StringMatching(`([a-z0-9-]{1,9}\.){0,4}[a-z][a-z0-9-]{0,9}`).Draw(t, "name")
		if !IsLiteral(address.String()) || IsLiteral(name) {
			t.Fatalf("%s: %t, %s: %t", address, IsLiteral(address.String()), name, IsLiteral(name))
		}
	})
}

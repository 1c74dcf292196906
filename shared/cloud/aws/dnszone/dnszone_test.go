package dnszone

import (
	"strings"
	"testing"

	"github.com/fleetward/fleetward/shared/kops"
)

func TestChooseZone(t *testing.T) {
	zones := []Zone{
		{"top", "example.com", false},
		{"near", "eu.example.com", false},
		{"inside", "example.com", true},
		{"lookalike", "u.example.com", false},
		{"twin1", "twin.org", false},
		{"twin2", "twin.org", false},
	}
	for _, row := range []struct {
		dnsZone string
		dns     kops.DNSType
		want    string
	}{
		{"", "", "near"},
		{"", kops.PrivateDNS, "inside"},
		{"Example.com.", "Public", "top"},
		{"twin.org", "", "spec.dnsZone: 2 public zones are called twin.org"},
		{"twin.org", kops.PrivateDNS, "spec.dnsZone: no private zone"},
	} {
		z, err := choose(&kops.Cluster{Name: "prod.eu.example.com", Spec: kops.Spec{DNSZone: row.dnsZone, DNS: row.dns}}, zones)
		if z.ID != row.want && (err == nil || !strings.HasPrefix(err.Error(), row.want)) {
			t.Errorf("%+v: got %+v, %v", row, z, err)
		}
	}
}

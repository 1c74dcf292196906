package nodeadm_test

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	. "github.com/fleetward/fleetward/scripts/localcloud/cloudtest"
	"github.com/fleetward/fleetward/scripts/property"
	"github.com/fleetward/fleetward/shared/node"
	"github.com/fleetward/fleetward/shared/node/nodeadm"
	"github.com/fleetward/fleetward/shared/node/nodeip"
)

const code = "ExampleActivation/Code+0"

func example(t testing.TB) string {
	return string(Must(os.ReadFile("../../../examples/nodeConfig.yaml"))(t))
}

func withFlags(t *testing.T, flags string) []byte {
	return []byte(strings.Replace(example(t), "\n      - --node-labels=site=lab", " ["+flags+"]", 1))
}

type host struct{ route, resolves string }

func (host) Addresses() ([]netip.Addr, error) {
	return nodeip.Parse("127.0.0.1", "169.254.1.1", "10.18.0.1", "10.0.0.7", "100.64.3.3", "2001:db8::1"), nil
}

func (h host) Resolve(_ context.Context, name string) []netip.Addr {
	if name == "" {
		panic("looked up no name")
	}
	return nodeip.Parse(strings.Fields(h.resolves)...)
}

func (h host) DefaultRouteAddress() (netip.Addr, error) { return netip.ParseAddr(h.route) }

func TestEachStepOfTheChoice(t *testing.T) {
	for _, row := range []struct {
		flags, name string
		host        host
		want        string
	}{
		{"", "", host{"10.0.0.7", ""}, "10.0.0.7 default-route verified"},
		{"", "", host{"10.18.0.1", "10.0.0.7"}, "10.18.0.1 default-route rejected address-outside"},
		{"", "", host{"2001:db8::1", ""}, "2001:db8::1 default-route rejected address-unusable"},
		{"", "", host{}, "invalid IP default-route rejected no-address"},
		{"", "n", host{"10.18.0.1", "2001:db8::1 127.0.0.1 10.0.0.8 100.64.3.3 10.0.0.7"}, "100.64.3.3 node-name verified"},
		{"", "n", host{"10.0.0.7", "127.0.0.1 10.0.0.8"}, "10.0.0.7 default-route verified"},
		{"--node-ip=10.0.0.7", "n", host{"10.18.0.1", "100.64.3.3"}, "10.0.0.7 node-ip verified"},
		{"--node-ip=junk, --node-ip 10.0.0.7", "", host{}, "10.0.0.7 node-ip verified"},
		{"--node_ip, 10.0.0.7, --v=2", "", host{}, "10.0.0.7 node-ip verified"},
		{`'--v=2 --node-ip="10.0.0.7"'`, "", host{}, "10.0.0.7 node-ip verified"},
		{"--node-ip=10.18.0.1, --node-ip=0.0.0.0", "", host{"10.0.0.7", ""}, "10.0.0.7 default-route verified"},
		{"--node-ip=10.0.0.8", "", host{}, "10.0.0.8 node-ip rejected address-not-on-host"},
		{"--node-ip=127.0.0.1", "", host{}, "127.0.0.1 node-ip rejected address-unusable"},
		{"--node-ip=169.254.1.1", "", host{}, "169.254.1.1 node-ip rejected address-unusable"},
		{"--node-ip=224.0.0.1", "", host{}, "224.0.0.1 node-ip rejected address-unusable"},
	} {
		c := Must(nodeadm.Parse("n.yaml", withFlags(t, row.flags)))(t)
		c.NodeName = row.name
		var ranges nodeip.Ranges
		ranges.Add("10.0.0.0/16", "192.168.0.0/16", "100.64.0.0/10")
		report := Must(nodeadm.Check(t.Context(), c, row.host, node.Answer[nodeip.Ranges]{Value: ranges}))(t)
		got := fmt.Sprint(report.Address, " ", report.Rule, " ", report.Verdict)
		for _, reason := range report.Reasons {
			got += " " + reason.Code
		}
		if got != row.want || report.Verdict == node.Rejected && !strings.Contains(report.Remedy, "--node-ip=10.0.0.7") {
			t.Errorf("%+v: got %s, and %s", row, got, report.Remedy)
		}
	}
}

func TestWithoutRangesNothingPasses(t *testing.T) {
	unread := node.Answer[nodeip.Ranges]{Err: errors.New("denied")}
	for _, row := range []struct {
		route  string
		ranges node.Answer[nodeip.Ranges]
		want   node.Verdict
	}{{"10.0.0.7", node.Answer[nodeip.Ranges]{}, node.Rejected}, {"10.0.0.7", unread, node.Unknown}, {"10.0.0.8", unread, node.Rejected}} {
		if got := Must(nodeadm.Check(t.Context(), nodeadm.Config{}, host{route: row.route}, row.ranges))(t); got.Verdict != row.want {
			t.Errorf("%+v: got %+v", row, got)
		}
	}
}

func TestABadFileNamesItsCause(t *testing.T) {
	for _, row := range [][3]string{
		{"--node-labels=site=lab", "--node-ip=10.0.0.7,10.0.0.8", "is a list"},
		{"--node-labels=site=lab", "--node-ip=2001:db8::1", "IPv6"},
		{"--node-labels=site=lab", "--node-ip=10.0.0.256", `"10.0.0.256" is not an IP address`},
		{"--node-labels=site=lab", "--node-ip=" + code, "not an IP address"},
		{"\n      - --node-labels=site=lab", " [--node-ip=10.0.0.7,10.0.0.8]", "is a list"},
		{"--node-labels=site=lab", "--node-ip= 10.0.0.7", "stray space"},
		{"--node-labels=site=lab", "--node-ip:10.0.0.7", "write --node-ip=ADDRESS"},
		{"--node-labels=site=lab", "--node-ip", "has no value"},
		{"--node-labels=site=lab", "–node-ip=10.0.0.7", "two dashes"},
		{"--node-labels=site=lab", "--hostname-override x", "--hostname-override is not allowed"},
		{"kind: NodeConfig", "kind: Cluster", "must be NodeConfig"},
		{"v1alpha1", "v1", "apiVersion"},
		{"us-east-1", "us-east-1a", "spec.cluster.region"},
		{"hybrid:", "other:", "exactly one of ssm and iamRolesAnywhere"},
		{"ssm:", "iamRolesAnywhere:", "nodeName"},
		{code, "*ExampleActivation", "unknown anchor"},
	} {
		_, err := nodeadm.Parse("n.yaml", []byte(strings.Replace(example(t), row[0], row[1], 1)))
		if err == nil || !strings.Contains(err.Error(), row[2]) || strings.Contains(err.Error(), "ExampleActivation") {
			t.Errorf("%s: got %v", row[1], err)
		}
	}
}

func TestNoSlipOfTheHandPrintsTheActivationCode(t *testing.T) {
	original := strings.Split(example(t), "\n")
	property.Check(t, func(t *rapid.T) {
		lines := slices.Clone(original)
		line := rapid.IntRange(0, len(lines)-1)
		for range rapid.IntRange(1, 3).Draw(t, "slips") {
			at := line.Draw(t, "line")
			lines[at] = rapid.SampledFrom([]string{
				"", " " + lines[at], "\t" + lines[at], strings.Replace(lines[at], ": ", ":", 1), lines[at] + " " + code, "          activationCode:" + code,
			}).Draw(t, "slip")
		}
		if c, err := nodeadm.Parse("n.yaml", []byte(strings.Join(lines, "\n"))); strings.Contains(fmt.Sprint(c, err), "ExampleActivation") {
			t.Fatal(c, err)
		}
	})
}

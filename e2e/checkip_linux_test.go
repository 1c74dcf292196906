package e2e

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/fleetward/fleetward/scripts/localcloud/cloudtest"
)

func (b *bench) nodeConfig(flags string) string {
	return b.write("node.yaml", replaced(readText(b.t, "../examples/nodeConfig.yaml"), "--node-labels=site=lab", "--v=2 "+flags))
}

func TestCheckIPOnAHostOfItsOwn(t *testing.T) {
	b := newBench(t)
	const network = `ip link add lan type veth peer name vpn && ip addr add 10.18.0.1/24 dev lan && ip addr add 100.64.3.3/24 dev vpn &&
		ip link set lo up && ip link set lan up && ip link set vpn up && ip route add default via 10.18.0.254 && exec "$@"`
	b.wrapper = []string{"unshare", "--user", "--map-root-user", "--net", "sh", "-c", network, "sh"}
	b.env = append(b.env, "PATH="+os.Getenv("PATH")+":/usr/sbin:/sbin")
	probe := exec.Command(b.wrapper[0], append(b.wrapper[1:], "true")...)
	probe.Env = b.env
	if output, err := probe.CombinedOutput(); err != nil {
		t.Skipf("NOT TESTED: this needs iproute2, and leave to make a network namespace: %v: %s", err, output)
	}
	check := func(code int, flags, cidrs string, args ...string) run {
		t.Helper()
		r := b.cli(code, append([]string{"check-ip", "--node-config", b.nodeConfig(flags), "--remote-node-cidrs", cidrs}, args...)...)
		if strings.Contains(r.stdout+r.stderr, "ExampleActivation") {
			t.Error("it printed the activation code")
		}
		return r
	}
	check(0, "", "10.18.0.0/16").says("10.18.0.1, from the interface that holds the default route")
	check(2, "", "10.0.0.0/16, 192.168.0.0/16").says("10.18.0.1 is outside", "10.0.0.0/16, 192.168.0.0/16", "Remedy: Give this host")
	check(2, "", "100.64.0.0/10").says("also has 100.64.3.3", "Add --node-ip=100.64.3.3")
	check(0, "--node-ip=10.18.0.1 --node-ip 100.64.3.3", "100.64.0.0/10", "-o", "json").says(`"address": "100.64.3.3"`, `"rule": "node-ip"`, `"reasons": []`)
	check(0, "--node-ip=100.64.3.3 --node-ip=0.0.0.0", "10.18.0.0/16").says("default route")
	check(2, "--node-ip=10.18.0.2", "10.18.0.0/16").says("not on any interface")
	check(1, "--node-ip=::1", "10.18.0.0/16").failsInOneLine("IPv6")
	check(1, "", "10.18.0.0/33").failsInOneLine("--remote-node-cidrs", "10.18.0.0/33")
	check(1, "", "10.18.0.0/1").failsInOneLine("from /8 to /32")
	check(1, "", "").failsInOneLine("--remote-node-cidrs")

	// Nothing listens on this namespace's own loopback.
	b.env = append(b.env, "AWS_MAX_ATTEMPTS=1")
	b.cli(3, "check-ip", "--node-config", b.nodeConfig("")).says("10.18.0.1", "got no answer", "--remote-node-cidrs")

	// The cloud is reached through a socket file that the namespace shares.
	b.createEKS()
	b.wrapper = append(b.wrapper, b.relay()...)
	b.cli(2, "check-ip", "--node-config", b.nodeConfig("")).says("no-remote-networks")
	b.setRanges("10.18.0.0/16")
	b.cli(0, "check-ip", "--node-config", "file://"+b.nodeConfig("")).says("networks of edge are 10.18.0.0/16")
}

// relay returns a command that runs another with the local cloud on its own loopback.
func (b *bench) relay() []string {
	socket := filepath.Join(b.cloud.Dir, "cloud.sock")
	listener := Must(net.Listen("unix", socket))(b.t)
	b.t.Cleanup(func() { _ = listener.Close() })
	go func() {
		_ = http.Serve(listener, httputil.NewSingleHostReverseProxy(Must(url.Parse(b.cloud.URL))(b.t)))
	}()
	return []string{"env", relayVariable + "=" + socket, Must(os.Executable())(b.t)}
}

const relayVariable = "TEST_RELAY_SOCKET"

// The test binary is also the relay's other end, inside the namespace.
func init() {
	socket := os.Getenv(relayVariable)
	if socket == "" {
		return
	}
	server := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(&url.URL{Scheme: "http", Host: "127.0.0.1"}) },
		Transport: &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) { return net.Dial("unix", socket) }},
	})
	cmd := exec.Command(os.Args[1], os.Args[2:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), "AWS_ENDPOINT_URL="+server.URL), os.Stdout, os.Stderr
	_ = cmd.Run()
	os.Exit(cmd.ProcessState.ExitCode())
}

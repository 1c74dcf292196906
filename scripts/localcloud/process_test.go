package localcloud

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

const slowServerPorts = "SLOW_SERVER_PORTS"

// The runtime emulator opens its two ports in either order, and a function that finds its own closed ends at once.
func TestAServerHasStartedOnlyWhenEveryPortIsOpen(t *testing.T) {
	if ports := os.Getenv(slowServerPorts); ports != "" {
		openOneByOne(t, strings.Fields(ports))
		return
	}
	var ports []string
	for range 2 {
		port, err := freePort()
		if err != nil {
			t.Fatal(err)
		}
		ports = append(ports, port)
	}
	for _, order := range []string{ports[0] + " " + ports[1], ports[1] + " " + ports[0]} {
		log, env := filepath.Join(t.TempDir(), "log"), []string{slowServerPorts + "=" + order}
		server, err := startProcess(t.Context(), log, env, ports, os.Args[0], "-test.run=^"+t.Name()+"$")
		if err != nil {
			t.Fatal(err)
		}
		for _, port := range ports {
			if !listensOn(port) {
				t.Errorf("with the order %s, the start ended before port %s was open", order, port)
			}
		}
		server.stop()
	}
}

// openOneByOne serves until the test kills it.
func openOneByOne(t *testing.T, ports []string) {
	for _, port := range ports {
		listener, err := net.Listen("tcp", "127.0.0.1:"+port)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = listener.Close() })
		time.Sleep(200 * time.Millisecond)
	}
	time.Sleep(time.Hour)
}

package localcloud

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"
)

// process is a server that the local cloud has started.
type process struct {
	pid    int
	exited chan struct{}
}

// startProcess runs a program with its output appended to a log, and waits until it listens on the port.
func startProcess(ctx context.Context, log string, env []string, port, program string, args ...string) (*process, error) {
	output, err := os.OpenFile(log, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return nil, err
	}
	defer output.Close()
	cmd := exec.Command(program, args...)
	cmd.Env, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = env, output, output, ownGroup()
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &process{pid: cmd.Process.Pid, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait()
		close(p.exited)
	}()
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	for {
		if connection, err := net.Dial("tcp", "127.0.0.1:"+port); err == nil {
			return p, connection.Close()
		}
		select {
		case <-p.exited:
			text, _ := os.ReadFile(log)
			return nil, fmt.Errorf("%s ended at once:\n%s", program, text)
		case <-ctx.Done():
			p.stop()
			return nil, ctx.Err()
		case <-time.After(5 * time.Millisecond):
		}
	}
}

func (p *process) stop() {
	if p != nil {
		_ = killGroup(p.pid)
		<-p.exited
	}
}

func killGroup(pid int) error { return syscall.Kill(-pid, syscall.SIGKILL) }

// Ports are taken from below the range that the system hands out, where any connection could take one before its server listens.
const firstPort, portCount = 12_000, 20_000

var (
	portOffset = rand.Int64N(portCount)
	portsTried atomic.Int64
)

func freePorts(count int) (ports []string, err error) {
	for range portCount {
		port := strconv.FormatInt(firstPort+(portOffset+portsTried.Add(1))%portCount, 10)
		var listener net.Listener
		listener, err = net.Listen("tcp", "127.0.0.1:"+port)
		if err != nil {
			continue
		}
		_ = listener.Close()
		ports = append(ports, port)
		if len(ports) == count {
			return ports, nil
		}
	}
	return nil, fmt.Errorf("no port is free: %w", err)
}

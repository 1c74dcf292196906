package localcloud

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// process is a server that the local cloud has started.
type process struct {
	pid    int
	exited chan struct{}
}

// startProcess runs a program with its output appended to a log, and waits until it listens on every port.
func startProcess(ctx context.Context, log string, env, ports []string, program string, args ...string) (*process, error) {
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
		if listensOnAll(ports) {
			return p, nil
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

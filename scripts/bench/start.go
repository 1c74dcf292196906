package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/fleetward/fleetward/scripts/localcloud"
	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/kinds"
)

// coldStarts takes turns, so that whatever else the machine does weighs on each alike.
func (b *bench) coldStarts(ctx context.Context) error {
	const runs = 51
	packages := []string{"scripts/bench/empty", "functions/" + config.Remediate}
	for _, kind := range kinds.Deployed {
		packages = append(packages, "functions/"+kind.Name.FunctionName())
	}
	times, sizes := make([][]time.Duration, len(packages)), make([]int64, len(packages))
	for run := range runs * len(packages) {
		i := run % len(packages)
		program, err := b.cloud.Build(ctx, packages[i])
		if err != nil {
			return err
		}
		took, err := b.timeStart(ctx, program)
		info, missing := os.Stat(program)
		if err = errors.Join(err, missing); err != nil {
			return err
		}
		times[i], sizes[i] = append(times[i], took), info.Size()
	}
	median := func(i int) float64 { return slices.Sorted(slices.Values(times[i]))[runs/2].Seconds() * 1000 }
	b.row("Start to first response: an empty function", median(0), 0, "ms", fmt.Sprintf("%.1f MB", float64(sizes[0])/1e6))
	for i := 1; i < len(packages); i++ {
		b.row("  "+path.Base(packages[i]), median(i)/median(0), 4, "times that", fmt.Sprintf("%.1f ms, %.1f MB", median(i), float64(sizes[i])/1e6))
	}
	return nil
}

// timeStart plays Lambda's runtime API, with one event that takes no call to answer. The emulator's own start would drown the function's.
func (b *bench) timeStart(ctx context.Context, program string) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	var sent atomic.Bool
	answered := make(chan time.Time, 1)
	runtime := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Method == http.MethodPost:
			answered <- time.Now()
			w.WriteHeader(http.StatusAccepted)
		case sent.Swap(true):
			<-r.Context().Done()
		default:
			w.Header().Set("Lambda-Runtime-Aws-Request-Id", "1")
			w.Header().Set("Lambda-Runtime-Deadline-Ms", fmt.Sprint(time.Now().Add(time.Minute).UnixMilli()))
			fmt.Fprint(w, `{"Records": []}`)
		}
	}))
	defer runtime.Close()
	cmd := exec.CommandContext(ctx, program)
	cmd.Env = append(b.cloud.Variables("bench"), "AWS_LAMBDA_RUNTIME_API="+strings.TrimPrefix(runtime.URL, "http://"),
		config.PathVariable+"="+b.settings, config.TableVariable+"="+localcloud.Table, config.TopicVariable+"=unused")
	began := time.Now()
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }()
	select {
	case at := <-answered:
		return at.Sub(began), nil
	case <-ctx.Done():
		return 0, fmt.Errorf("%s did not answer: %w", path.Base(program), ctx.Err())
	}
}

package localcloud

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Function is a real function binary under AWS's Lambda runtime emulator.
type Function struct {
	Name          string
	Caller        Caller
	DeadLetterURL string

	program, log string
	env          []string
	queueURL     string
	queueARN     string
	batchSize    int

	// invoking keeps to one invoke at a time; more crash the emulator.
	invoking sync.Mutex
	mu       sync.Mutex
	emulator *process
	url      string
}

// emulatorClient keeps no connection, since the emulator may be killed at any time.
var emulatorClient = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}

// Invoke sends the function a payload, and decodes its answer. A function that is not running is started.
func (f *Function) Invoke(ctx context.Context, payload, answer any) error {
	body, err := json.Marshal(payload)
	if err == nil {
		body, err = f.send(ctx, body, "")
	}
	if err != nil {
		return err
	}
	if isFailure(body) {
		return fmt.Errorf("%s failed: %s", f.Name, body)
	}
	return json.Unmarshal(body, answer)
}

// isFailure reads the body, since the emulator answers 200 for a function's error too.
func isFailure(body []byte) bool {
	var failure struct{ ErrorMessage, ErrorType string }
	return json.Unmarshal(body, &failure) != nil || failure.ErrorMessage+failure.ErrorType != ""
}

const clientContextHeader = "X-Amz-Client-Context"

func (f *Function) send(ctx context.Context, payload []byte, clientContext string) ([]byte, error) {
	f.invoking.Lock()
	defer f.invoking.Unlock()
	url, err := f.start(ctx)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(payload))
	if err != nil {
		return nil, err
	}
	request.Header.Set(clientContextHeader, clientContext)
	response, err := emulatorClient.Do(request)
	if err != nil {
		return nil, fmt.Errorf("%s did not answer: %w", f.Name, err)
	}
	defer response.Body.Close()
	return io.ReadAll(response.Body)
}

// invoke answers Lambda's own API, which moto could do only with Docker.
func (c *Cloud) invoke(ctx context.Context, call Call) (reply, error) {
	get, known := c.invokable.Load(path.Base(path.Dir(call.Path)))
	if !known {
		return refuse(call, http.StatusNotFound, "ResourceNotFoundException", "Function not found"), nil
	}
	f, err := get.(func(context.Context) (*Function, error))(ctx)
	if err != nil {
		return reply{}, err
	}
	answer := reply{status: http.StatusOK, header: http.Header{}}
	answer.body, err = f.send(ctx, call.Body, call.ClientContext)
	if isFailure(answer.body) {
		answer.header.Set("X-Amz-Function-Error", "Unhandled")
	}
	return answer, err
}

// Setenv gives the function a variable, from its next cold start on.
func (f *Function) Setenv(name, value string) { f.env = append(f.env, name+"="+value) }

// Copy returns a second instance of the function, with more variables. Kill it when it has served.
func (f *Function) Copy(variables ...string) *Function {
	return &Function{Name: f.Name, Caller: f.Caller, program: f.program, log: f.log + rand.Text(), env: slices.Concat(f.env, variables)}
}

func (f *Function) start(ctx context.Context) (string, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.emulator != nil {
		return f.url, nil
	}
	emulator, err := Tool("aws-lambda-rie")
	if err != nil {
		return "", err
	}
	port, err := freePort()
	if err != nil {
		return "", err
	}
	runtimePort, err := freePort()
	if err != nil {
		return "", err
	}
	// The emulator may take an invoke before its runtime API listens, so both ports are waited for.
	// It puts the function in a process group of its own, so Kill needs its id.
	f.emulator, err = startProcess(ctx, f.log, f.env, []string{port, runtimePort}, emulator, "--log-level=error",
		"--runtime-interface-emulator-address=127.0.0.1:"+port, "--runtime-api-address=127.0.0.1:"+runtimePort,
		"/bin/sh", "-c", `echo $$ >"$1" && exec "$0"`, f.program, f.log+".pid")
	f.url = "http://127.0.0.1:" + port + "/2015-03-31/functions/function/invocations"
	return f.url, err
}

// Kill ends the function at once, as a crash would. The next invoke is a cold start.
func (f *Function) Kill() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if pid := f.pid(); pid > 0 {
		_ = syscall.Kill(pid, syscall.SIGKILL)
		_ = os.Remove(f.log + ".pid")
	}
	f.emulator.stop()
	f.emulator = nil
}

// PeakMemory returns the most bytes that the running function has held, or 0 where the system does not say.
func (f *Function) PeakMemory() int { return PeakMemory(f.pid()) }

func (f *Function) pid() int {
	text, _ := os.ReadFile(f.log + ".pid")
	pid, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	return pid
}

// CPU returns the processor time that the running function has used, or 0 where the system does not say.
func (f *Function) CPU() time.Duration {
	const tick, userField = 10 * time.Millisecond, 11 // counted from after the program's name
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", f.pid()))
	_, rest, found := strings.Cut(string(stat), ") ")
	if !found {
		return 0
	}
	var user, system time.Duration
	_, _ = fmt.Sscan(strings.Join(strings.Fields(rest)[userField:], " "), &user, &system)
	return (user + system) * tick
}

// PeakMemory is the like for any process.
func PeakMemory(pid int) (peak int) {
	status, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/status")
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	_, _ = fmt.Sscan(rest, &peak)
	return peak << 10
}

// Log returns what the function has printed.
func (f *Function) Log() string {
	text, _ := os.ReadFile(f.log)
	return string(text)
}

package localcloud

import (
	"bytes"
	"context"
	_ "embed"
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

//go:embed moto.py
var motoServer string

func (c *Cloud) startMoto(ctx context.Context) error {
	installed, err := Tool("moto_server")
	if err != nil {
		return err
	}
	installed, err = filepath.EvalSymlinks(installed)
	if err != nil {
		return err
	}
	port, err := freePort()
	if err != nil {
		return err
	}
	c.motoURL = "http://127.0.0.1:" + port
	env := append(c.Env(Setup), "MOTO_PORT="+port, "MOTO_EC2_LOAD_DEFAULT_AMIS=false", "MOTO_DISABLE_GLOBAL_CORS=true")
	python := filepath.Join(filepath.Dir(installed), "python3")
	// -I keeps the working directory off the import path. The last argument shows in ps whose moto this is.
	c.moto, err = startProcess(ctx, filepath.Join(c.Dir, "moto.log"), env, []string{port}, python, "-I", "-c", motoServer, c.Dir)
	return err
}

var motoClient = &http.Client{
	Transport:     &http.Transport{DisableCompression: true},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// forward asks moto, unless moto has answered the same read since the last write that could change the answer.
func (c *Cloud) forward(request *http.Request, body []byte) (reply, error) {
	call := c.identify(request, body)
	store := storeOf[call.Service]
	if store == "" {
		if !slices.Contains(apart, call.Service) {
			defer c.reads.clear() // A reset, or CloudFormation.
		}
		return c.askMoto(request, body)
	}
	key := strings.Join([]string{
		c.ID, call.Service, call.Region, request.Method, request.URL.RequestURI(), string(body),
		request.Header.Get("If-None-Match"), request.Header.Get("If-Match"),
		request.Header.Get("If-Modified-Since"), request.Header.Get("Range"),
	}, "\n")
	if call.Writes() {
		defer c.reads.forget(store)
		return c.askMoto(request, body)
	}
	if known, found := c.reads.get(store, key); found {
		return known, nil
	}
	answer, err := c.askMoto(request, body)
	if err == nil {
		c.reads.put(store, key, answer)
	}
	return answer, err
}

var (
	// storeOf groups the services whose reads are remembered by the state that they share in moto.
	storeOf = map[string]string{
		"autoscaling": "ec2", "ec2": "ec2", "elasticloadbalancing": "ec2", "iam": "iam", "route53": "route53", "s3": "s3",
	}
	// apart are the services that change none of those.
	apart = []string{"dynamodb", "eks", "events", "sns", "sqs", "ssm", "sts"}
)

// readCache holds moto's replies by store and request. Cloud.serial keeps a write from coming between a read and its put.
type readCache struct {
	mu      sync.Mutex
	replies map[string]map[string]reply
}

func (r *readCache) get(store, key string) (reply, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	known, found := r.replies[store][key]
	return known.clone(), found
}

func (r *readCache) put(store, key string, answer reply) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.replies == nil {
		r.replies = map[string]map[string]reply{}
	}
	if r.replies[store] == nil {
		r.replies[store] = map[string]reply{}
	}
	r.replies[store][key] = answer.clone()
}

func (r *readCache) forget(store string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.replies, store)
}

func (r *readCache) clear() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.replies = nil
}

func (r reply) clone() reply {
	return reply{status: r.status, header: r.header.Clone(), body: bytes.Clone(r.body)}
}

func (c *Cloud) askMoto(request *http.Request, body []byte) (reply, error) {
	onward, err := http.NewRequestWithContext(request.Context(), request.Method, c.motoURL+request.URL.RequestURI(), bytes.NewReader(body))
	if err != nil {
		return reply{}, err
	}
	onward.Header = request.Header.Clone()
	onward.Header.Del("Expect")
	onward.Header.Set("X-Moto-Account-Id", c.ID)
	response, err := motoClient.Do(onward)
	if err != nil {
		return reply{}, err
	}
	defer response.Body.Close()
	answer := reply{status: response.StatusCode, header: response.Header}
	answer.body, err = io.ReadAll(response.Body)
	return answer, err
}

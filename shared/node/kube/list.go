package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/fleetward/fleetward/shared/node"
)

// Why an API server gave no list.
var (
	ErrUnreachable = errors.New("the API server cannot be reached")
	ErrSignIn      = errors.New("the API server does not accept the credentials")
	ErrForbidden   = errors.New("the API server does not allow it")
)

const pageSize = 250

type page struct {
	Kind     string
	Metadata struct{ Continue string }
	Items    []object
}

// List reads every Node, in pages, with a client that signs its own requests. Any failure is a doubt.
// Plain HTTP keeps client-go out of the functions, and most of each Node out of memory.
func List(ctx context.Context, client *http.Client, server string, progress func(read int)) ([]Node, error) {
	var nodes []Node
	for next := ""; ; progress(len(nodes)) {
		query := url.Values{"limit": {fmt.Sprint(pageSize)}, "continue": {next}}
		found, err := readPage(ctx, client, strings.TrimSuffix(server, "/")+"/api/v1/nodes?"+query.Encode())
		if err != nil {
			return nil, node.Doubt(err, fmt.Sprintf("listing the Nodes at %s: %v", server, err))
		}
		for _, item := range found.Items {
			nodes = append(nodes, item.node())
		}
		next = found.Metadata.Continue
		if next == "" {
			return nodes, nil
		}
	}
}

func readPage(ctx context.Context, client *http.Client, address string) (found page, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return found, err
	}
	request.Header.Set("Accept", "application/json")
	response, err := client.Do(request)
	if err != nil {
		return found, cmp.Or(ctx.Err(), fmt.Errorf("%w: %w", ErrUnreachable, errors.Unwrap(err)))
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK:
		err = json.NewDecoder(response.Body).Decode(&found)
		if err == nil && found.Kind != "NodeList" {
			err = errors.New("the answer is not a list of Nodes")
		}
		return found, err
	case http.StatusUnauthorized:
		return found, ErrSignIn
	case http.StatusForbidden:
		return found, ErrForbidden
	default:
		return found, errors.New(response.Status)
	}
}

package ekscluster

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/fleetward/fleetward/shared/node"
	"github.com/fleetward/fleetward/shared/node/kube"
)

// Nodes lists every Node, as the caller's IAM role.
func (c *Cluster) Nodes(ctx context.Context, progress func(read int)) (kube.Listing, error) {
	listing := kube.Listing{Server: c.endpoint, Flags: []string{"--context", c.ARN}} // As `aws eks update-kubeconfig` names it.
	token, err := c.Token(ctx)
	if err != nil {
		return listing, err
	}
	roots := x509.NewCertPool()
	authority, _ := base64.StdEncoding.DecodeString(c.authority)
	trusted := roots.AppendCertsFromPEM(authority)
	if !trusted || !strings.HasPrefix(c.endpoint, "https://") {
		return listing, node.Doubt(kube.ErrUnreachable, fmt.Sprintf("EKS gives no endpoint and certificate for %s", c.Name))
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}}
	defer transport.CloseIdleConnections()
	listing.Nodes, err = kube.List(ctx, &http.Client{
		Timeout: 20 * time.Second, Transport: bearerTransport{transport, token},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }, // The token is for this server alone.
	}, c.endpoint, progress)
	return listing, err
}

// Serves reports whether a listing came straight from this cluster's endpoint.
func (c *Cluster) Serves(listing kube.Listing) bool {
	return strings.EqualFold(strings.TrimSuffix(listing.Server, "/"), strings.TrimSuffix(c.endpoint, "/"))
}

type bearerTransport struct {
	http.RoundTripper
	token string
}

func (b bearerTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Set("Authorization", "Bearer "+b.token)
	return b.RoundTripper.RoundTrip(request)
}

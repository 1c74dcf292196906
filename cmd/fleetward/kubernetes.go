package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	_ "k8s.io/client-go/plugin/pkg/client/auth" // As kubectl has them.
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/fleetward/fleetward/shared/node/kube"
)

// kubeFlags say how to reach a Kubernetes API server.
type kubeFlags struct{ config, context string }

func (k kubeFlags) listNodes(ctx context.Context, progress func(read int)) (listing kube.Listing, err error) {
	// Not the deferred loader, which would fall back to the cluster that this program runs in.
	rules := &clientcmd.ClientConfigLoadingRules{ExplicitPath: k.config}
	file, err := rules.Load()
	if err != nil {
		return listing, fmt.Errorf("--kubeconfig: %w", err)
	}
	config, err := clientcmd.NewInteractiveClientConfig(*file, k.context, &clientcmd.ConfigOverrides{}, nil, rules).ClientConfig()
	if err != nil {
		return listing, fmt.Errorf("--kubeconfig %s: %w", k.config, err)
	}
	config.Timeout = time.Minute
	server, _, badServer := rest.DefaultServerUrlFor(config)
	client, badClient := rest.HTTPClientFor(config)
	if err := cmp.Or(badServer, badClient); err != nil {
		return listing, fmt.Errorf("--kubeconfig %s: %w", k.config, err)
	}
	listing.Server, listing.Flags = server.String(), []string{"--kubeconfig", k.config, "--context", cmp.Or(k.context, file.CurrentContext)}
	listing.Nodes, err = kube.List(ctx, client, server.String(), progress)
	return listing, err
}

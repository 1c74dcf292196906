package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	typed "k8s.io/client-go/kubernetes/typed/core/v1"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // As kubectl has them.
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/pager"

	"github.com/fleetward/fleetward/shared/cluster"
	"github.com/fleetward/fleetward/shared/identity"
	"github.com/fleetward/fleetward/shared/identity/kubenode"
)

// kubeFlags say how to reach a Kubernetes API server.
type kubeFlags struct{ config, context string }

func (k kubeFlags) listNodes(ctx context.Context, console *console) (kubenode.Listing, error) {
	// Not the deferred loader, which would fall back to the cluster that this program runs in.
	rules := &clientcmd.ClientConfigLoadingRules{ExplicitPath: k.config}
	file, err := rules.Load()
	if err != nil {
		return kubenode.Listing{}, fmt.Errorf("--kubeconfig: %w", err)
	}
	config, err := clientcmd.NewInteractiveClientConfig(*file, k.context, &clientcmd.ConfigOverrides{}, nil, rules).ClientConfig()
	if err != nil {
		return kubenode.Listing{}, fmt.Errorf("--kubeconfig %s: %w", k.config, err)
	}
	config.Timeout = time.Minute
	client, err := typed.NewForConfig(config)
	if err != nil {
		return kubenode.Listing{}, fmt.Errorf("--kubeconfig %s: %w", k.config, err)
	}
	var nodes []kubenode.Node
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return client.Nodes().List(ctx, options)
	})
	pages.PageBufferSize = 1
	err = pages.EachListItem(ctx, metav1.ListOptions{}, func(object runtime.Object) error {
		if nodes = append(nodes, newNode(object.(*corev1.Node))); len(nodes)%int(pages.PageSize) == 0 {
			console.progress("Read %d Nodes…", len(nodes))
		}
		return nil
	})
	if err != nil {
		return kubenode.Listing{}, identity.Doubt(err, fmt.Sprintf("listing the Nodes at %s: %v", config.Host, err))
	}
	return kubenode.Listing{Nodes: nodes, Flags: []string{"--kubeconfig", k.config, "--context", cmp.Or(k.context, file.CurrentContext)}}, nil
}

func newNode(found *corev1.Node) kubenode.Node {
	node := kubenode.Node{Name: found.Name, ProviderID: found.Spec.ProviderID, Created: found.CreationTimestamp.Time}
	if label, labelled := found.Labels[cluster.GroupTag]; labelled {
		node.GroupLabel = &label
	}
	for _, address := range found.Status.Addresses {
		switch address.Type {
		case corev1.NodeInternalIP:
			node.Internal = append(node.Internal, address.Address)
		case corev1.NodeExternalIP:
			node.External = append(node.External, address.Address)
		}
	}
	return node
}

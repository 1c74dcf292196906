package kops

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/fleetward/fleetward/shared/text/yamlfile"
)

func wantLaunch[Launch any](t *testing.T, read func(*Launch, yamlfile.Document) error, rows map[string]Launch) {
	t.Helper()
	for text, want := range rows {
		var got Launch
		documents, err := yamlfile.Documents("file", []byte(text))
		if err == nil {
			err = read(&got, documents[0])
		}
		if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); err != nil || diff != "" {
			t.Errorf("%s: %v (-want +got):\n%s", text, err, diff)
		}
	}
}

func TestWhatTheClusterSaysAboutLaunches(t *testing.T) {
	wantLaunch(t, (*LaunchSpec).read, map[string]LaunchSpec{
		`spec: {karpenter: {image: "example.com/controller:v0.31.3"}}`:             {Karpenter: ProvisionerKarpenter},
		`spec: {karpenter: {image: "example.com:5000/controller:1.8.1@sha256:0"}}`: {Karpenter: UsersKarpenter},
		`spec: {karpenter: {image: "controller:1.13.0"}}`:                          {Karpenter: NodePoolKarpenter},
		`spec: {karpenter: {image: "controller:latest"}}`:                          {},
		`spec: {cloudConfig: {spotinstProduct: Linux/UNIX}}`:                       {Spotinst: true},
		`metadata: {labels: {spotinst.io/strategy-cluster-spread-nodes-by: vcpu}}`: {Spotinst: true},
		`spec: {warmPool: {}}`: {WarmPool: true},
		`spec: {api: {loadBalancer: {additionalSecurityGroups: [sg-1]}}}`: {APISecurityGroups: []string{"sg-1"}},
		`spec: {kubelet: {nodeLabels: {a: b}}, masterKubelet: {nodeLabels: {c: d}}}`: {
			NodeLabels: map[string]string{"a": "b"}, ControlPlaneNodeLabels: map[string]string{"c": "d"},
		},
	})
}

func TestWhatAnInstanceGroupSaysAboutLaunches(t *testing.T) {
	wantLaunch(t, (*GroupLaunch).read, map[string]GroupLaunch{
		`spec: {manager: Karpenter}`:                                                     {Karpenter: true, MayBeEmpty: true},
		`spec: {manager: Karpenter, minSize: 2}`:                                         {Karpenter: true},
		`spec: {manager: karpenter}`:                                                     {},
		`spec: {minSize: 0, warmPool: {minSize: 3}}`:                                     {MayBeEmpty: true, WarmPool: true},
		`metadata: {labels: {spotinst.io/managed: "true"}}`:                              {SpotinstHybrid: true},
		`metadata: {labels: {spotinst.io/managed: "true", spotinst.io/hybrid: "false"}}`: {},
		`metadata: {labels: {spotinst.io/spot-percentage: "90"}}`:                        {Spotinst: true},
		`spec: {additionalSecurityGroups: [sg-1]}`:                                       {SecurityGroups: []string{"sg-1"}},
		`spec: {nodeLabels: {a: ""}, kubelet: {nodeLabels: {b: c}}, cloudLabels: {x: y, k8s.io/cluster-autoscaler/node-template/label/d: e}}`: {
			NodeLabels: map[string]string{"a": "", "b": "c", "d": "e"},
		},
	})
}

package kops_test

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/fleetward/fleetward/scripts/localcloud/cloudtest"
	"github.com/fleetward/fleetward/shared/kops"
)

const forAddons = "  iam:\n    useServiceAccountExternalPermissions: true\n"

// withIAM parses the example with other text where its iam begins.
func withIAM(t *testing.T, text string) *kops.Cluster {
	return Must(ParseManifest("m.yaml", []byte(strings.Replace(example(t), "  iam:\n", text, 1))))(t)
}

func TestWhichAddonsHaveRoles(t *testing.T) {
	const always = "aws-cloud-controller-manager "
	for _, row := range [][2]string{
		{"  clusterAutoscaler: {enabled: true}\n  iam:\n", ""},
		{"  certManager: {enabled: true, hostedZoneIDs: [Z1]}\n  iam:\n", "cert-manager "},
		{"  certManager: {enabled: true, managed: false, hostedZoneIDs: [Z1]}\n  iam:\n", ""},
		{forAddons, always + "dns-controller ebs-csi-controller-sa aws-node-termination-handler "},
		{"  karpenter: {enabled: true}\n  externalDns: {provider: none}\n" + forAddons, always + "ebs-csi-controller-sa karpenter "},
	} {
		got := ""
		for _, account := range withIAM(t, row[0]).ServiceAccountsWithRoles() {
			got += account.Name + " "
		}
		if got != row[1] {
			t.Errorf("%s: got %q", row[0], got)
		}
	}
}

func TestWhatKopsFillsInForServiceAccountsIsNoEdit(t *testing.T) {
	const discovery = "  serviceAccountIssuerDiscovery: {discoveryStore: s3://%s, enableAWSOIDCProvider: true}\n" + forAddons
	applied := withIAM(t, "  kubeAPIServer: {serviceAccountIssuer: 'https://a.s3.amazonaws.com'}\n  nodeTerminationHandler: {enabled: true}\n"+
		"  externalDns: {provider: dns-controller}\n"+fmt.Sprintf(discovery, "a"))
	if edit := applied.PendingEdit(withIAM(t, fmt.Sprintf(discovery, "a")).Spec); edit != nil {
		t.Errorf("got %+v", edit.ServiceAccounts)
	}
	if edit := applied.PendingEdit(withIAM(t, fmt.Sprintf(discovery, "b")).Spec); edit == nil || edit.ServiceAccounts.Issuer != "" {
		t.Errorf("another store: got %+v", edit)
	}
}

func TestAnOddServiceAccountIsUnreadableAndNoError(t *testing.T) {
	for entries, want := range map[string]string{
		"{name: '*', namespace: a}":                                 "[0].name",
		"{name: a, namespace: '${x}'}":                              "[0].namespace",
		"{name: a, namespace: '*'}, {name: a, namespace: wildcard}": "the same role",
		"{name: a, namespace: b, aws: {inlinePolicy: junk}}":        "not a JSON list",
		"{name: a, namespace: b, aws: {policyARNs: [junk]}}":        "not an ARN",
	} {
		s := withIAM(t, forAddons+"    serviceAccountExternalPermissions: ["+entries+"]\n").ServiceAccounts
		if !strings.Contains(string(s.Unreadable), want) || s.IsUsed() {
			t.Errorf("%s: got %+v", entries, s)
		}
	}
}

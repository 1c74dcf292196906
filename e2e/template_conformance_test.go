//go:build conformance

package e2e

import (
	"testing"

	"github.com/fleetward/fleetward/scripts/localcloud"
	. "github.com/fleetward/fleetward/scripts/localcloud/cloudtest"
	"github.com/fleetward/fleetward/scripts/localcloud/fixture"
	"github.com/fleetward/fleetward/scripts/realkops"
	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/finding"
)

// TestTemplatesUnderRealKops has kOps change the templates for each of its own reasons.
func TestTemplatesUnderRealKops(t *testing.T) {
	t.Run("template-updates", func(t *testing.T) {
		cloud := Cloud(t)
		k := Must(realkops.Start(t.Context(), cloud))(t)
		t.Cleanup(k.Close)
		k.Caller = localcloud.Caller("kops") // From the start: its key to the state store is in the control plane's script.
		b := benchOn(t, cloud, Must(k.Build(t.Context(), "templates"))(t))
		b.wantEmptyPlan(onlyTemplate)
		b.deploy(autoTemplate, config.Template)
		Check(t, b.stack.Publish(t.Context(), config.Template))
		b.sweep().done().wrote().told()

		name := "--name=" + b.Cluster
		for _, commands := range [][][]string{
			{{"edit", "instancegroup", "workers", name, "--set=spec.compressUserData=false", "--set=spec.rootVolume.encryption=false"}},
			{{"edit", "instancegroup", "workers", name, "--set=spec.kubelet.maxPods=50", "--set=spec.machineType=t3.large"}},
			{{"create", "keypair", "kubernetes-ca", name}},
			{{"edit", "cluster", name, "--set=spec.kubernetesVersion=v1.35.1"}},
			{{"delete", "sshpublickey", b.Cluster}, {"create", "sshpublickey", b.Cluster, "-i", b.write("new.pub", fixture.StrangersKey)}},
		} {
			for _, command := range commands {
				Must(k.Run(t.Context(), command...))(t)
			}
			b.sweep().done().wrote().told()
			b.wantEmptyPlan(onlyTemplate)
			Must(k.Update(t.Context(), b.Cluster, "--yes"))(t)
			f := b.deliver().done().wrote().told(resolved)
			if f.Severity.Exceeds(finding.Medium) || f.Severity == finding.Medium && f.Actor != k.Caller.ARN() {
				t.Errorf("%v: got %+v", commands, f)
			}
			t.Log(commands[0][:2], f.Severity, f.Summary)
			b.wantEmptyPlan(onlyTemplate)
		}
	})
}

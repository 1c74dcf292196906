package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"

	. "github.com/fleetward/fleetward/scripts/localcloud/cloudtest"
	"github.com/fleetward/fleetward/scripts/localcloud/fixture"
	"github.com/fleetward/fleetward/shared/cloud/aws/account"
	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/engine"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/kinds"
	"github.com/fleetward/fleetward/shared/kops/store"
	"github.com/fleetward/fleetward/shared/kops/store/s3store"
)

func exemptingNodes(keys string) string {
	return "exemptions: [{resource: nodes.demo.example.com, until: 2999-01-01, " + keys + "}]"
}

func TestAnExemptionThatFitsAGroupAndARoleExemptsNeither(t *testing.T) {
	b := newBench(t)
	b.deploy(exemptingNodes(""), config.IAM, config.Bastion)
	b.allow("nodes", "tcp", 22, 22, vendorRange)
	b.putPolicy(b.named("nodes"), new("fix"), admin)
	p := b.sweep().done().wrote()
	p.told(open, open, open, open)
	ambiguous := p.findingOn("exemption nodes.demo.example.com")
	if ambiguous.Actor != "" {
		t.Errorf("blamed %s", ambiguous.Actor)
	}
	b.pasteRemedy(2, ambiguous).says("role and security group", "exempts nothing")
	b.sweep().done().told()
	for _, only := range []string{onlyIAM, onlyBastion} {
		if out := b.cli(2, "plan", only, "-o", "json").json(); len(out.Changes) != 1 || len(out.Findings) != 1 {
			t.Errorf("%s: got %+v", only, out)
		}
	}

	for keys, left := range map[string]string{
		"kind: bastion": "iam", "kind: IAM": "bastion", "resourceType: role": "bastion", "source: " + vendorRange: "iam",
	} {
		b.configure(exemptingNodes(keys))
		if out := b.cli(2, "plan", "-o", "json").json(); len(out.Changes) != 1 || out.Changes[0].Kind != left || len(out.Findings) > 0 {
			t.Errorf("%s: got %+v", keys, out)
		}
	}

	b.configure(exemptingNodes("kind: bastion"))
	for _, function := range b.stack.Functions {
		function.Kill()
	}
	p = b.sweep().done().wrote()
	p.told(resolved, resolved, resolved)
	closesRole := slices.ContainsFunc(p.findings, func(f finding.Finding) bool { return f.Type == "role" })
	if closesRole || p.findingOn("exemption nodes").Reason != "" {
		t.Errorf("got %+v", p.findings)
	}
}

func TestAnExemptionWithoutEffectIsOneNote(t *testing.T) {
	b := newBench(t)
	b.configure(`exemptions: [{resource: nodes.demo.example.com, until: 2020-01-01}, {resource: node.demo.example.com, until: 2999-01-01},
  {resource: bastion-elb.demo.example.com, source: ` + vendorRange + `, until: 2999-01-01}]`)
	text := b.cli(0, "plan").stdout
	for _, note := range []string{"ran out at 2020-01-01", "matches no resource", "matches no difference"} {
		if strings.Count(text, note) != 1 {
			t.Errorf("not one %q in:\n%s", note, text)
		}
	}
}

// Ambiguity is judged from the spec alone, so that list of names must keep up with the kinds.
func TestExemptionsKnowEveryResourceThatAKindCompares(t *testing.T) {
	b := newBench(t)
	aws := b.cloud.Config(operator)
	aws.HTTPClient = awshttp.NewBuildableClient()
	loader := store.NewLoader(map[string]store.Store{"s3": s3store.New(aws)})
	spec := Must(loader.Load(t.Context(), config.Cluster{Name: b.Cluster, State: fixture.StateURL}))(t)
	site := Must(account.Find(t.Context(), aws, spec, ""))(t)
	var exemptions []string
	for _, kind := range kinds.All {
		for _, resource := range Must(kind.Open(site, engine.Known{}).Survey(t.Context()))(t).Covered {
			const exemption = "{kind: %s, resourceType: %s, resource: %q, until: 2999-01-01}"
			exemptions = append(exemptions, fmt.Sprintf(exemption, kind.Name, resource.Type, resource.Name))
		}
	}
	b.configure("exemptions: [" + strings.Join(exemptions, ", ") + "]")
	checkConfig(t, readText(t, filepath.Join(b.dir, config.DefaultPath)))
	if text := b.cli(0, "plan").says("matches no difference").stdout; strings.Contains(text, "matches no resource") {
		t.Error(text)
	}
}

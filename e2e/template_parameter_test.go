package e2e

import (
	"slices"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ssm"

	"github.com/fleetward/fleetward/scripts/localcloud"
	. "github.com/fleetward/fleetward/scripts/localcloud/cloudtest"
	"github.com/fleetward/fleetward/scripts/localcloud/fixture"
	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/finding"
)

func TestAnImageBehindTheUsersParameter(t *testing.T) {
	const parameter, read = "/images/nodes", "ssm:GetParameter"
	b := newBench(t, func(a *fixture.Account) { a.State[workersFile] += "  image: ssm:" + parameter + "\n" })
	build := func(name string) *string {
		input := &ec2.RegisterImageInput{Name: &name, RootDeviceName: b.latestData().BlockDeviceMappings[0].DeviceName}
		return Must(b.quiet.EC2.RegisterImage(t.Context(), input))(t).ImageId
	}
	publish := func(image *string) *string {
		input := &ssm.PutParameterInput{Name: new(parameter), Type: "String", Value: image, Overwrite: new(true)}
		Must(ssm.NewFromConfig(b.cloud.Config(localcloud.Setup)).PutParameter(t.Context(), input))(t)
		return image
	}
	launch := func(image *string) { b.addVersion(func(d *launchData) { d.ImageId = image }) }

	launch(publish(build("nodes-1")))
	b.deploy(autoTemplate, config.Template)
	Check(t, b.stack.Publish(t.Context(), config.Template))
	b.sweep().done().wrote().told()
	b.sweep().done().wrote().told()
	if slices.Contains(b.cloud.TakeCalls().Names(), read) {
		t.Error("the parameter was read for an image that is pinned")
	}

	launch(publish(build("nodes-2")))
	mend := b.cloud.Inject(localcloud.Fault{Call: read, Status: 400, Code: "InvalidKeyId"})
	b.cli(1, "plan", onlyTemplate).says("reading the parameter " + parameter)
	mend()
	mend = b.cloud.Inject(localcloud.Fault{Call: read, Status: 400, Code: "AccessDeniedException"})
	b.cli(2, "plan", onlyTemplate).says("not compared with the parameter "+parameter, read)
	mend()
	if f := b.deliver().done().wrote().told(finding.Resolved); f.Severity != finding.Medium {
		t.Errorf("got %+v, want a record", f)
	}
	b.wantEmptyPlan(onlyTemplate)

	launch(build("nodes-3"))
	if f := b.deliver().done().wrote().told(finding.Open); f.Severity != finding.High {
		t.Errorf("a later build that the parameter does not name gave %+v", f)
	}
	b.cli(0, "apply", "--yes", "--force", onlyTemplate)
	b.wantEmptyPlan(onlyTemplate)
}

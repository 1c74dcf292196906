package template

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	asgtypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"pgregory.net/rapid"

	. "github.com/fleetward/fleetward/scripts/localcloud/cloudtest"
	"github.com/fleetward/fleetward/scripts/localcloud/fixture"
	"github.com/fleetward/fleetward/scripts/property"
	"github.com/fleetward/fleetward/shared/cloud/aws/account"
	"github.com/fleetward/fleetward/shared/engine"
	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/kops"
)

var applied = time.Date(2026, 11, 3, 9, 0, 0, 0, time.UTC)

// scene is the example's workers, a day after kOps made them.
type scene struct {
	cluster *kops.Cluster
	spec    *kops.InstanceGroup
	known   engine.Known
	live
}

func newScene(t *testing.T) *scene {
	c := Must(ParseManifest("cluster.yaml", Must(os.ReadFile("../../../../examples/cluster.yaml"))(t)))(t)
	c.SSHKeyName, c.Kops = new("ours"), &kops.Kops{AppliedAt: applied, TouchedAt: applied, Applied: "a", Version: "1.36.2"}
	s := &scene{cluster: c, spec: &c.Groups[2], known: engine.Known{Now: applied.Add(24 * time.Hour), Pins: map[string]string{}}}
	s.spec.Template.Image = "ubuntu/noble-*"
	c.Kops.ConfiguredAt = map[string]time.Time{s.spec.Name: applied}
	s.choice, s.tags = latest, c.ClusterTags()
	s.group = &scalingGroup{asgtypes.AutoScalingGroup{
		VPCZoneIdentifier: new("subnet-a,subnet-b"),
		LaunchTemplate:    &asgtypes.LaunchTemplateSpecification{LaunchTemplateId: new("lt-1"), Version: new(latest)},
	}}
	first := Must(desire(c, *s.spec, vpc))(t).model
	first.templateID, first.number, first.created = "lt-1", 1, applied
	first.data.ImageId, first.image = new("ami-1"), image{owner: "canonical", name: "noble-1", created: "2026-10"}
	withScript(script)(&first)
	s.history, s.next = []version{first}, &first
	if got := outcome(s.look()); got != "" {
		t.Fatal(got)
	}
	return s
}

var vpc = network{
	securityGroups: map[string]string{"nodes." + fixture.Cluster: "sg-nodes"},
	subnets:        []account.Subnet{{ID: "subnet-a", CIDR: "10.40.64.0/18"}, {ID: "subnet-b", CIDR: "10.40.128.0/18"}},
}

func (s *scene) add(alter ...func(*version)) {
	v := *s.next
	v.data, _ = asRequest(v.data)
	v.number, v.created = v.number+1, s.known.Now
	for _, alter := range alter {
		alter(&v)
	}
	s.history, s.next = slices.Insert(s.history, 0, v), &v
}

// look compares, and remembers what the ledger would.
func (s *scene) look() plan.Survey {
	draft := &plan.Draft{Cluster: s.cluster}
	d := newDiffer(draft, s.known, fixture.Workers, vpc)
	d.live = s.live
	if !d.needsHistory() {
		d.history = nil
	}
	diff(draft, []*differ{d})
	if s.known.Pins != nil {
		maps.Copy(s.known.Pins, draft.Pins)
		s.known.Open = map[finding.Subject]finding.Finding{}
		for _, change := range draft.Changes {
			s.known.Open[change.Subject] = change.Finding()
		}
	}
	return draft.Survey
}

func outcome(survey plan.Survey) string {
	var words []string
	for _, change := range survey.Changes {
		words = append(words, fmt.Sprint(change.Class, " ", change.Severity, when(change.Foreign != "", " held")))
	}
	for _, f := range survey.Findings {
		words = append(words, fmt.Sprint("finding ", f.Severity))
	}
	words = append(words, when(len(survey.Notices) > 0, "record"), when(len(survey.Notices) == 0 && len(survey.Notes) > 0, "note"))
	return strings.Join(setOf(words...), ", ")
}

func withScript(text string) func(*version) {
	return func(v *version) { copyUserData(v, launchData{UserData: new(encoded(text))}) }
}

func withImage(owner, name string) func(*version) {
	return func(v *version) { v.data.ImageId, v.image = new("ami-2"), image{owner: owner, name: name} }
}

func builtIn(month string) func(*version) { return func(v *version) { v.image.created = month } }

func laterBuildOf(named string) func(*scene) {
	return func(s *scene) {
		s.known.Pins, s.spec.Template.Image = map[string]string{}, named
		s.look()
		s.add(withImage("canonical", "noble-2"), builtIn("2026-11"))
	}
}

func inUsersParameter(owner string) func(*scene) {
	return func(s *scene) {
		s.known.Pins, s.spec.Template.Image = map[string]string{}, "ssm:/images/nodes"
		s.look()
		s.add(withImage(owner, "any name"))
		s.inParameter = s.next.imageID()
	}
}

var (
	rotated    = withScript(strings.Replace(script, "first", "second", 1))
	rewritten  = withScript(strings.Replace(script, "artifacts", "mirror", 1))
	strange    = withScript("#!/bin/sh\n")
	moreHops   = func(v *version) { v.data.MetadataOptions.HttpPutResponseHopLimit = new(int32(3)) }
	noScript   = withScript("")
	anotherKey = func(v *version) { v.data.KeyName = new("theirs") }
)

func (s *scene) kopsApplies(ago time.Duration) {
	s.cluster.Kops.Applied, s.cluster.Kops.TouchedAt = "b", s.known.Now.Add(-ago)
}

// kopsConfigures leaves the trace of an apply that changes only one group's nodes.
func (s *scene) kopsConfigures(group string, ago time.Duration) {
	s.cluster.Kops.ConfiguredAt[group] = s.known.Now.Add(-ago)
}

func (s *scene) kopsRotates() {
	s.kopsConfigures("control-plane", time.Minute)
	s.add(rotated)
}

func (s *scene) editHops(ago time.Duration) {
	s.spec.Template.HopLimit, s.spec.EditedAt = 2, s.known.Now.Add(-ago)
}

func TestWhatBecomesOfEachDifference(t *testing.T) {
	for name, test := range map[string]struct {
		do   func(*scene)
		want string
	}{
		"a rotated CA":                       {(*scene).kopsRotates, "record"},
		"a checksum, and no apply":           {func(s *scene) { s.add(rotated) }, "risky high"},
		"a checksum, and only an edit":       {func(s *scene) { s.spec.EditedAt = s.known.Now; s.add(rotated) }, "risky high"},
		"a checksum after its group's apply": {func(s *scene) { s.kopsConfigures("workers", 0); s.add(rotated) }, "record"},
		"a checksum after another's apply":   {func(s *scene) { s.kopsConfigures("others", 0); s.add(rotated) }, "risky high"},
		"a checksum long after an apply":     {func(s *scene) { s.kopsConfigures("workers", 2*time.Hour); s.add(rotated) }, "risky high"},
		"a second checksum after one apply":  {func(s *scene) { s.kopsRotates(); s.look(); s.add(withScript(script)) }, "risky high"},
		"a new script after a group's apply": {func(s *scene) { s.kopsConfigures("workers", 0); s.add(rewritten) }, "risky high"},
		"no script":                          {func(s *scene) { s.add(noScript) }, "restore high"},
		"no script, without a ledger":        {func(s *scene) { s.known.Pins = nil; s.add(noScript) }, "risky high"},
		"a new script after an apply":        {func(s *scene) { s.kopsApplies(time.Minute); s.add(rewritten) }, "record"},
		"a new script long after an apply":   {func(s *scene) { s.kopsApplies(2 * time.Hour); s.add(rewritten) }, "risky high"},
		"a new script, late in an upgrade":   {func(s *scene) { s.cluster.Kops.Version = "1.37.0"; s.add(rewritten) }, "record"},
		"a strange script after an apply":    {func(s *scene) { s.kopsApplies(time.Minute); s.add(strange) }, "tighten critical"},
		"a strange script after an upgrade":  {func(s *scene) { s.cluster.Kops.Version = "2.0.0"; s.add(strange) }, "risky high"},
		"a strange script without a ledger":  {func(s *scene) { s.known.Pins = nil; s.add(strange) }, "risky critical"},
		"an apply after a script was told":   {func(s *scene) { s.add(rewritten); s.look(); s.kopsApplies(0) }, "risky high"},
		"a key along with a rotation":        {func(s *scene) { s.kopsApplies(0); s.add(rotated, anotherKey) }, "risky critical"},
		"a key after a rotation":             {func(s *scene) { s.kopsRotates(); s.add(anotherKey) }, "tighten critical"},
		"back to before a rotation":          {func(s *scene) { s.kopsRotates(); s.look(); s.next = &s.history[1] }, "risky high"},
		"a newer image of that name":         {func(s *scene) { s.kopsApplies(0); s.add(withImage("canonical", "noble-2")) }, "record"},
		"that image, and no apply":           {func(s *scene) { s.add(withImage("canonical", "noble-2")) }, "risky high"},
		"that name from another owner":       {func(s *scene) { s.kopsApplies(0); s.add(withImage("stranger", "noble-2")) }, "risky high"},
		"another name from that owner":       {func(s *scene) { s.kopsApplies(0); s.add(withImage("canonical", "xenial-1")) }, "risky high"},
		"a later build, and no apply":        {func(s *scene) { s.add(withImage("canonical", "noble-2"), builtIn("2026-11")) }, "record"},
		"an earlier build, and no apply":     {func(s *scene) { s.add(withImage("canonical", "noble-0"), builtIn("2026-09")) }, "risky high"},
		"a later build of another owner":     {func(s *scene) { s.add(withImage("stranger", "noble-2"), builtIn("2026-11")) }, "risky high"},
		"a later build of another series":    {func(s *scene) { s.add(withImage("canonical", "noble-x2"), builtIn("2026-11")) }, "risky high"},
		"a later build along with a key": {
			func(s *scene) { s.add(withImage("canonical", "noble-2"), builtIn("2026-11"), anotherKey) }, "risky critical",
		},
		"a later build than the spec names":    {laterBuildOf("ubuntu/noble-1"), "risky high"},
		"a later build behind AWS's parameter": {laterBuildOf("ssm:/aws/service/canonical/ami-id"), "record"},
		"a later build behind the user's":      {laterBuildOf("ssm:/images/nodes"), "risky high"},
		"the image in the user's parameter":    {inUsersParameter("canonical"), "record"},
		"a stranger's image in that parameter": {inUsersParameter("stranger"), "risky high"},
		"an apply that the parameter belies": {
			func(s *scene) { inUsersParameter("canonical")(s); s.kopsApplies(0); s.inParameter = "ami-1" }, "risky high",
		},
		"an edit that the parameter belies": {
			func(s *scene) {
				s.spec.Template.Image, s.inParameter = "ssm:/x", "ami-1"
				s.add(withImage("stranger", "any"))
			}, "risky high",
		},
		"an image that is not listed":   {func(s *scene) { s.kopsApplies(0); s.add(withImage("", "")) }, "risky high"},
		"an edit":                       {func(s *scene) { s.editHops(time.Hour) }, "note"},
		"an edit without a ledger":      {func(s *scene) { s.known.Pins = nil; s.editHops(time.Hour) }, "note"},
		"an edit of the subnets":        {func(s *scene) { s.spec.Subnets = []string{"utility-a"} }, "note"},
		"no key":                        {func(s *scene) { s.add(func(v *version) { v.data.KeyName = nil }) }, "restore medium"},
		"a template that lost its tags": {func(s *scene) { s.tags = nil; s.add(anotherKey) }, "tighten critical held"},
		"a namesake of the template":    {func(s *scene) { s.group.LaunchTemplate.LaunchTemplateId = new("lt-2") }, "risky critical"},
		"no group":                      {func(s *scene) { s.group = nil }, "finding medium"},
		"no template, and another's":    {func(s *scene) { s.next = nil }, "finding critical, finding medium"},
		"a strange script and then a key, without a ledger": {
			func(s *scene) { s.known.Pins = nil; s.add(strange); s.add(anotherKey) }, "risky critical",
		},
		"a strange script and then a key, with nothing left from before": {
			func(s *scene) { s.known.Pins = nil; s.add(strange); s.add(anotherKey); s.history = s.history[:2] },
			"finding critical, tighten critical held",
		},
		"a part added, without a ledger": {
			func(s *scene) { s.known.Pins = nil; s.add(withScript(archive("nodeup.sh", script, "a", "b"))) }, "tighten critical",
		},
		"a checksum after an edit, in a copy of the store": {
			func(s *scene) { s.cluster.Kops.ConfiguredAt, s.spec.EditedAt = nil, s.known.Now; s.add(rotated) }, "record",
		},
		"an apply and an edit that takes it back, between two looks": {
			func(s *scene) { s.add(moreHops); s.spec.EditedAt = s.known.Now.Add(time.Minute) }, "risky high",
		},
		"drift under a file that is then written, without a ledger": {
			func(s *scene) { s.known.Pins = nil; s.add(moreHops); s.spec.EditedAt = s.known.Now.Add(time.Minute) }, "risky high",
		},
		"drift in the second in which the file was written": {
			func(s *scene) { s.add(moreHops); s.spec.EditedAt = s.known.Now.Add(time.Millisecond) }, "tighten high",
		},
		"a stranger's subnet under an edited file, without a ledger": {
			func(s *scene) {
				s.known.Pins, s.spec.EditedAt, s.group.VPCZoneIdentifier = nil, s.known.Now, new("subnet-x")
			}, "risky high",
		},
		"a key, while the security groups are unread": {
			func(s *scene) { s.unread = failures{securityGroups: errors.New("denied")}; s.add(anotherKey) }, "tighten critical held",
		},
		"a key, while the subnets are unread": {
			func(s *scene) { s.unread = failures{subnets: errors.New("denied")}; s.add(anotherKey) }, "tighten critical",
		},
		"a part added to the script": {
			func(s *scene) { s.add(withScript(archive("nodeup.sh", script, "a", "b"))) }, "tighten critical",
		},
		"the image of an edit": {
			func(s *scene) { s.spec.Template.Image = "debian/13"; s.add(withImage("debian", "13")) }, "record",
		},
		"an edit after a key was told": {
			func(s *scene) { s.add(anotherKey); s.look(); s.editHops(-time.Hour) }, "note, tighten critical",
		},
		"a launch configuration": {
			func(s *scene) { s.group.LaunchTemplate, s.group.LaunchConfigurationName = nil, new("old") }, "risky critical",
		},
		"an override's own image": {func(s *scene) {
			s.group.MixedInstancesPolicy = &asgtypes.MixedInstancesPolicy{LaunchTemplate: &asgtypes.LaunchTemplate{
				LaunchTemplateSpecification: s.group.LaunchTemplate, Overrides: []asgtypes.LaunchTemplateOverrides{{ImageId: new("ami-2")}},
			}}
		}, "risky critical"},
	} {
		s := newScene(t)
		test.do(s)
		if got := outcome(s.look()); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestARepairRestoresEveryGuardedSetting(t *testing.T) {
	damages := []func(*version){
		anotherKey, strange, withImage("stranger", "noble-2"),
		func(v *version) { v.data.IamInstanceProfile = nil },
		func(v *version) { v.data.MetadataOptions = nil },
		func(v *version) { v.data.SecurityGroups = []string{"default"} },
		func(v *version) { v.data.NetworkInterfaces = nil },
		func(v *version) { primary(&v.data).NetworkInterfaceId = new("eni-1") },
		func(v *version) { primary(&v.data).Ipv6PrefixCount = new(int32(1)) },
		func(v *version) { v.data.BlockDeviceMappings[0].Ebs.KmsKeyId = new("theirs") },
		func(v *version) {
			second := networkInterface{DeviceIndex: new(int32(1)), Groups: []string{"sg-1"}}
			v.data.NetworkInterfaces = append(v.data.NetworkInterfaces, second)
		},
		func(v *version) {
			extra := blockDevice{DeviceName: new("/dev/xvdz"), Ebs: &types.LaunchTemplateEbsBlockDeviceRequest{SnapshotId: new("snap-1")}}
			v.data.BlockDeviceMappings = append(v.data.BlockDeviceMappings, extra)
		},
	}
	property.Check(t, func(r *rapid.T) {
		s := newScene(t)
		right := valuesOf(*s.next)
		keepsRight := rapid.Bool().Draw(r, "the right version is kept")
		drawn := rapid.SliceOfN(rapid.SampledFrom(damages), 1, 4).Draw(r, "damages")
		s.add(append(drawn, func(v *version) { v.data.InstanceType = "huge" })...)
		if !keepsRight {
			s.history[1].data.KeyName = new("an earlier one")
		}
		change := s.look().Changes[0]
		data := change.Op.(addVersion).data
		if change.Foreign != "" || !right.areIn(version{data: *data, userData: parseUserData(*data.UserData)}) {
			r.Fatalf("got %+v", change)
		}
		if keepsUnguarded := data.InstanceType != ""; keepsUnguarded == keepsRight || keepsUnguarded && change.Class != plan.Risky {
			r.Fatalf("a %s change makes a %q machine", change.Class, data.InstanceType)
		}
	})
}

func TestWhichVersionARepairCopies(t *testing.T) {
	larger := func(v *version) { v.data.InstanceType = "large" }
	for name, test := range map[string]struct {
		do    func(*scene)
		want  string
		class plan.Class
	}{
		"one that no look has seen": {func(s *scene) { s.add(larger); s.add(anotherKey) }, "a copy of version 2,", plan.Tighten},
		"kOps's new script":         {func(s *scene) { s.kopsRotates(); s.add(anotherKey) }, "a copy of version 2,", plan.Tighten},
		"not a stranger's checksum": {func(s *scene) { s.add(rotated); s.add(anotherKey) }, "a copy of version 1,", plan.Risky},
		"not a draft that the group never used": {
			func(s *scene) { s.choice = byDefault; s.add(larger); s.add(anotherKey) }, "a copy of version 1,", plan.Risky,
		},
		"without a ledger, not what came with the drift": {
			func(s *scene) { s.known.Pins = nil; s.add(anotherKey, rewritten, withImage("stranger", "x")) },
			"a copy of version 1,", plan.Risky,
		},
		"without a ledger, not a strange script that came with it": {
			func(s *scene) { s.known.Pins = nil; s.add(anotherKey, strange) }, "a copy of version 1,", plan.Risky,
		},
		"without a ledger, none from before a deleted one": {func(s *scene) {
			s.known.Pins = nil
			s.add(rewritten)
			s.add(anotherKey)
			s.history = slices.Delete(s.history, 1, 2)
		}, "version 3 with only", plan.Risky},
	} {
		s := newScene(t)
		test.do(s)
		change := s.look().Changes[0]
		got := change.Op.(addVersion).description
		if !strings.Contains(got, test.want) || change.Class != test.class || change.Foreign != "" {
			t.Errorf("%s: got %q in %+v", name, got, change)
		}
	}
}

func TestMembersAreNamedByTheirVersionWhereTheyHaveOne(t *testing.T) {
	s := newScene(t)
	s.add(anotherKey)
	s.add()
	now := s.known.Now
	s.members = []member{
		{id: "restarted", templateID: "lt-1", version: "1", launched: now},
		{id: "first", templateID: "lt-1", version: "2", launched: now},
		{id: "untagged", launched: now},
		{id: "old", launched: applied},
	}
	change := s.look().Changes[0]
	if !slices.Equal(change.Instances, []string{"first", "untagged"}) ||
		!slices.Equal(change.Causes, []finding.Footprint{madeVersion("lt-1", "2")}) {
		t.Errorf("got %+v", change)
	}
}

// kOps may make the VPC before it writes the completed spec, so a first look can come before either.
func TestAClusterWhoseGroupsAreAwaitedHasNotBeenSeenWhole(t *testing.T) {
	s := newScene(t)
	s.cluster.Kops, s.spec.EditedAt, s.known.Pins, s.live = &kops.Kops{}, applied, map[string]string{}, live{}
	survey := s.look()
	if len(survey.Findings) > 0 || (plan.Work{}).After(survey).Created {
		t.Errorf("it counts as created, or has the findings %v", survey.Findings)
	}
}

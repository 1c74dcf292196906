package ec2node

import (
	"testing"
	"time"

	"github.com/fleetward/fleetward/shared/kops"
)

var (
	formerSettings     = settings{Group: "ocean", Profile: "former", Key: "former"}
	karpentersSettings = settings{Group: "spot", Profile: "c_123", Role: "nodes.c"}
)

// seenWith makes it a Spotinst node that has the profile and key pair of an earlier spec, and gives it that note.
func (x *trial) seenWith(seen settings) {
	x.spotinst(kops.GroupLaunch{SpotinstHybrid: true})
	x.i.profile, x.i.key, x.e.origins[x.i.id] = "former", "former", origin{FirstSeen: seen}
}

func (x *trial) amongElders(own settings) { x.seenWith(own); x.e.elders = []settings{formerSettings} }

// withKarpentersProfile makes it a node of the user's own class, whose profile holds that role.
func (x *trial) withKarpentersProfile(role string) {
	x.karpenter()
	x.i.profile, x.i.tags[nodePoolTag], x.e.roles["c_123"] = "c_123", "default", answer[string]{Value: role}
}

func TestALaunchersNodeKeepsWhatItWasFirstSeenWith(t *testing.T) {
	const (
		outdated     = "unknown provenance-unproven outdated outdated"
		wrongProfile = "rejected wrong-profile provenance-unproven outdated"
		bothWrong    = "rejected wrong-profile wrong-key provenance-unproven"
	)
	karpenters := origin{FirstSeen: karpentersSettings}
	trials{
		"both":           {func(x *trial) { x.seenWith(formerSettings) }, outdated},
		"never seen":     {func(x *trial) { x.seenWith(settings{}) }, bothWrong},
		"swapped since":  {func(x *trial) { x.seenWith(formerSettings); x.i.profile = "admin" }, wrongProfile},
		"moved by a tag": {func(x *trial) { x.seenWith(settings{Group: "other", Profile: "former", Key: "former"}) }, bothWrong},
		"another role's profile, whatever was noted": {func(x *trial) {
			x.seenWith(settings{Group: "ocean", Profile: "masters.c", Key: "former"})
			x.i.profile = "masters.c"
		}, "rejected profile-of-other-role provenance-unproven outdated"},
		"an unreadable ledger": {func(x *trial) { x.seenWith(settings{}); x.e.originsUnread = errDenied }, "unknown unreadable"},

		"Karpenter's profile, once the spec names another role": {func(x *trial) {
			x.withKarpentersProfile("nodes.c")
			x.e.origins[x.i.id], x.c.Groups[2].Profile = karpenters, "arn:aws:iam::123456789012:instance-profile/shared"
		}, "unknown provenance-unproven outdated"},
		"Karpenter's profile, with another role put in": {func(x *trial) {
			x.withKarpentersProfile("admin")
			x.e.origins[x.i.id] = karpenters
		}, "rejected wrong-profile provenance-unproven"},

		"its elders', before the apply": {func(x *trial) { x.amongElders(settings{}) }, outdated},
		"its elders', well after it":    {func(x *trial) { x.amongElders(settings{}); x.young() }, bothWrong},
		"its elders', once rejected":    {func(x *trial) { x.amongElders(settings{Group: "ocean"}) }, bothWrong},
		"its elders', instead of its own": {func(x *trial) {
			x.amongElders(settings{Group: "ocean", Profile: "nodes.c", Key: "former"})
		}, wrongProfile},
		"its elders', which are unreadable": {func(x *trial) {
			x.seenWith(settings{})
			x.e.eldersUnread = errDenied
		}, "unknown unreadable provenance-unproven"},
		"its elders' profile, with an edit to apply": {func(x *trial) {
			x.amongElders(settings{})
			x.young()
			x.i.key, x.c.Groups[len(x.c.Groups)-1].EditedAt = "key", now.Add(-90*time.Minute)
		}, "unknown provenance-unproven outdated"},

		"a member of an Auto Scaling group has its template": {func(x *trial) {
			x.i.profile, x.e.origins[x.i.id] = "former", origin{FirstSeen: settings{Group: "nodes", Profile: "former"}}
		}, "rejected wrong-profile"},
	}.run(t)
}

func TestOnlySettingsInOrderAreNotedAndOnlyOnce(t *testing.T) {
	hybrid, inherited := kops.GroupLaunch{SpotinstHybrid: true}, formerSettings
	inherited.Outdated = true
	for name, row := range map[string]struct {
		alter func(*trial)
		want  settings
	}{
		"in order":               {func(x *trial) { x.spotinst(hybrid) }, settings{Group: "ocean", Profile: "nodes.c", Key: "key"}},
		"Karpenter's profile":    {func(x *trial) { x.withKarpentersProfile("nodes.c") }, karpentersSettings},
		"its elders'":            {func(x *trial) { x.amongElders(settings{}) }, inherited},
		"a stranger's key":       {func(x *trial) { x.spotinst(hybrid); x.i.key = "theirs" }, settings{Group: "ocean"}},
		"a member":               {func(*trial) {}, settings{}},
		"just launched":          {func(x *trial) { x.spotinst(hybrid); x.young() }, settings{}},
		"an unreadable ledger":   {func(x *trial) { x.spotinst(hybrid); x.e.originsUnread = errDenied }, settings{}},
		"given the spec's since": {func(x *trial) { x.seenWith(formerSettings); x.i.profile = "nodes.c" }, formerSettings},
	} {
		x := newTrial()
		row.alter(x)
		if got := judge(x.c, x.i, x.e, now).firstSeen(); got != row.want {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

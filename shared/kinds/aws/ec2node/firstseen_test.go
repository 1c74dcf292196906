package ec2node

import (
	"testing"
	"time"

	"github.com/fleetward/fleetward/shared/kops"
)

// seenWith makes it a Spotinst node that has the profile and key pair of an earlier spec, and gives it that note.
func (x *trial) seenWith(seen settings) {
	x.spotinst(kops.GroupLaunch{SpotinstHybrid: true})
	x.i.profile, x.i.key, x.e.origins[x.i.id] = "former", "former", origin{FirstSeen: seen}
}

func TestALaunchersNodeKeepsWhatItWasFirstSeenWith(t *testing.T) {
	const outdated, wrongProfile = "unknown provenance-unproven outdated outdated", "rejected wrong-profile provenance-unproven outdated"
	former, keyOnly := settings{Group: "ocean", Profile: "former", Key: "former"}, settings{Group: "ocean", Key: "former"}
	amongElders := func(x *trial, seen settings) {
		x.seenWith(seen)
		x.e.elders = map[settings]bool{{Group: "ocean", Profile: "former"}: true}
	}
	trials{
		"both":           {func(x *trial) { x.seenWith(former) }, outdated},
		"never seen":     {func(x *trial) { x.seenWith(settings{}) }, "rejected wrong-profile wrong-key provenance-unproven"},
		"swapped since":  {func(x *trial) { x.seenWith(former); x.i.profile = "admin" }, wrongProfile},
		"moved by a tag": {func(x *trial) { x.seenWith(settings{Group: "other", Profile: "former", Key: "former"}) }, wrongProfile},
		"another role's profile, whatever was noted": {func(x *trial) {
			x.seenWith(settings{Group: "ocean", Profile: "masters.c", Key: "former"})
			x.i.profile = "masters.c"
		}, "rejected profile-of-other-role provenance-unproven outdated"},
		"an unreadable ledger": {func(x *trial) { x.seenWith(settings{}); x.e.originsUnread = errDenied }, "unknown unreadable"},

		"its elders', before the apply": {func(x *trial) { amongElders(x, keyOnly) }, outdated},
		"its elders', well after it":    {func(x *trial) { amongElders(x, keyOnly); x.young() }, wrongProfile},
		"its elders', with an edit to apply": {func(x *trial) {
			amongElders(x, keyOnly)
			x.young()
			x.c.Groups[len(x.c.Groups)-1].EditedAt = now.Add(-90 * time.Minute)
		}, outdated},
		"its elders', in place of its own": {func(x *trial) {
			amongElders(x, settings{Group: "ocean", Profile: "nodes.c", Key: "former"})
		}, wrongProfile},

		"a member of an Auto Scaling group has its template": {func(x *trial) {
			x.i.profile, x.e.origins[x.i.id] = "former", origin{FirstSeen: settings{Group: "nodes", Profile: "former"}}
		}, "rejected wrong-profile"},
	}.run(t)
}

func TestOnlySettingsInOrderAreNotedAndOnlyOnce(t *testing.T) {
	hybrid, former := kops.GroupLaunch{SpotinstHybrid: true}, settings{Group: "ocean", Profile: "former", Key: "former"}
	for name, row := range map[string]struct {
		alter func(*trial)
		want  settings
	}{
		"in order":               {func(x *trial) { x.spotinst(hybrid) }, settings{Group: "ocean", Profile: "nodes.c", Key: "key"}},
		"a member":               {func(*trial) {}, settings{}},
		"just launched":          {func(x *trial) { x.spotinst(hybrid); x.young() }, settings{}},
		"a stranger's key":       {func(x *trial) { x.spotinst(hybrid); x.i.key = "theirs" }, settings{}},
		"an unreadable ledger":   {func(x *trial) { x.spotinst(hybrid); x.e.originsUnread = errDenied }, settings{}},
		"given the spec's since": {func(x *trial) { x.seenWith(former); x.i.profile = "nodes.c" }, former},
	} {
		x := newTrial()
		row.alter(x)
		if got := judge(x.c, x.i, x.e, now).firstSeen(); got != row.want {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

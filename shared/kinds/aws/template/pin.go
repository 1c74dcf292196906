package template

import (
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"strings"
	"time"

	"github.com/fleetward/fleetward/shared/cloud/aws/awsname"
	"github.com/fleetward/fleetward/shared/kops"
	"github.com/fleetward/fleetward/shared/text/lazyregexp"
)

// kopsWindow is how long kOps may take to reach a template, once it has written the completed spec.
const kopsWindow = time.Hour

// pin is what one group was last seen to launch with the spec's consent. Its JSON is stored in the ledger.
type pin struct {
	// Values holds each setting as it last stood in order, by name. For the user data and a resolved image that is
	// what to compare with. For the others it tells an edit that kOps has not applied from a change in the cloud.
	Values map[string]string `json:"values,omitempty"`
	// Template and Version are the last version that was in order.
	Template string `json:"template,omitempty"`
	Version  int64  `json:"version,omitempty"`

	// Kops, Applied and Configured are the state store's traces of the apply that the script and the image were pinned after.
	Kops       string    `json:"kops,omitempty"`
	Applied    string    `json:"applied,omitempty"`
	Configured time.Time `json:"configured,omitzero"`
	// Outline is the pinned script's.
	Outline string `json:"outline,omitempty"`
	// Owner is the pinned image's, and Image what the spec called it.
	Owner string `json:"owner,omitempty"`
	Image string `json:"image,omitempty"`
	// Series and Built are the pinned image's too.
	Series string `json:"series,omitempty"`
	Built  string `json:"built,omitempty"`

	// Awaited marks a group that kOps had yet to make at the cluster's first look.
	Awaited bool `json:"awaited,omitempty"`
}

// parsePin returns the empty pin for a text that is none.
func parsePin(text string) (p pin) {
	if json.Unmarshal([]byte(text), &p) != nil {
		return pin{}
	}
	return p
}

func (p pin) text() string {
	text, _ := json.Marshal(p)
	return string(text)
}

func (p pin) value(s *setting) (v value, known bool) {
	text, known := p.Values[s.name]
	return setOf(strings.Split(text, "\n")...), known
}

func (p pin) has(s *setting) bool {
	_, known := p.Values[s.name]
	return known
}

// holds reports whether a setting last stood in order with that value.
func (p pin) holds(s *setting, v value) bool {
	last, known := p.value(s)
	return known && last.equal(setOf(v...))
}

func (p pin) with(s *setting, v value) pin {
	updated := map[string]string{}
	maps.Copy(updated, p.Values)
	updated[s.name] = strings.Join(v, "\n")
	p.Values = updated
	return p
}

// taking returns the pin with one setting of a version, and with what that is taken to follow from.
func (p pin) taking(s *setting, v version, c *kops.Cluster, group kops.InstanceGroup) pin {
	switch s {
	case bootScript:
		p.Outline, p.Kops = v.userData.outline, c.Kops.Version
	case machineImage:
		p.Owner, p.Image = v.image.owner, group.Template.Image
		p.Series, p.Built = seriesOf(v.image), v.image.created
	}
	return p.with(s, s.read(v))
}

// after returns the pin once an apply has moved it. That apply explains nothing further.
func (p pin) after(c *kops.Cluster, group kops.InstanceGroup) pin {
	p.Applied, p.Configured = c.Kops.Applied, c.ConfiguredAt(group).UTC()
	return p
}

// traces are what an apply has left in the state store, within kopsWindow and since the pin was taken.
type traces struct{ completedSpec, nodeConfig bool }

func (p pin) tracesIn(c *kops.Cluster, group kops.InstanceGroup, now time.Time) traces {
	configured := c.ConfiguredAt(group)
	return traces{
		completedSpec: p.Applied != c.Kops.Applied && now.Sub(c.Kops.TouchedAt) <= kopsWindow,
		nodeConfig:    configured.After(p.Configured) && now.Sub(configured) <= kopsWindow,
	}
}

// renewed forgets an apply that has had its time, and has left the script as it was.
func (p pin) renewed(k *kops.Kops, now time.Time) pin {
	if now.Sub(k.TouchedAt) > kopsWindow {
		p.Applied = k.Applied
	}
	return p
}

// origin is who can have given a pinned setting another value.
type origin int

const (
	unknowable origin = iota
	byKops
	notByKops
)

// originOfScript goes by the trace that each of kOps's reasons for a new script leaves.
//
//	reason                                   in the state store      in the script
//	a rotated CA, an instance group's edit   a node configuration    the certificates and the checksum alone
//	an edit of the cluster                   the completed spec      anything
//	another version of kOps                  kops-version.txt        anything, whenever that kOps reaches the group
func (p pin) originOfScript(u userData, c *kops.Cluster, group kops.InstanceGroup, now time.Time) origin {
	upgraded, left := p.Kops != c.Kops.Version, p.tracesIn(c, group, now)
	switch {
	case u.script == "":
		return notByKops
	case u.isForeign(group) && upgraded: // A later kOps may write another form.
		return unknowable
	case u.isForeign(group):
		return notByKops
	case upgraded, left.completedSpec, left.nodeConfig && u.outline == p.Outline:
		return byKops
	default:
		return unknowable
	}
}

// originOfImage wants an image that kOps can have found, and a reason for it to have found another.
func (p pin) originOfImage(v version, inParameter string, c *kops.Cluster, group kops.InstanceGroup, now time.Time) origin {
	named, left := group.Template.Image, p.tracesIn(c, group, now)
	hasSuccessor := p.isSucceededBy(v.image)
	if _, isUsers := usersParameter(named); isUsers {
		// The image may be of the user's own account, where anyone who can make an image can name it like a later build.
		hasSuccessor = v.imageID() == inParameter
	}
	switch {
	case !isResolved(machineImage.read(v)):
		return notByKops
	case inParameter != "" && v.imageID() != inParameter:
		return unknowable
	case (named != p.Image || left.completedSpec || left.nodeConfig || hasSuccessor) && p.canStandFor(named, v.image):
		return byKops
	default:
		return unknowable
	}
}

// isSucceededBy reports whether an image is a later build of the pinned one. An apply that only finds such a build, for a wildcard
// or an ssm: name, writes nothing to the state store.
func (p pin) isSucceededBy(i image) bool {
	return p.Built != "" && i.created > p.Built && seriesOf(i) == p.Series
}

var buildNumber = lazyregexp.New(`\d+(?:[.-]\d+)*`)

// seriesOf returns an image's name without its numbers, which is the same from one build to the next.
func seriesOf(i image) string { return buildNumber.ReplaceAllString(i.name, "#") }

// canStandFor reports whether the spec's name can resolve to an image. Nobody can choose an image's owner.
func (p pin) canStandFor(named string, i image) bool {
	owner, name, hasOwner := strings.Cut(named, "/")
	switch {
	case named == "" || strings.HasPrefix(named, "ssm:"):
		owner, name = "", "*"
	case !hasOwner:
		owner, name = "", named
	}
	if !awsname.AccountID.MatchString(owner) { // An alias or a parameter is not looked up. It stands for the pinned owner until it is edited.
		owner = cmp.Or(when(named != p.Image, i.owner), p.Owner)
	}
	return i.owner != "" && i.owner == owner && matchesFilter(name, i.name)
}

// isResolved reports whether an image is given as kOps gives it: by its id, and not by a parameter that EC2 reads at each launch.
func isResolved(image value) bool { return len(image) == 1 && strings.HasPrefix(image[0], "ami-") }

// matchesFilter reads * and ? as EC2 does.
func matchesFilter(filter, text string) bool {
	pattern := strings.NewReplacer(`\*`, ".*", `\?`, ".?").Replace(regexp.QuoteMeta(filter))
	matches, _ := regexp.MatchString("^"+pattern+"$", text)
	return matches
}

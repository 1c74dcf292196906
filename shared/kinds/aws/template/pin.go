package template

import (
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"strings"
	"time"

	"github.com/fleetward/fleetward/shared/kops"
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

	// Outline is the pinned script's. Kops and Applied are the Version and Applied of kops.Kops that it was written from.
	Outline string `json:"outline,omitempty"`
	Kops    string `json:"kops,omitempty"`
	Applied string `json:"applied,omitempty"`
	// Owner is the pinned image's, and Image what the spec called it.
	Owner string `json:"owner,omitempty"`
	Image string `json:"image,omitempty"`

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
func (p pin) taking(s *setting, v version, group kops.InstanceGroup, k *kops.Kops) pin {
	switch s {
	case bootScript:
		p.Outline, p.Kops, p.Applied = v.userData.outline, k.Version, k.Applied
	case machineImage:
		p.Owner, p.Image = v.image.owner, group.Template.Image
	}
	return p.with(s, s.read(v))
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
//	a rotated CA, an instance group's edit   nothing that is read    the certificates and the checksum alone
//	an edit of the cluster                   the completed spec      anything
//	another version of kOps                  kops-version.txt        anything, whenever that kOps reaches the group
func (p pin) originOfScript(u userData, group kops.InstanceGroup, k *kops.Kops, now time.Time) origin {
	upgraded := p.Kops != k.Version
	applying := p.Applied != k.Applied && now.Sub(k.TouchedAt) <= kopsWindow
	switch {
	case u.script == "":
		return notByKops
	case u.isForeign(group) && upgraded: // A later kOps may write another form.
		return unknowable
	case u.isForeign(group):
		return notByKops
	case u.outline == p.Outline || upgraded || applying:
		return byKops
	default:
		return unknowable
	}
}

var accountID = regexp.MustCompile(`^\d{12}$`)

// originOfImage goes by the image itself, since a newer one under the same name leaves no trace. Nobody can choose an image's owner.
func (p pin) originOfImage(v version, group kops.InstanceGroup) origin {
	if !isResolved(machineImage.read(v)) {
		return notByKops
	}
	named := group.Template.Image
	owner, name, hasOwner := strings.Cut(named, "/")
	switch {
	case named == "" || strings.HasPrefix(named, "ssm:"):
		owner, name = "", "*"
	case !hasOwner:
		owner, name = "", named
	}
	if !accountID.MatchString(owner) { // An alias or a parameter is not looked up. It stands for the pinned owner until it is edited.
		owner = cmp.Or(when(named != p.Image, v.image.owner), p.Owner)
	}
	if v.image.owner != "" && v.image.owner == owner && matchesFilter(name, v.image.name) {
		return byKops
	}
	return unknowable
}

// isResolved reports whether an image is given as kOps gives it: by its id, and not by a parameter that EC2 reads at each launch.
func isResolved(image value) bool { return len(image) == 1 && strings.HasPrefix(image[0], "ami-") }

// matchesFilter reads * and ? as EC2 does.
func matchesFilter(filter, text string) bool {
	pattern := strings.NewReplacer(`\*`, ".*", `\?`, ".?").Replace(regexp.QuoteMeta(filter))
	matches, _ := regexp.MatchString("^"+pattern+"$", text)
	return matches
}

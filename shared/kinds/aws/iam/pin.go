package iam

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/fleetward/fleetward/shared/cloud/aws/policy"
	"github.com/fleetward/fleetward/shared/kops"
)

// kopsWindow is how long kOps may take to put a main policy, once it has written to the state store or made the role.
const kopsWindow = time.Hour

// maxPinned is above any policy that kOps writes.
const maxPinned = 16 << 10

// pin is a main policy as kOps is taken to have written it, and what it wrote it from. Its JSON is stored in the ledger.
type pin struct {
	Policy string `json:"policy"` // empty where the role had none
	// Stamp, Applied and Settings are those of kops.Kops. The first release stored only Stamp, which counts until there is an Applied.
	Stamp    string              `json:"stamp"`
	Applied  string              `json:"applied,omitempty"`
	Settings kops.PolicySettings `json:"settings,omitempty"`
	// BareAt is when the role was first seen, if it had no main policy then.
	BareAt time.Time `json:"bareAt,omitzero"`
	// Retired is set while no instance group uses the role.
	Retired bool `json:"retired,omitempty"`

	document policy.Document
}

// parsePin returns nil for a text that is no pin.
func parsePin(text string) *pin {
	var p pin
	err := json.Unmarshal([]byte(text), &p)
	if err == nil && p.Policy != "" {
		p.document, err = policy.Parse(p.Policy)
	}
	if err != nil {
		return nil
	}
	return &p
}

func (p pin) text() string {
	text, _ := json.Marshal(p)
	return string(text)
}

// PinnedPolicy returns the whole policy that a pin holds, indented, or "" for the pin of a role without one.
func PinnedPolicy(stored string) (string, error) {
	var p pin
	err := json.Unmarshal([]byte(stored), &p)
	if err != nil || p.Policy == "" {
		return "", err
	}
	var text bytes.Buffer
	err = json.Indent(&text, []byte(p.Policy), "", "  ")
	return text.String(), err
}

// precedesUpdate reports whether kOps has begun, within the hour and since the pin was made, to apply another spec or version.
func (p pin) precedesUpdate(k *kops.Kops, now time.Time) bool {
	if now.Sub(k.TouchedAt) > kopsWindow {
		return false
	}
	if p.Applied == "" {
		return p.Stamp != k.Stamp
	}
	return p.Applied != k.Applied
}

// renewed returns the pin of a policy that has not moved. It forgets each change to the spec that has had its time.
func (p pin) renewed(k *kops.Kops, now time.Time) pin {
	p.Retired = false
	if p.Applied != k.Applied && !p.precedesUpdate(k, now) {
		p.Stamp, p.Applied = k.Stamp, k.Applied
	}
	editIsApplied := !k.AppliedAt.Before(k.EditedAt) && now.Sub(k.TouchedAt) > kopsWindow
	if p.Settings == nil || editIsApplied {
		p.Settings = k.PolicySettings
	}
	return p
}

var (
	controlPlane = []kops.Role{kops.ControlPlane}
	addons       = []kops.Role{addonRole}
	servers      = []kops.Role{kops.ControlPlane, kops.APIServer}
	machines     = []kops.Role{kops.ControlPlane, kops.APIServer, kops.Node}
)

// bearings says whose main policy each setting can change, and how the actions start that it can add or remove.
var bearings = []struct {
	setting  kops.PolicySetting
	roles    []kops.Role
	prefixes string
}{
	{kops.RegistrySetting, machines, "ecr:"},
	{kops.NetworkSetting, machines, "ec2:"},
	{kops.StoreSetting, machines, "s3:"},
	{kops.DNSSetting, controlPlane, "route53:"},
	{kops.EncryptionSetting, servers, "kms:"},
	{kops.NetworkSetting, addons, "ec2:"},
	{kops.DNSSetting, addons, "route53:"},
	{kops.ChallengeSetting, addons, "route53:"},
	{kops.AddonSetting, []kops.Role{kops.ControlPlane, addonRole}, `acm: autoscaling: cognito-idp: ec2: elasticloadbalancing:
		iam: kms: shield: sqs: waf-regional: wafv2:`},
}

var hookActions = []string{
	"autoscaling:completelifecycleaction", "autoscaling:describeautoscalinginstances", "autoscaling:describelifecyclehooks",
}

// editsExplain reports whether edits to the spec bear on all that a main policy has gained and lost against its pin.
// An update of an instance group, or of the security phase, leaves no trace in the state store. It can come at
// any time after the edit, so this has no time limit, and is narrow instead.
func (p pin) editsExplain(c *kops.Cluster, w wantedRole, live policy.Document, now time.Time) bool {
	role := w.kind
	var prefixes []string
	justEdited := func(group kops.InstanceGroup) bool { return c.WasJustEdited(group, now) }
	if role == addonRole && w.account.Addon == kops.KarpenterAddon && slices.ContainsFunc(c.Groups, justEdited) {
		prefixes = []string{"kms:"} // A group's root volume may have got a key of its own.
	}
	for _, bearing := range bearings {
		was, known := p.Settings[bearing.setting]
		if known && was != c.Kops.PolicySettings[bearing.setting] && slices.Contains(bearing.roles, role) {
			prefixes = append(prefixes, strings.Fields(bearing.prefixes)...)
		}
	}
	explains := func(moved policy.Permissions, mayBeHook bool) bool {
		return !moved.Denies() && !slices.ContainsFunc(moved.Actions(), func(action string) bool {
			edited := slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(action, prefix) })
			hook := mayBeHook && slices.Contains(hookActions, action)
			return !edited && !hook || strings.HasSuffix(action, ":*")
		})
	}
	// kOps also takes a hook's actions away while it updates only the groups of other roles.
	mayLoseHook := role == kops.Node || role == kops.APIServer
	return explains(live.Beyond(p.document), c.UsesLifecycleHook(role)) && explains(p.document.Beyond(live), mayLoseHook)
}

package iam

import (
	"fmt"
	"slices"
	"strings"

	"github.com/fleetward/fleetward/shared/cloud/aws/policy"
	"github.com/fleetward/fleetward/shared/kops"
)

const (
	accountsField = "spec.iam.serviceAccountExternalPermissions"
	addonsField   = "spec.iam.useServiceAccountExternalPermissions"
	issuerField   = "spec.serviceAccountIssuerDiscovery"
)

// These stand for the roles of service accounts, beside the four of the instance groups.
const (
	addonRole    kops.Role = "add-on"
	workloadRole kops.Role = "workload"
)

// wantedRole is what the spec asks of a role.
type wantedRole struct {
	name string
	kind kops.Role
	// account is nil for the role of an instance group.
	account *kops.ServiceAccount
	// given is the inline policy that the spec gives in full, under givenName. An add-on's role has no such name.
	given     policy.Document
	givenName string
	ignored   []policy.Ignored
	attached  []kops.PolicyARN
	// The fields of the spec that ask for the role, for that policy, and for the attached ones.
	field, givenField, attachedField string
}

func machineRole(c *kops.Cluster, kind kops.Role) wantedRole {
	return wantedRole{
		name: c.RoleName(kind), kind: kind, attached: c.IAM.External[kind],
		given: c.IAM.Additional[kind], givenName: c.AdditionalPolicyName(kind), ignored: c.IAM.Ignored[kind],
		field: groupsField, givenField: "spec.additionalPolicies." + kind.PolicyKey(), attachedField: "spec.externalPolicies." + kind.PolicyKey(),
	}
}

func accountRole(c *kops.Cluster, account kops.ServiceAccount) wantedRole {
	w := wantedRole{
		name: c.ServiceAccountRoleName(account), kind: addonRole, account: &account,
		given: account.Inline, ignored: account.Ignored, attached: account.Attached, field: addonsField,
	}
	if account.Addon == "" {
		w.kind, w.givenName, w.field = workloadRole, w.name, accountsField
	}
	w.givenField, w.attachedField = w.field, w.field
	return w
}

// wantedRoles returns every role that is guarded.
func wantedRoles(c *kops.Cluster) (all []wantedRole) {
	for _, kind := range c.ManagedRoles() {
		all = append(all, machineRole(c, kind))
	}
	return append(all, accountRoles(c)...)
}

func accountRoles(c *kops.Cluster) (all []wantedRole) {
	for _, account := range c.ServiceAccountsWithRoles() {
		if whyUnguarded(c, account) == "" {
			all = append(all, accountRole(c, account))
		}
	}
	return all
}

const noIssuer = "only kOps can work out the issuer, unless spec.kubeAPIServer.serviceAccountIssuer states it"

// whyUnguarded says what the spec lacks for a service account's role, or is empty.
func whyUnguarded(c *kops.Cluster, account kops.ServiceAccount) string {
	mayNarrow := slices.IndexFunc(account.Ignored, func(ignored policy.Ignored) bool { return ignored.MayNarrow })
	switch {
	case c.ServiceAccounts.Issuer == "":
		return noIssuer
	case c.Kops == nil && account.Addon != "":
		return "only kOps can generate an add-on's policy"
	case c.Kops == nil && mayNarrow >= 0:
		return fmt.Sprintf("kOps would leave %.40q out of its policy, which may widen it", account.Ignored[mayNarrow].Element)
	default:
		return ""
	}
}

// roleNamed returns the guarded role with that name.
func roleNamed(c *kops.Cluster, name string) (wantedRole, bool) {
	for _, w := range wantedRoles(c) {
		if strings.EqualFold(name, w.name) {
			return w, true
		}
	}
	return wantedRole{}, false
}

// hasMain reports whether the role has a policy that kOps or fleetward generates.
func (w wantedRole) hasMain() bool { return w.kind != workloadRole }

// inlineNames returns those of the inline policies that belong on the role.
func (w wantedRole) inlineNames() []string {
	if w.account != nil {
		return []string{w.name}
	}
	return []string{w.name, w.givenName}
}

// extraTags returns the tags that it has beside those of everything that the cluster owns.
func (w wantedRole) extraTags() kops.Tags {
	if w.account == nil {
		return nil
	}
	return w.account.Tags()
}

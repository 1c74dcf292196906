package iam

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/fleetward/fleetward/shared/cloud/aws/policy"
	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/engine"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/kinds/aws/statestore"
	"github.com/fleetward/fleetward/shared/kops"
)

// effect is one thing that a call does to a resource. Its details go from coarse to exact, and are empty where unknown.
type effect struct {
	verb     string
	resource finding.Resource
	details  []string
}

func newEffect(verb string, resource finding.Resource, details ...string) effect {
	if unknown := slices.Index(details, ""); unknown >= 0 {
		details = details[:unknown]
	}
	return effect{verb: verb, resource: resource, details: details}
}

// footprint is the effect with its first few details. IAM's names have no case.
func (e effect) footprint(details int) finding.Footprint {
	words := []string{e.verb, e.resource.Type, strings.ToLower(e.resource.Name)}
	return finding.NewFootprint(append(words, e.details[:details]...)...)
}

// causes returns the footprint at every level of detail.
func (e effect) causes() (all []finding.Footprint) {
	for details := range len(e.details) + 1 {
		all = append(all, e.footprint(details))
	}
	return all
}

func causesOf(effects ...effect) (all []finding.Footprint) {
	for _, e := range effects {
		all = append(all, e.causes()...)
	}
	return all
}

func meaning(document policy.Document) string {
	if !document.Exists() {
		return ""
	}
	return document.Digest()
}

func policyResource(arn kops.PolicyARN) finding.Resource {
	return finding.Resource{Type: string(config.Policy), Name: string(arn)}
}

func made(resource finding.Resource, path, name string) effect {
	return newEffect("create", resource, path, name)
}

func madeUnowned(resource finding.Resource) effect { return newEffect("create untagged", resource) }

func deleted(resource finding.Resource) effect { return newEffect("delete", resource) }

func tagged(resource finding.Resource, key, value string) effect {
	return newEffect("tag", resource, strings.ToLower(key), strconv.Quote(value))
}

func untagged(resource finding.Resource, key string) effect {
	return newEffect("untag", resource, strings.ToLower(key))
}

func trustSet(role string, document policy.Document) effect {
	return newEffect("set trust", roleResource(role), meaning(document))
}

func inlinePut(role, name string, document policy.Document) effect {
	return newEffect("put policy", roleResource(role), strings.ToLower(name), meaning(document))
}

func inlineDeleted(role, name string) effect {
	return newEffect("delete policy", roleResource(role), strings.ToLower(name))
}

func policyAttached(role string, arn kops.PolicyARN) effect {
	return newEffect("attach", roleResource(role), strings.ToLower(string(arn)))
}

func policyDetached(role string, arn kops.PolicyARN) effect {
	return newEffect("detach", roleResource(role), strings.ToLower(string(arn)))
}

func boundarySet(role string, arn kops.PolicyARN) effect {
	return newEffect("set boundary", roleResource(role), strings.ToLower(string(arn)))
}

func boundaryRemoved(role string) effect { return newEffect("remove boundary", roleResource(role)) }

func roleAdded(profile, role string) effect {
	return newEffect("add role", profileResource(profile), strings.ToLower(role))
}

func roleRemoved(profile string) effect { return newEffect("remove role", profileResource(profile)) }

func versionWritten(arn kops.PolicyARN, document policy.Document) effect {
	return newEffect("write version", policyResource(arn), meaning(document))
}

func versionChosen(arn kops.PolicyARN, id string) effect {
	return newEffect("choose version", policyResource(arn), id)
}

func audienceAdded(provider finding.Resource, audience string) effect {
	return newEffect("add audience", provider, audience)
}

func audienceRemoved(provider finding.Resource, audience string) effect {
	return newEffect("remove audience", provider, audience)
}

func thumbprintSet(provider finding.Resource, thumbprint string) effect {
	return newEffect("set thumbprint", provider, strings.ToLower(thumbprint))
}

func footprints(hint engine.Hint) []finding.Footprint {
	if hint.Service == statestore.Trigger.Service {
		return statestore.Footprints(hint)
	}
	return parseCall(hint).footprints()
}

func (c call) footprints() (all []finding.Footprint) {
	for _, e := range c.effects() {
		if e.resource.Name != "" {
			all = append(all, e.footprint(len(e.details)))
		}
	}
	return all
}

func (c call) providerEffects() (effects []effect) {
	provider := providerResource(c.issuer)
	each := func(values []string, does func(finding.Resource, string) effect) {
		if len(values) == 0 {
			values = []string{""}
		}
		for _, value := range values {
			effects = append(effects, does(provider, value))
		}
	}
	switch c.name {
	case "CreateOpenIDConnectProvider":
		each(c.audiences, audienceAdded)
		each(c.thumbprints, thumbprintSet)
	case "AddClientIDToOpenIDConnectProvider":
		each(c.audiences, audienceAdded)
	case "RemoveClientIDFromOpenIDConnectProvider":
		each(c.audiences, audienceRemoved)
	case "UpdateOpenIDConnectProviderThumbprint":
		each(c.thumbprints, thumbprintSet)
	default:
		return []effect{deleted(provider)}
	}
	return effects
}

func (c call) effects() []effect {
	if c.issuer != "" {
		return c.providerEffects()
	}
	resource := roleResource(c.role)
	if strings.HasSuffix(c.name, "InstanceProfile") {
		resource = profileResource(c.profile)
	}
	switch c.name {
	case "CreateRole":
		boundary := boundaryRemoved(c.role)
		if c.boundary != "" {
			boundary = boundarySet(c.role, c.boundary)
		}
		return append(c.creation(resource), trustSet(c.role, c.document), boundary)
	case "CreateInstanceProfile":
		return c.creation(resource)
	case "DeleteRole", "DeleteInstanceProfile":
		return []effect{deleted(resource)}
	case "TagRole", "TagInstanceProfile":
		if len(c.tags) == 0 {
			return []effect{tagged(resource, "", "")}
		}
		return c.tagging(resource)
	case "UntagRole", "UntagInstanceProfile":
		return c.untagging(resource)
	case "UpdateAssumeRolePolicy":
		return []effect{trustSet(c.role, c.document)}
	case "PutRolePolicy":
		return []effect{inlinePut(c.role, c.policyName, c.document)}
	case "DeleteRolePolicy":
		return []effect{inlineDeleted(c.role, c.policyName)}
	case "AttachRolePolicy":
		return []effect{policyAttached(c.role, c.policyARN)}
	case "DetachRolePolicy":
		return []effect{policyDetached(c.role, c.policyARN)}
	case "PutRolePermissionsBoundary":
		return []effect{boundarySet(c.role, c.boundary)}
	case "DeleteRolePermissionsBoundary":
		return []effect{boundaryRemoved(c.role)}
	case "AddRoleToInstanceProfile":
		return []effect{roleAdded(c.profile, c.role)}
	case "RemoveRoleFromInstanceProfile":
		return []effect{roleRemoved(c.profile)}
	case "SetDefaultPolicyVersion":
		return []effect{versionChosen(c.policyARN, c.policyVersion)}
	case "CreatePolicyVersion":
		if c.setsDefault {
			return []effect{versionWritten(c.policyARN, c.document)}
		}
		return []effect{newEffect(c.name, policyResource(c.policyARN))}
	default: // It changes nothing that is compared.
		return []effect{newEffect(c.name, resource)}
	}
}

func (c call) creation(resource finding.Resource) []effect {
	effects := append(c.tagging(resource), made(resource, cmp.Or(c.path, "/"), resource.Name))
	if c.tags[kops.ClusterTag] == "" {
		effects = append(effects, madeUnowned(resource))
	}
	return effects
}

func (c call) tagging(resource finding.Resource) (effects []effect) {
	for _, key := range slices.Sorted(maps.Keys(c.tags)) {
		effects = append(effects, tagged(resource, key, c.tags[key]))
	}
	return effects
}

func (c call) untagging(resource finding.Resource) (effects []effect) {
	if len(c.tagKeys) == 0 {
		return []effect{untagged(resource, "")}
	}
	for _, key := range c.tagKeys {
		effects = append(effects, untagged(resource, key))
	}
	return effects
}

// inlineCauses returns the calls that could have left one of the role's inline policies as it is.
func (r *roleDiffer) inlineCauses(name string, live policy.Document) []finding.Footprint {
	if live.Exists() {
		return inlinePut(r.name, name, live).causes()
	}
	return r.lossCauses(inlineDeleted(r.name, name))
}

// lossCauses returns the calls that could have taken a part from the role.
func (r *roleDiffer) lossCauses(removal effect) []finding.Footprint {
	if r.exists {
		return removal.causes()
	}
	return causesOf(removal, deleted(r.resource))
}

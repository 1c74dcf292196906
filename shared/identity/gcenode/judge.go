package gcenode

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/fleetward/fleetward/shared/cluster"
	"github.com/fleetward/fleetward/shared/googleapi"
	"github.com/fleetward/fleetward/shared/identity"
	"github.com/fleetward/fleetward/shared/printable"
)

// The codes of this cloud's reasons.
const (
	codeStarting        = "starting"
	codeBadPointer      = "bad-created-by"
	codeNoGroup         = "no-group"
	codeWrongID         = "wrong-id"
	codeNoTemplate      = "no-template"
	codeForeignTemplate = "foreign-template"
	codeForeignGroup    = "foreign-group"
	codeWrongAccount    = "wrong-service-account"
)

const (
	running        = "RUNNING"
	noAction       = "NONE"
	defaultAccount = "default" // in a template, the project's own
)

var leavingActions = []string{"ABANDONING", "DELETING", "RECREATING", "STOPPING", "SUSPENDING"}

func claims(c *cluster.Cluster, i *instance) bool {
	return i.clusterName == c.Name || i.clusterLabel == c.DashedName() ||
		slices.ContainsFunc(cluster.Roles, func(role cluster.Role) bool { return i.serviceAccount == c.ServiceAccount(role, i.ref.Project) })
}

// judgement is the case of one instance. It is pure.
type judgement struct {
	identity.Result
	c   *cluster.Cluster
	i   *instance
	e   *evidence
	now time.Time
}

// judge follows the chain of evidence, and stops where a link is missing.
func judge(c *cluster.Cluster, i *instance, e *evidence, now time.Time) identity.Result {
	j := &judgement{Result: identity.NewResult(c.Name, i.ref.Instance()), c: c, i: i, e: e, now: now}
	j.Facts = identity.Facts{Launched: i.created, Zone: i.ref.Zone, Serial: strconv.FormatUint(i.id, 10), Addresses: i.addresses, Idle: i.status != running}
	if j.checkStatus() {
		if mig, entry, ok := j.checkMembership(); ok {
			if from, ok := j.checkTemplate(entry); ok && j.checkGroup(mig, from) {
				j.checkServiceAccount(entry, from)
			}
		}
		if !j.Has(identity.CodeInactive) && j.Readable(e.ranges.Err) {
			j.CheckAddresses(now, i.primary, e.ranges.Value, "the cluster's subnets")
		}
	}
	if j.Verdict == identity.Rejected {
		j.Remedy = printable.Command("gcloud", "compute", "instances", "stop", i.ref.Name, "--zone", i.ref.Zone, "--project", i.ref.Project)
	}
	return j.Result
}

func (j *judgement) checkStatus() bool {
	switch j.i.status {
	case running:
		return true
	case "PENDING", "PROVISIONING", "STAGING":
		j.Doubt(codeStarting, "It is still starting (%s).", j.i.status)
	default:
		j.Doubt(identity.CodeInactive, "Its status is %s.", j.i.status)
	}
	return false
}

func (j *judgement) checkMembership() (Resource, member, bool) {
	mig, points := groupOf(j.i)
	listing := j.e.groups[mig]
	entry, listedOnce := j.e.memberOf(j.i)
	namesake, hasNamesake := listing.Value.byName[j.i.ref]
	switch {
	case j.i.createdBy == "":
		j.Lacks(j.now, codeNoGroup, "No managed instance group created it.")
	case !points:
		j.Reject(codeBadPointer, "Its created-by, %.120q, names no managed instance group in its zone or region.", j.i.createdBy)
	case errors.Is(listing.Err, googleapi.ErrNotFound):
		j.Lacks(j.now, codeNoGroup, "Its created-by names the group %s, which does not exist.", mig.Name)
	case !j.Readable(listing.Err):
	case slices.Contains(leavingActions, entry.action) || slices.Contains(leavingActions, namesake.action) && namesake.id == 0 && j.isInSpec(mig):
		j.Idle = true
		j.Doubt(identity.CodeInactive, "Its group is %s it.", cmp.Or(entry.action, namesake.action))
	case listedOnce:
		return mig, entry, true
	case len(listing.Value.byID[j.i.id]) > 1:
		j.Reject(codeWrongID, "The group %s lists its id, %d, more than once.", mig.Name, j.i.id)
	case hasNamesake && namesake.id != 0 && namesake.action == noAction:
		j.Reject(codeWrongID, "The group %s has a member of its name, but with the id %d and not %d.", mig.Name, namesake.id, j.i.id)
	case hasNamesake && namesake.action != noAction && j.isInSpec(mig): // It may have been replaced between the two reads.
		j.Doubt(codeWrongID, "The group %s is %s a member of its name, with another id.", mig.Name, namesake.action)
	default:
		j.Lacks(j.now, codeNoGroup, "Its created-by names the group %s, which does not list its id.", mig.Name)
	}
	return mig, entry, false
}

func (j *judgement) isOf(mig Resource, group cluster.InstanceGroup) bool {
	return slices.Contains(group.MIGs, mig.Name) || mig.Zone != "" && mig.Name == j.c.MIGName(group, mig.Zone)
}

func (j *judgement) isInSpec(mig Resource) bool {
	return slices.ContainsFunc(j.c.Groups, func(group cluster.InstanceGroup) bool { return j.isOf(mig, group) })
}

func (j *judgement) checkTemplate(entry member) (template, bool) {
	ref, named := ParseResource(entry.template, "instanceTemplates")
	found := j.e.templates[ref]
	switch {
	case !named && entry.action != noAction:
		j.Doubt(codeStarting, "Its group is %s it, and names no template yet.", entry.action)
	case !named || errors.Is(found.Err, googleapi.ErrNotFound):
		j.Lacks(j.now, codeNoTemplate, "The template that its group gives it, %q, does not exist.", ref.Name)
	case !j.Readable(found.Err):
	case found.Value.cluster != j.c.Name:
		j.Reject(codeForeignTemplate, "Its template %s is for the cluster %.80q.", ref.Name, found.Value.cluster)
	default:
		return found.Value, true
	}
	return template{}, false
}

// checkGroup takes the instance group from the template, which the instance cannot edit.
func (j *judgement) checkGroup(mig Resource, from template) bool {
	index := slices.IndexFunc(j.c.Groups, func(g cluster.InstanceGroup) bool { return g.Name == from.group })
	if index < 0 {
		j.Reject(codeForeignGroup, "Its template is for the instance group %.80q, which is not in the spec.", from.group)
		return false
	}
	group := j.c.Groups[index]
	j.InstanceGroup, j.Role = group.Name, group.Role
	if !j.isOf(mig, group) {
		j.Reject(codeForeignGroup, "Its group %s is not the one that kOps makes for %s, and the annotation %s does not list it.", mig.Name, group.Name, cluster.MIGsAnnotation)
	}
	return true
}

// checkServiceAccount allows for an update: a group names the template that a member should have, not the one that it booted.
func (j *judgement) checkServiceAccount(entry member, from template) {
	has := func(t template) bool {
		return t.serviceAccount == j.i.serviceAccount || t.serviceAccount == defaultAccount && j.i.serviceAccount == j.e.defaultAccount.Value && j.e.defaultAccount.Err == nil
	}
	if has(from) {
		return
	}
	ref, _ := bootedFrom(j.i)
	earlier := j.e.templates[ref]
	ofAnotherRole := j.i.serviceAccount != j.c.ServiceAccount(j.Role, j.e.project) &&
		slices.ContainsFunc(cluster.Roles, func(role cluster.Role) bool { return j.i.serviceAccount == j.c.ServiceAccount(role, j.e.project) })
	if errors.Is(earlier.Err, googleapi.ErrNotFound) {
		earlier.Err = nil
	}
	switch {
	case !ofAnotherRole && !j.Readable(earlier.Err, j.e.defaultAccount.Err):
	case !ofAnotherRole && earlier.Value.cluster == from.cluster && earlier.Value.group == from.group && has(earlier.Value) && !earlier.Value.created.After(j.i.created):
		j.Note(identity.CodeOutdated, "It has the service account of the template %s, which it says that it booted, and no longer its group's.", ref.Name)
	case !ofAnotherRole && entry.action != noAction:
		j.Doubt(codeWrongAccount, "Its service account is not its template's, and its group is %s it.", entry.action)
	default:
		j.Reject(codeWrongAccount, "Its service account is %s, and its template's is %s.", cmp.Or(j.i.serviceAccount, "none"), cmp.Or(from.serviceAccount, "none"))
	}
}

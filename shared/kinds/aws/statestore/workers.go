package statestore

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/fleetward/fleetward/shared/cloud/aws/permission"
	"github.com/fleetward/fleetward/shared/cloud/aws/policy"
	"github.com/fleetward/fleetward/shared/kops"
	"github.com/fleetward/fleetward/shared/text/lazyregexp"
)

// Within its own account, a bucket's policy is enough to let a role in. So a policy that names no outsider
// can still hand the keys to every pod on a worker, whose role kOps keeps away from them.

// workers is the party of the roles that kOps gives to worker nodes and bastions.
const workers party = "the cluster's workers or bastions"

// worker is one of those roles, calling from the cluster's VPC.
type worker struct {
	account, role, vpc string
	tags               kops.Tags
	// isNamed is set while the Allow in question names the role. A list of user ids is then likely to hold the role's too.
	isNamed bool
}

func workersOf(c *kops.Cluster, account, vpc string) (all []worker) {
	scope := permission.Scope{Partition: c.Partition(), Account: account}
	for _, role := range []kops.Role{kops.Node, kops.Bastion} {
		if role == kops.Node || len(c.GroupsOf(role)) > 0 {
			name := c.RoleName(role)
			all = append(all, worker{account: account, role: scope.IAM("role/" + name), vpc: vpc, tags: c.OwnedTags(name)})
		}
	}
	return all
}

// isAmong reports whether the parties hold the worker's account, its VPC, or an organization, which is taken to be the account's own.
// Any other party is reported in its own name.
func (w worker) isAmong(parties []party) bool {
	return slices.ContainsFunc(parties, func(p party) bool {
		return p == accountParty(w.account) || p == networkParty(w.vpc) || p.isOrganization()
	})
}

// isLetIn reports whether an Allow holds for the worker, and none of the Denies. A condition that is not understood stops nobody.
func (w worker) isLetIn(allow policy.Statement, denies []policy.Statement) bool {
	// An Allow for the account leaves it to each role's own policies. A Deny for the account binds them all.
	inAccount := func(name string) bool {
		return name == w.account || strings.HasSuffix(name, ":iam::"+w.account+":root") || w.isCalled(name)
	}
	w.isNamed = slices.ContainsFunc(allow.Principals["AWS"], w.isRoleOrSession)
	stops := func(deny policy.Statement) bool {
		return isFor(deny, inAccount, w.isCalled) && !slices.ContainsFunc(w.outcomes(deny), func(o outcome) bool { return o != holds })
	}
	isAllowed := (w.isNamed || isFor(allow, w.isCalled, w.isCalled)) && !slices.Contains(w.outcomes(allow), fails)
	return isAllowed && !slices.ContainsFunc(denies, stops)
}

func (w worker) isRoleOrSession(name string) bool {
	return name == w.role || strings.Contains(name, ":sts::"+w.account+":assumed-role/"+path.Base(w.role)+"/")
}

func (w worker) isCalled(name string) bool { return name == "*" || name == w.role }

func isFor(s policy.Statement, includes, excludes func(name string) bool) bool {
	if s.NotPrincipals != nil {
		return !slices.ContainsFunc(s.NotPrincipals["AWS"], excludes)
	}
	return slices.ContainsFunc(s.Principals["AWS"], includes)
}

// outcome is what a condition makes of a worker's call.
type outcome int

const (
	unknown outcome = iota
	holds
	fails
)

func holdsIf(fact bool) outcome {
	if fact {
		return holds
	}
	return fails
}

func (w worker) outcomes(s policy.Statement) (all []outcome) {
	for operator, keys := range s.Conditions {
		for key, values := range keys {
			all = append(all, w.outcome(operator, strings.ToLower(key), values))
		}
	}
	return all
}

const tagKeyPrefix = "aws:principaltag/"

// otherCallersKey matches the keys that only people, services and access points have in their calls.
var otherCallersKey = lazyregexp.New(
	`^(aws:(username|multifactorauth.*|source(account|owner|arn|org.*)|calledvia.*)|s3:dataaccesspoint.*)$`)

func (w worker) outcome(operator, key string, patterns []string) outcome {
	isNegated, isOptional := strings.Contains(operator, "Not"), strings.HasSuffix(operator, "IfExists")
	value, isPresent := w.valueOf(key)
	isAbsent := !isPresent && (otherCallersKey.MatchString(key) || strings.HasPrefix(key, tagKeyPrefix))
	switch {
	case !isPresent && !isAbsent:
		return unknown
	case operator == "Null":
		return holdsIf(slices.Contains(patterns, strconv.FormatBool(isAbsent)))
	case isAbsent:
		return holdsIf(isOptional || strings.HasPrefix(operator, "ForAllValues:") || isNegated && !strings.HasPrefix(operator, "ForAnyValue:"))
	default:
		return holdsIf(isNegated != slices.ContainsFunc(patterns, func(pattern string) bool { return w.matches(operator, pattern, value) }))
	}
}

func (w worker) valueOf(key string) (_ string, isPresent bool) {
	switch key {
	case "aws:principalaccount", "aws:vpceaccount":
		return w.account, true
	case "aws:principalarn":
		return w.role, true
	case "aws:sourcevpc":
		return w.vpc, true
	case "aws:userid": // The role's id is not read, so only a pattern for any role's instances matches.
		return "AROA:i-", !w.isNamed
	case "aws:principaltype":
		return "AssumedRole", true
	case "aws:principalisawsservice", "aws:viaawsservice":
		return "false", true
	}
	for tag, value := range w.tags {
		if key == tagKeyPrefix+strings.ToLower(tag) {
			return value, true
		}
	}
	return "", false
}

var ownAccountVariable = lazyregexp.New(`(?i)\$\{(aws:principal|aws:resource|s3:resource)account}`)

func (w worker) matches(operator, pattern, value string) bool {
	pattern = ownAccountVariable.ReplaceAllString(pattern, w.account)
	if strings.Contains(operator, "IgnoreCase") || strings.HasPrefix(operator, "Bool") {
		return strings.EqualFold(pattern, value)
	}
	hasWildcards := strings.Contains(operator, "Like") || strings.Contains(operator, "Arn")
	return pattern == value || hasWildcards && policy.Matches(pattern, value)
}

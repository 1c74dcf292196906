package statestore

import (
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/fleetward/fleetward/shared/cloud/aws/policy"
	"github.com/fleetward/fleetward/shared/kops"
	"github.com/fleetward/fleetward/shared/sorted"
	"github.com/fleetward/fleetward/shared/text/lazyregexp"
)

// exposure says what each party may do. Its lists are sorted.
type exposure map[party][]access

func (e exposure) add(who party, what ...access) {
	if len(what) > 0 {
		e[who] = sorted.Set(slices.Concat(e[who], what))
	}
}

// beyond returns what the other does not allow.
func (e exposure) beyond(other exposure) exposure {
	rest := exposure{}
	for who, accesses := range e {
		rest.add(who, slices.DeleteFunc(slices.Clone(accesses), func(a access) bool { return slices.Contains(other[who], a) })...)
	}
	return rest
}

// split takes the public apart from the outsiders who are named.
func (e exposure) split() (public, named exposure) {
	public, named = exposure{}, maps.Clone(e)
	public.add(everyone, e[everyone]...)
	delete(named, everyone)
	delete(named, workers)
	return public, named
}

func (e exposure) allows(accesses ...access) bool {
	all := slices.Concat(slices.Collect(maps.Values(e))...)
	return slices.ContainsFunc(all, func(a access) bool { return slices.Contains(accesses, a) })
}

func (e exposure) of(who party) string {
	var words []string
	for _, a := range e[who] {
		words = append(words, string(a))
	}
	return strings.Join(words, " and ")
}

func (e exposure) String() string {
	var clauses []string
	for _, who := range slices.Sorted(maps.Keys(e)) {
		clauses = append(clauses, string(who)+" can "+e.of(who))
	}
	return strings.Join(clauses, "; ")
}

// chosenVariable matches a policy variable whose value a caller from another account picks.
var chosenVariable = lazyregexp.New(`(?i)\$\{aws:(principaltag|username)[^}]*}`)

// exposureBy returns what a bucket's policy lets anyone do to the cluster's files.
func exposureBy(document policy.Document, c *kops.Cluster, url string, ownWorkers []worker) exposure {
	var allows, denies []policy.Statement
	for _, s := range document.Statements {
		if s.Denies() {
			denies = append(denies, s)
			continue
		}
		s.Resources = slices.Clone(s.Resources)
		for i, resource := range s.Resources {
			s.Resources[i] = chosenVariable.ReplaceAllString(resource, "*")
		}
		allows = append(allows, s)
	}
	found := exposure{}
	for _, s := range allows {
		for _, t := range targetsIn(c, url, []policy.Statement{s}) {
			if t.access == list && listsElsewhere(s, c, url) {
				continue
			}
			for _, who := range reaching(t, s, denies, ownWorkers) {
				if t.access != list || who == everyone { // Whoever has a folder of their own in the bucket usually may list it.
					found.add(who, t.access)
				}
			}
		}
	}
	return found
}

// reaching returns those of an Allow's parties who get to some part of the target, past every Deny.
func reaching(t target, allow policy.Statement, denies []policy.Statement, ownWorkers []worker) (all []party) {
	parties := admitted(allow)
	if t.access != readKeys && t.access != write { // kOps lets workers read parts of the spec.
		ownWorkers = nil
	}
	for _, action := range t.actions {
		for _, resource := range t.resources {
			if !allow.Covers(action, resource) {
				continue
			}
			left := parties
			var inTheWay []policy.Statement
			for _, deny := range denies {
				if deny.Covers(action, resource) {
					left, inTheWay = spared(left, deny), append(inTheWay, deny)
				}
			}
			all = append(all, left...)
			if slices.ContainsFunc(ownWorkers, func(w worker) bool { return w.isAmong(left) && w.isLetIn(allow, inTheWay) }) {
				all = append(all, workers)
			}
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// listsElsewhere reports whether a statement allows listing only under prefixes that lead to none of the cluster's own files.
func listsElsewhere(s policy.Statement, c *kops.Cluster, url string) bool {
	stores := c.Stores()
	reaches := func(prefix string) bool {
		start := url + "/" + prefix[:strings.IndexAny(prefix+"*", "*?$")]
		return slices.ContainsFunc([]string{stores.Config + "/config", stores.Keys + "/private/", stores.Secrets + "/"}, func(own string) bool {
			return strings.HasPrefix(own, start) || strings.HasPrefix(start, own)
		})
	}
	for operator, keys := range s.Conditions {
		if prefixes, limited := keys["s3:prefix"]; limited && requires.MatchString(operator) && !slices.ContainsFunc(prefixes, reaches) {
			return true
		}
	}
	return false
}

// grantee returns whom an ACL names by a group's URI or a canonical id. Anyone can get an account, and so be an authenticated user.
func grantee(name string) party {
	if strings.HasSuffix(name, "/global/AllUsers") || strings.HasSuffix(name, "/global/AuthenticatedUsers") {
		return everyone
	}
	return canonicalParty(name)
}

// exposureByACL knows that READ on a bucket lists it, and reads no object.
func exposureByACL(grants []types.Grant) exposure {
	gives := map[types.Permission][]access{
		types.PermissionRead: {list}, types.PermissionWrite: {write}, types.PermissionWriteAcp: {write},
		types.PermissionFullControl: {list, write},
	}
	found := exposure{}
	for _, grant := range grants {
		name := aws.ToString(grant.Grantee.URI) + aws.ToString(grant.Grantee.ID)
		if !strings.HasSuffix(name, "/s3/LogDelivery") {
			found.add(grantee(name), gives[grant.Permission]...)
		}
	}
	return found
}

package statestore

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/fleetward/fleetward/shared/cloud/aws/policy"
	"github.com/fleetward/fleetward/shared/text/lazyregexp"
)

// party is someone who is given access, as in "the account 111122223333". Pins store its text.
type party string

const everyone party = "everyone"

func accountParty(id string) party { return party("the account " + id) }

// networkParty is a VPC, an endpoint or a range of addresses.
func networkParty(id string) party { return party("callers from " + id) }

func canonicalParty(id string) party { return party("the canonical user " + id) }

const organizationTitle = "the organization "

func (p party) isOrganization() bool { return strings.HasPrefix(string(p), organizationTitle) }

// isAccount tells another account from an organization, a network or a service, which a policy often names as its own fence.
func (p party) isAccount() bool {
	return strings.HasPrefix(string(p), string(accountParty(""))) || strings.HasPrefix(string(p), string(canonicalParty("")))
}

var (
	// accountIn matches an account's id, and an ARN that leaves no doubt of its account.
	accountIn = lazyregexp.New(`^(?:(\d{12})$|arn:[^:]*:[^:]*:[^:]*:(\d{12}):)`)
	// deletedPrincipal is how S3 shows a user or a role that is gone. No other can get its id.
	deletedPrincipal = lazyregexp.New(`^A[A-Z0-9]{15,}$`)
)

func accountOf(value string) party {
	if match := accountIn.FindStringSubmatch(value); match != nil {
		return accountParty(cmp.Or(match[1], match[2]))
	}
	return everyone
}

// unlessPattern returns what names a party by the start of a value, up to the separator.
func unlessPattern(title, separator string) func(string) party {
	return func(value string) party {
		value, _, _ = strings.Cut(value, separator)
		if strings.ContainsAny(value, "*?") || strings.Contains(value, "${") && !strings.HasPrefix(strings.ToLower(value), "${aws:resource") {
			return everyone
		}
		return party(title + value)
	}
}

// addressesOf follows S3, for which a range is public if it is wider than /8, or than /32 in IPv6.
func addressesOf(value string) party {
	prefix, err := netip.ParsePrefix(value)
	if err == nil && (prefix.Bits() < 8 || prefix.Addr().Is6() && prefix.Bits() < 32) {
		return everyone
	}
	return networkParty(value)
}

// narrowingKeys are the condition keys that a caller cannot choose, the most telling first.
var narrowingKeys = []struct {
	keys  string
	party func(value string) party
}{
	{"aws:principalaccount aws:principalarn aws:sourceaccount aws:sourceowner aws:sourcearn", accountOf},
	{"s3:dataaccesspointaccount s3:dataaccesspointarn aws:vpceaccount", accountOf},
	{"aws:principalorgid aws:principalorgpaths aws:sourceorgid aws:sourceorgpaths", unlessPattern(organizationTitle, "/")},
	{"aws:userid", unlessPattern("the principal ", ":")},
	{"aws:sourcevpc aws:sourcevpce", unlessPattern(string(networkParty("")), " ")},
	{"aws:sourceip", addressesOf},
}

var (
	// requires leaves out IfExists and ForAllValues, which hold for a caller who lacks the key.
	requires = lazyregexp.New(`^(ForAnyValue:)?((String|Arn)(Equals|Like)(IgnoreCase)?|IpAddress)$`)
	excepts  = lazyregexp.New(`^(ForAllValues:)?((String|Arn)Not(Equals|Like)(IgnoreCase)?|NotIpAddress)(IfExists)?$`)
)

// namedBy returns the parties of each condition that has such an operator and leaves somebody out, the most telling first.
func namedBy(conditions policy.Conditions, operators *lazyregexp.Regexp) (lists [][]party) {
	for _, narrowing := range narrowingKeys {
		for _, operator := range slices.Sorted(maps.Keys(conditions)) {
			for _, key := range slices.Sorted(maps.Keys(conditions[operator])) {
				if !operators.MatchString(operator) || !slices.Contains(strings.Fields(narrowing.keys), strings.ToLower(key)) {
					continue
				}
				var parties []party
				for _, value := range conditions[operator][key] {
					parties = append(parties, narrowing.party(value))
				}
				if !slices.Contains(parties, everyone) {
					lists = append(lists, parties)
				}
			}
		}
	}
	return lists
}

// admitted returns whom an Allow is for.
func admitted(s policy.Statement) (parties []party) {
	narrowed := func(wide party) []party { return append(namedBy(s.Conditions, requires), []party{wide})[0] }
	if s.NotPrincipals != nil {
		return narrowed(everyone)
	}
	for kind, names := range s.Principals {
		for _, name := range names {
			switch {
			case name == "*":
				parties = append(parties, narrowed(everyone)...)
			case kind == "CanonicalUser":
				parties = append(parties, canonicalParty(name))
			case kind == "Service" && !strings.HasPrefix(name, "cloudfront."): // That one serves what it reads to the world.
				parties = append(parties, narrowed(party(name))...)
			case accountIn.MatchString(name):
				parties = append(parties, accountOf(name))
			case !deletedPrincipal.MatchString(name):
				parties = append(parties, party(name))
			}
		}
	}
	return parties
}

// spared returns who is left of the parties after a Deny. One that is not understood in full is taken to stop nobody.
func spared(parties []party, s policy.Statement) []party {
	conditions := 0
	for _, keys := range s.Conditions {
		conditions += len(keys)
	}
	exceptions := namedBy(s.Conditions, excepts)
	switch {
	case !slices.Contains(s.Principals["AWS"], "*") || len(exceptions) < conditions:
		return parties
	case conditions == 0:
		return nil
	case slices.Contains(parties, everyone):
		rest := slices.DeleteFunc(slices.Clone(parties), func(p party) bool { return p == everyone })
		return append(rest, slices.Concat(exceptions...)...)
	default:
		return parties
	}
}

package bastion

import (
	"regexp"
	"slices"
	"strings"

	"github.com/fleetward/fleetward/shared/engine"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/kops"
)

// scope is how much a pass looks at.
type scope int

const (
	nothing scope = iota // but the VPC, which is read already
	securityGroups
	everything
)

// focus is what the hints of a pass call for. In doubt, that is everything.
type focus struct {
	scope scope
	names []string // the security groups that were named
	// anyGroup is set by the tag events of a rule, which do not say whose rule it is.
	anyGroup bool
}

func focusOn(c *kops.Cluster, known engine.Known) focus {
	if len(known.Hints) == 0 {
		return focus{scope: everything}
	}
	var f focus
	for _, hint := range known.Hints {
		concerns := func(name string) bool { return mayConcern(c, hint.Service, name, known.IDs) }
		if len(hint.Names) > 0 && !slices.ContainsFunc(hint.Names, concerns) {
			continue
		}
		if hint.Service != "ec2" || len(hint.Names) == 0 {
			return focus{scope: everything}
		}
		f.scope, f.names = securityGroups, append(f.names, hint.Names...)
		f.anyGroup = f.anyGroup || strings.HasSuffix(hint.Event.Name, "Tags") && slices.ContainsFunc(hint.Names, isRuleID)
	}
	return f
}

// mayConcern leaves out what is the cluster's and not the bastion's, such as the API's records and the nodes' Auto Scaling groups.
func mayConcern(c *kops.Cluster, service, name string, ids map[string]finding.Resource) bool {
	switch service {
	case "route53":
		return hasRecords(c) && kops.DNSName(name) == c.Bastion.PublicName
	case "autoscaling":
		return slices.Contains(scalingGroupNames(c), name)
	case "elasticloadbalancing":
		return hasBastion(c) && (ids[name].Name != "" || !isARN(name) || c.MayNameBalancer(nameInARN(name)))
	default:
		return !vpcID.MatchString(name)
	}
}

var vpcID = regexp.MustCompile(`^vpc-[0-9a-f]{8,17}$`)

func isRuleID(name string) bool { return strings.HasPrefix(name, "sgr-") }

// narrow decides again once the VPC's security groups are known.
func (f focus) narrow(c *kops.Cluster, groups securityGroupSet) scope {
	scope := nothing
	for _, key := range guardedKeys(c) {
		group := groups.find(key)
		isNamed := func(name string) bool { return name == group.id || strings.EqualFold(name, group.name) }
		switch {
		case group == nil && key == c.BalancerGroupName():
			scope = securityGroups // The older layout has none.
		case group == nil:
			return everything
		case f.anyGroup || slices.ContainsFunc(f.names, isNamed):
			scope = securityGroups
		}
	}
	return scope
}

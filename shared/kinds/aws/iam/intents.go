package iam

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/fleetward/fleetward/shared/cloud/aws/policy"
	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/kops"
)

// intents leaves out a main policy that kOps generates. Its pin tells when that changes.
func intents(c *kops.Cluster) []plan.Intent {
	var all []plan.Intent
	for _, kind := range c.ManagedRoles() {
		name := c.RoleName(kind)
		all = append(all, roleIntents(c, kind)...)
		if !c.SharesProfile(name) {
			all = append(all, plan.Intent{Resource: profileResource(name), Text: "holds the role " + name, Access: true})
			all = append(all, labelIntents(c, profileResource(name))...)
		}
	}
	for _, group := range c.Groups {
		if group.Profile != "" {
			text := fmt.Sprintf("is shared, and gives its role to the %s groups", group.Role)
			all = append(all, plan.Intent{Resource: profileResource(group.Profile.Name()), Text: text, Access: true})
		}
	}
	slices.SortFunc(all, func(a, b plan.Intent) int {
		return cmp.Or(cmp.Compare(a.Title(), b.Title()), cmp.Compare(a.Text, b.Text))
	})
	return slices.Compact(all)
}

func roleIntents(c *kops.Cluster, kind kops.Role) []plan.Intent {
	role := roleResource(c.RoleName(kind))
	all := append(labelIntents(c, role), plan.Intent{Resource: role, Text: "may be assumed by " + c.EC2Principals()[0], Access: true})
	if c.IAM.Boundary != "" {
		all = append(all, plan.Intent{Resource: role, Text: "permissions boundary " + string(c.IAM.Boundary), Limit: true})
	}
	for _, arn := range c.IAM.External[kind] {
		all = append(all, plan.Intent{Resource: role, Text: attachedPart(arn), Access: true, Grave: isKnownAdministrator(arn)})
	}
	all = append(all, statementIntents(c, role, "additional policy", c.IAM.Additional[kind])...)
	if c.Kops == nil {
		zone := ""
		if usesDNS(c) {
			zone = cmp.Or(c.DNSZone, "(the zone of "+c.Name+")")
		}
		main, _ := ownPolicy(c, kind, zone)
		all = append(all, statementIntents(c, role, "main policy", main)...)
	}
	return all
}

// administrators are AWS's best-known policies that give a way to administrator. A spec shows only the name of a policy.
var administrators = []string{
	"AdministratorAccess", "AdministratorAccess-Amplify", "AdministratorAccess-AWSElasticBeanstalk", "IAMFullAccess", "PowerUserAccess",
	"job-function/SystemAdministrator", "AmazonSSMFullAccess", "AWSLambda_FullAccess", "AWSCloudFormationFullAccess",
}

func isKnownAdministrator(arn kops.PolicyARN) bool {
	name, _ := managedByAWS(arn)
	return slices.Contains(administrators, name)
}

func labelIntents(c *kops.Cluster, resource finding.Resource) (all []plan.Intent) {
	for key, value := range c.Labels {
		all = append(all, plan.Intent{Resource: resource, Text: fmt.Sprintf("tag %s = %q", key, value)})
	}
	return all
}

func statementIntents(c *kops.Cluster, role finding.Resource, title string, document policy.Document) (all []plan.Intent) {
	for _, statement := range document.Statements {
		alone, _ := policy.New(statement) // It is part of a policy.
		sentences, _ := alone.Beyond().Sentences(math.MaxInt)
		all = append(all, plan.Intent{
			Resource: role, Text: title + ": " + strings.Join(sentences, "; "),
			Access: alone.Allows(), Limit: alone.Denies(), Grave: mayEscalate(c, alone),
		})
	}
	return all
}

var accountInARN = regexp.MustCompile(`:(\d{12}):`)

// mayEscalate tries each account that the policy names, since a spec does not say which is the cluster's.
func mayEscalate(c *kops.Cluster, document policy.Document) bool {
	accounts := []string{"000000000000"}
	for _, match := range accountInARN.FindAllStringSubmatch(document.Text, -1) {
		accounts = append(accounts, match[1])
	}
	slices.Sort(accounts)
	return document.AllowsAllOfIAM() || slices.ContainsFunc(slices.Compact(accounts), func(account string) bool {
		return len(document.Escalations(holderIn(c, account))) > 0
	})
}

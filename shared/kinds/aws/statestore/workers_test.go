package statestore

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/fleetward/fleetward/shared/engine"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/kops"
)

const roles = "arn:aws:iam::" + own + ":role/"

var inOwnAccount = when("StringEquals", "aws:PrincipalAccount", own)

func principal(name string) string { return fmt.Sprintf(`"Principal": {"AWS": %q}`, name) }

func denyTo(who string) string { return strings.Replace(deny("b/*"), anyone, who, 1) }

func workersCan(t *testing.T, c *kops.Cluster, statements ...string) []access {
	return judge{cluster: c, vpc: "vpc-own", Bucket: bucketWith(t, statements...)}.exposures()[byPolicy][workers]
}

func TestWhichPoliciesGiveWorkersTheKeys(t *testing.T) {
	only := func(operator, key, value string) []string {
		return []string{reading(anyone, when("ArnLike", "aws:PrincipalArn", roles+"*"), when(operator, key, value))}
	}
	unless := func(operator, key, value string) []string {
		return []string{reading(anyone, inOwnAccount), deny("b/*", when(operator, key, value))}
	}
	for name, statements := range map[string][]string{
		"everyone in the account": {reading(anyone, inOwnAccount)},
		"their role":              {reading(principal(roles + "nodes.c"))},
		"one of their sessions":   {reading(principal("arn:aws:sts::" + own + ":assumed-role/nodes.c/i-1"))},
		"the organization":        {reading(anyone, when("StringEquals", "aws:PrincipalOrgID", "o-1"))},
		"their role, and a fence of user ids": {
			reading(principal(roles + "nodes.c")), deny("b/*", when("StringNotLike", "aws:userId", "AROANODES:*")),
		},
		"a pattern for their role":   {reading(anyone, when("ArnEquals", "aws:PrincipalArn", roles+"*.c"))},
		"all but one role":           {reading(`"NotPrincipal": {"AWS": "`+roles+`ci"}`, inOwnAccount)},
		"a fence around the account": {reading(anyone), deny("b/*", when("StringNotEquals", "aws:PrincipalAccount", own))},
		"a fence around the VPC":     {reading(anyone), deny("b/*", when("StringNotEquals", "aws:SourceVpc", "vpc-own"))},
		"a fence by a variable":      unless("StringNotEquals", "aws:PrincipalAccount", "${aws:ResourceAccount}"),
		"a Deny of plain HTTP":       unless("Bool", "aws:SecureTransport", "false"),
		"a Deny of people's calls":   unless("Bool", "aws:MultiFactorAuthPresent", "false"),
		"a Deny of another role":     {reading(anyone, inOwnAccount), denyTo(principal(roles + "ci"))},
		"a Deny of one key":          {reading(anyone, inOwnAccount), deny("b/c/pki/private/kubernetes-ca/*")},
		"a tag that kOps gives them": only("StringEquals", "aws:PrincipalTag/kubernetescluster", "c"),
		"a tag, if there is one":     only("StringEqualsIfExists", "aws:PrincipalTag/team", "ops"),
		"any instance":               only("StringLike", "aws:userid", "*:i-*"),
		"a condition for show":       only("DateGreaterThan", "aws:CurrentTime", "2000-01-01T00:00:00Z"),
	} {
		if got := workersCan(t, cluster, statements...); !slices.Equal(got, []access{readKeys}) {
			t.Errorf("%s: workers can %q", name, got)
		}
	}
	for name, statements := range map[string][]string{
		"the account, which leaves it to each role": {reading(principal(own)), reading(principal("arn:aws:iam::" + own + ":root"))},
		"the control plane's role":                  {reading(principal(roles + "masters.c"))},
		"another cluster's workers":                 {allow(principal(roles+"nodes.d"), "s3:*", "b/d/*")},
		"a bastion that the cluster lacks":          {reading(principal(roles + "bastions.c"))},
		"the files that kOps gives them":            {allow(principal(roles+"nodes.c"), "s3:Get*", "b/c/igconfig/*")},
		"a pattern for other roles":                 {reading(anyone, when("ArnLike", "aws:PrincipalArn", roles+"ops-*"))},
		"a star that is no wildcard":                {reading(anyone, when("StringEquals", "aws:PrincipalArn", roles+"*"))},
		"all but them":                              {reading(`"NotPrincipal": {"AWS": "`+roles+`nodes.c"}`, inOwnAccount)},
		"the account's services":                    {reading(anyone, when("StringEquals", "aws:SourceAccount", own))},
		"the account's access points":               {reading(anyone, when("StringEquals", "s3:DataAccessPointAccount", own))},
		"the organization's services":               {reading(anyone, when("StringEquals", "aws:SourceOrgID", "o-1"))},
		"the organization's operators": {
			reading(anyone, when("StringEquals", "aws:PrincipalOrgID", "o-1"), when("ArnLike", "aws:PrincipalArn", "arn:aws:iam::*:role/ops")),
		},
		"users": only("StringEquals", "aws:PrincipalType", "User"),
		"a fence that spares services": {reading(anyone, inOwnAccount), deny("b/*", when("ArnNotLike", "aws:PrincipalArn", roles+"ops-*"),
			when("BoolIfExists", "aws:PrincipalIsAWSService", "false"), when("Bool", "aws:ViaAWSService", "False"))},
		"a team's tag":                          only("StringEquals", "aws:PrincipalTag/team", "ops"),
		"a tag of any value":                    only("Null", "aws:PrincipalTag/team", "false"),
		"people with a second factor":           only("Bool", "aws:MultiFactorAuthPresent", "true"),
		"a fence around the operators":          unless("ArnNotLike", "aws:PrincipalArn", roles+"ops-*"),
		"a fence of user ids":                   unless("StringNotLike", "aws:userId", "AROAOPERATORS:*"),
		"a fence around a team":                 unless("StringNotEquals", "aws:PrincipalTag/team", "ops"),
		"a Deny without a second factor":        unless("BoolIfExists", "aws:MultiFactorAuthPresent", "false"),
		"a Deny of their role":                  {reading(anyone, inOwnAccount), denyTo(principal(roles + "nodes.c"))},
		"a Deny of the account":                 {reading(anyone, inOwnAccount), denyTo(principal(own))},
		"a Deny of all but an operator":         {reading(anyone, inOwnAccount), denyTo(`"NotPrincipal": {"AWS": "` + roles + `ops"}`)},
		"the public, which has its own finding": {reading(anyone)},
	} {
		if got := workersCan(t, cluster, statements...); got != nil {
			t.Errorf("%s: workers can %q", name, got)
		}
	}
}

func TestADenyOfTheWorkersLeavesTheBastionsIn(t *testing.T) {
	c := &kops.Cluster{Name: "c", Spec: cluster.Spec, Groups: []kops.InstanceGroup{{Role: kops.Bastion}}}
	got := workersCan(t, c, allow(anyone, "s3:*", "b/*", inOwnAccount), denyTo(principal(roles+"nodes.c")))
	if !slices.Equal(got, []access{readKeys, write}) {
		t.Errorf("got %q", got)
	}
}

func TestWorkersAreNeverPinnedAsMeant(t *testing.T) {
	known := engine.Known{Pins: map[string]string{}}
	for range 2 {
		changes := look(bucketWith(t, reading(anyone, inOwnAccount)), known).Changes
		if len(changes) != 1 || changes[0].Subject != resourceOf("s3://b").Part("worker access") || changes[0].Severity != finding.Critical {
			t.Fatalf("got %+v", changes)
		}
	}
	if pinned := known.Pins["s3://b"]; strings.Contains(pinned, string(workers)) {
		t.Errorf("got the pin %s", pinned)
	}
}

func TestAConditionAndItsOppositeNeverAgree(t *testing.T) {
	random, w := rand.New(rand.NewPCG(1, 2)), workersOf(cluster, own, "vpc-own")[0]
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	values := []string{own, other, "c", "*", "vpc-own", "vpc-*", roles + "nodes.c", roles + "*", "${aws:ResourceAccount}"}
	for range 1000 {
		key := pick("aws:principalaccount", "aws:principalarn", "aws:sourcevpc", "aws:userid", "aws:sourcearn", tagKeyPrefix+"kubernetescluster")
		kind, test := pick("String", "Arn"), pick("Equals", "Like")
		patterns := []string{pick(values...), pick(values...)}
		if got := w.outcome(kind+test, key, patterns); got == unknown || got == w.outcome(kind+"Not"+test, key, patterns) {
			t.Fatalf("%s%s on %s with %q gives %v either way", kind, test, key, patterns, got)
		}
	}
}

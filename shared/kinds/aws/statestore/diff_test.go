package statestore

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"

	. "github.com/fleetward/fleetward/scripts/localcloud/cloudtest"
	"github.com/fleetward/fleetward/shared/cloud/aws/policy"
	"github.com/fleetward/fleetward/shared/engine"
	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/kops"
)

const (
	own, other = "123456789012", "111122223333"
	anyone     = `"Principal": "*"`
	outsider   = `"Principal": {"AWS": "` + other + `"}`
	allKeys    = "read its keys or secrets and read its spec"
	toWorkers  = "the cluster's workers or bastions can read its keys or secrets"
)

var (
	cluster = &kops.Cluster{Name: "c", Spec: kops.Spec{ConfigBase: "s3://b/c"}}
	denied  = &smithy.GenericAPIError{Code: "AccessDenied"}
)

func allow(who, action, resource string, conditions ...string) string {
	const form = `{"Effect": "Allow", %s, "Action": %q, "Resource": "arn:aws:s3:::%s", "Condition": {%s}}`
	return fmt.Sprintf(form, who, action, resource, strings.Join(conditions, ", "))
}

func reading(who string, conditions ...string) string {
	return allow(who, "s3:GetObject", "b/*", conditions...)
}

func deny(resource string, conditions ...string) string {
	return strings.Replace(allow(anyone, "s3:*", resource, conditions...), "Allow", "Deny", 1)
}

func when(operator, key, value string) string {
	return fmt.Sprintf("%q: {%q: %q}", operator, key, value)
}

func bucketWith(t *testing.T, statements ...string) Bucket {
	document := Must(policy.Parse(`{"Version": "2012-10-17", "Statement": [` + strings.Join(statements, ",") + `]}`))(t)
	return Bucket{url: "s3://b", policy: document, account: own, owner: "owner", unread: map[source]error{}}
}

func putting(t *testing.T, statements ...string) engine.Hint {
	var logged any
	Check(t, json.Unmarshal([]byte(bucketWith(t, statements...).policy.Text), &logged))
	request := map[string]any{"bucketName": "b", "bucketPolicy": logged}
	return engine.Hint{Actor: "someone", Event: finding.Event{Name: "PutBucketPolicy"}, Request: request}
}

// look compares, and stores the pins as the ledger would.
func look(b Bucket, known engine.Known) plan.Survey {
	survey := plan.Survey{Pins: map[string]string{}}
	Compare(&survey, cluster, "vpc-own", b, known)
	maps.Copy(known.Pins, survey.Pins)
	return survey
}

func TestWhomAPolicyLetsIn(t *testing.T) {
	const public = "everyone can " + allKeys
	const inverted = `{"Effect": "Allow", ` + anyone + `, "NotAction": "s3:GetObjectTagging", "NotResource": "arn:aws:s3:::b"}`
	const org = toWorkers + "; the organization o-1 can " + allKeys
	for name, row := range map[string]struct{ statements, want string }{
		"anyone":                    {reading(anyone), public},
		"all but one":               {reading(`"NotPrincipal": {"AWS": "` + own + `"}`), public},
		"another account":           {reading(outsider), "the account " + other + " can " + allKeys},
		"the cluster's own role":    {reading(`"Principal": {"AWS": "arn:aws:iam::` + own + `:role/ci"}`), ""},
		"a role that is gone":       {reading(`"Principal": {"AWS": "AROAEXAMPLEEXAMPLE123"}`), ""},
		"an organization":           {reading(anyone, when("StringEquals", "AWS:PrincipalOrgId", "o-1")), org},
		"a part of it":              {reading(anyone, when("ForAnyValue:StringLike", "aws:PrincipalOrgPaths", "o-1/r-1/*")), org},
		"any organization":          {reading(anyone, when("StringLike", "aws:PrincipalOrgID", "o-*")), public},
		"it, or none":               {reading(anyone, when("StringEqualsIfExists", "aws:PrincipalOrgID", "o-1")), public},
		"all of no values":          {reading(anyone, when("ForAllValues:StringEquals", "aws:PrincipalOrgID", "o-1")), public},
		"all but it":                {reading(anyone, when("StringNotEquals", "aws:PrincipalOrgID", "o-1")), public},
		"a role in any account":     {reading(anyone, when("ArnLike", "aws:PrincipalArn", "arn:aws:iam::*:role/ci")), public},
		"any role in its own":       {reading(anyone, when("ArnLike", "aws:PrincipalArn", "arn:aws:iam::"+own+":role/*")), toWorkers},
		"an endpoint":               {reading(anyone, when("StringEquals", "aws:SourceVpce", "vpce-1")), "callers from vpce-1 can " + allKeys},
		"the cluster's VPC":         {reading(anyone, when("StringEquals", "aws:SourceVpc", "vpc-own")), toWorkers},
		"half of the internet":      {reading(anyone, when("IpAddress", "aws:SourceIp", "0.0.0.0/1")), public},
		"a header":                  {reading(anyone, when("StringEquals", "aws:Referer", "secret")), public},
		"a service, for its own":    {reading(`"Principal": {"Service": "x.amazonaws.com"}`, when("StringEquals", "aws:SourceAccount", own)), ""},
		"a fence":                   {reading(anyone) + "," + deny("b/*", when("StringNotEquals", "aws:PrincipalOrgID", "o-1")), org},
		"a Deny of plain HTTP":      {reading(anyone) + "," + deny("b/*", when("Bool", "aws:SecureTransport", "false")), public},
		"a Deny of the cluster's":   {reading(anyone) + "," + deny("b/c/*"), ""},
		"a Deny of the keys alone":  {reading(anyone) + "," + deny("b/c/pki/*"), public},
		"the discovery store":       {allow(anyone, "s3:GetObject", "b/c/discovery/*"), ""},
		"every discovery document":  {allow(anyone, "s3:GetObject", "b/*/.well-known/*"), ""},
		"a neighbour":               {allow(anyone, "s3:*", "b/cd/*"), ""},
		"one key, in every cluster": {allow(anyone, "S3:get*", "b/*/pki/private/other-ca/*"), "everyone can read its keys or secrets"},
		"the backups":               {allow(anyone, "s3:GetObjectVersion", "b/c/backups/*"), "everyone can read its keys or secrets"},
		"a tag of one's own":        {allow(anyone, "s3:GetObject", "b/${aws:PrincipalTag/team}/*"), public},
		"writing one group":         {allow(anyone, "s3:PutObject", "b/c/instancegroup/x"), "everyone can write it"},
		"setting the policy":        {allow(outsider, "s3:PutBucket*", "b"), "the account " + other + " can write it"},
		"listing":                   {allow(anyone, "s3:ListBucket", "b"), "everyone can list it"},
		"listing elsewhere":         {allow(anyone, "s3:ListBucket", "b", when("StringLike", "s3:prefix", "discovery/*")), ""},
		"listing by an outsider":    {allow(outsider, "s3:ListBucket", "b"), ""},
		"all but something else":    {inverted, public + " and write it"},
	} {
		j := judge{cluster: cluster, vpc: "vpc-own", Bucket: bucketWith(t, row.statements)}
		if got := j.exposures()[byPolicy].String(); got != row.want {
			t.Errorf("%s: got %q, want %q", name, got, row.want)
		}
	}
}

func publicACL() []types.Grant {
	return []types.Grant{
		{Grantee: &types.Grantee{ID: new("owner")}, Permission: types.PermissionFullControl},
		{Grantee: &types.Grantee{URI: new("http://acs.amazonaws.com/groups/s3/LogDelivery")}, Permission: types.PermissionWrite},
		{Grantee: &types.Grantee{URI: new("http://acs.amazonaws.com/groups/global/AuthenticatedUsers")}, Permission: types.PermissionRead},
	}
}

func TestTheBlockOverridesAnACLAndNoPolicy(t *testing.T) {
	for _, row := range []struct {
		principal  string
		ignoresACL bool
		unread     error
		want       string
	}{
		{anyone, true, nil, "critical"},
		{anyone, false, errEmptyReply, "critical"},
		{`"Principal": {"AWS": "` + own + `"}`, true, nil, ""},
		{`"Principal": {"AWS": "` + own + `"}`, false, nil, "high"},
		{`"Principal": {"AWS": "` + own + `"}`, false, denied, "high"},
		{`"Principal": {"AWS": "` + own + `"}`, false, errEmptyReply, ""},
	} {
		b := bucketWith(t, reading(row.principal))
		b.grants, b.ignoresACL, b.unread[byBlock] = publicACL(), row.ignoresACL, row.unread
		got := ""
		for _, change := range look(b, engine.Known{Pins: map[string]string{"s3://b": `{"ACL": {}}`}}).Changes {
			got += string(change.Severity)
		}
		if got != row.want {
			t.Errorf("%+v: got %q", row, got)
		}
	}
}

func TestAnOutsiderIsNewUnlessItHasStoodSinceTheFirstSight(t *testing.T) {
	known := engine.Known{Pins: map[string]string{}}
	for i, step := range []struct {
		statement string
		isNew     bool
	}{
		{reading(outsider), false},
		{allow(outsider, "s3:*", "b/*"), true},
		{allow(outsider, "s3:*", "b/*"), true},
		{reading(outsider), false},
		{deny("b/x"), false},
		{reading(outsider), true},
	} {
		if got := look(bucketWith(t, step.statement), known).Changes; (len(got) == 1) != step.isNew {
			t.Errorf("step %d: got %+v", i, got)
		}
	}
}

func TestAReadThatFailsPinsNothingAndClosesNothing(t *testing.T) {
	open := map[finding.Subject]finding.Finding{resourceOf("s3://b").Part("public access"): {}}
	for _, err := range []error{denied, errors.New("timeout")} {
		b := Bucket{url: "s3://b", unread: map[source]error{byPolicy: err, byACL: err}}
		survey := look(b, engine.Known{Pins: map[string]string{}, Open: open})
		if survey.Covers(resourceOf(b.url)) || len(survey.Pins) > 0 || (survey.Incomplete == nil) != errors.Is(err, denied) {
			t.Errorf("%v: got %+v", err, survey)
		}
	}
}

func TestAPolicyThatCouldBeReadAndIsNowDeniedIsAFinding(t *testing.T) {
	hidden := Bucket{url: "s3://b", unread: map[source]error{byPolicy: denied}}
	known := engine.Known{Pins: map[string]string{}}
	if got := look(hidden, known).Changes; len(got) > 0 {
		t.Errorf("one that was never readable: got %+v", got)
	}
	look(bucketWith(t, deny("b/x")), known)
	for range 2 {
		if got := look(hidden, known).Changes; len(got) != 1 || got[0].Severity != finding.High {
			t.Errorf("got %+v", got)
		}
	}
	known.Person = &engine.Person{OwnCredentials: true}
	if got := look(hidden, known).Changes; len(got) > 0 {
		t.Errorf("for a person: got %+v", got)
	}
}

func TestAPolicyThatShutsFleetwardOutIsKnownFromItsEvent(t *testing.T) {
	b := Bucket{url: "s3://b", account: own, unread: map[source]error{byPolicy: denied}}
	hint := putting(t, reading(anyone), deny("b"))
	changes := look(b, engine.Known{Pins: map[string]string{}, Hints: []engine.Hint{hint}}).Changes
	if len(changes) != 1 || !finding.Overlap(changes[0].Causes, Footprints(hint)) {
		t.Errorf("got %+v", changes)
	}
}

func TestOnlyACallThatCouldHaveMadeItPublicIsItsCause(t *testing.T) {
	causes := look(bucketWith(t, reading(anyone)), engine.Known{Pins: map[string]string{}}).Changes[0].Causes
	called := func(name, key string, value any) engine.Hint {
		return engine.Hint{Event: finding.Event{Name: name}, Request: map[string]any{"bucketName": "b", key: value}}
	}
	blocking := func(ignores bool) engine.Hint {
		return called("PutBucketPublicAccessBlock", "PublicAccessBlockConfiguration", map[string]any{"IgnorePublicAcls": ignores})
	}
	for i, row := range []struct {
		hint engine.Hint
		want bool
	}{
		{putting(t, reading(`"Principal": {"AWS": ["*"]}`)), true},
		{putting(t, reading(outsider)), false},
		{called("PutBucketPolicy", "omitted", true), true},
		{called("DeleteBucketPolicy", "policy", ""), false},
		{called("PutBucketAcl", "x-amz-acl", "public-read"), false},
		{blocking(false), false},
	} {
		if finding.Overlap(causes, Footprints(row.hint)) != row.want {
			t.Errorf("call %d: %+v", i, row)
		}
	}
	causes = look(Bucket{url: "s3://b", owner: "owner", grants: publicACL()}, engine.Known{Pins: map[string]string{}}).Changes[0].Causes
	if !finding.Overlap(causes, Footprints(blocking(false))) || finding.Overlap(causes, Footprints(blocking(true))) {
		t.Errorf("only lifting the block lets a public ACL take effect: %v", causes)
	}
}

package iam

import (
	"net/url"
	"strings"

	"github.com/fleetward/fleetward/shared/cloud/aws/policy"
	"github.com/fleetward/fleetward/shared/engine"
	"github.com/fleetward/fleetward/shared/kops"
)

// call is a write to IAM, as its event tells it. What the event lacks is empty.
type call struct {
	name                      string
	role, profile, path       string
	policyName, policyVersion string
	policyARN, boundary       kops.PolicyARN
	document                  policy.Document
	setsDefault               bool
	tags                      kops.Tags
	tagKeys                   []string
	issuer                    string
	audiences, thumbprints    []string
}

// parseCall reads only the request. A response describes the whole resource, and not what the call did.
func parseCall(hint engine.Hint) call {
	request, _ := hint.Request.(map[string]any)
	text := func(key string) string {
		value, _ := request[key].(string)
		return value
	}
	c := call{
		name: hint.Event.Name, role: text("roleName"), profile: text("instanceProfileName"), path: text("path"),
		policyName: text("policyName"), policyVersion: text("versionId"),
		policyARN: kops.PolicyARN(text("policyArn")), boundary: kops.PolicyARN(text("permissionsBoundary")),
		document:    loggedDocument(text("policyDocument") + text("assumeRolePolicyDocument")),
		setsDefault: request["setAsDefault"] == true || text("setAsDefault") == "true",
		tags:        kops.Tags{},
		tagKeys:     engine.Hint{Request: request}.Values("tagKeys"),
		issuer:      issuerIn(text("openIDConnectProviderArn")) + strings.TrimPrefix(text("url"), "https://"),
		audiences:   engine.Hint{Request: request}.Values("clientID", "clientIDList"),
		thumbprints: engine.Hint{Request: request}.Values("thumbprintList"),
	}
	tags, _ := request["tags"].([]any)
	for _, tag := range tags {
		pair, _ := tag.(map[string]any)
		if key, ok := pair["key"].(string); ok {
			c.tags[key], _ = pair["value"].(string)
		}
	}
	return c
}

// loggedDocument returns no policy for a text that cannot be read. Some clients send it percent-encoded.
func loggedDocument(text string) policy.Document {
	if strings.HasPrefix(text, "%") {
		text, _ = url.PathUnescape(text)
	}
	document, _ := policy.Parse(text)
	return document
}

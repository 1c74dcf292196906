package localcloud

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// IAM's quotas. Sizes are in characters, without white space.
const (
	maxTrustSize   = 2_048 // by default
	maxManagedSize = 6_144
	maxInlineSize  = 10_240 // of a role's inline policies together
)

var iamCorrections = corrections{
	"iam:CreatePolicy":                            checkManagedPolicy,
	"iam:CreatePolicyVersion":                     checkManagedPolicy,
	"iam:CreateRole":                              checkNewRole,
	"iam:PutRolePolicy":                           checkInlinePolicy,
	"iam:UpdateAssumeRolePolicy":                  checkTrustPolicy,
	"iam:AddClientIDToOpenIDConnectProvider":      changeAudiences,
	"iam:RemoveClientIDFromOpenIDConnectProvider": changeAudiences,
	"iam:*": ignoreCaseOfRole,
}

func policySize(text string) int { return len([]rune(strings.Join(strings.Fields(text), ""))) }

var validSid = regexp.MustCompile(`^[0-9A-Za-z]*$`)

// checkSids: moto takes any Sid once, and any text for a trust policy.
func checkSids(text string) error {
	var one struct{ Statement struct{ Sid string } }
	var many struct{ Statement []struct{ Sid string } }
	if json.Unmarshal([]byte(text), &one) == nil {
		many.Statement = append(many.Statement, one.Statement)
	} else if json.Unmarshal([]byte(text), &many) != nil {
		return errors.New("the policy has a syntax error")
	}
	seen := map[string]bool{}
	for _, statement := range many.Statement {
		if !validSid.MatchString(statement.Sid) || seen[statement.Sid] {
			return errors.New("each Sid must be alphanumeric and unique")
		}
		seen[statement.Sid] = statement.Sid != ""
	}
	return nil
}

// sendIfValid passes a call on if its document is well-formed, and has no more characters than there is room for.
func (e *exchange) sendIfValid(document string, room int) (reply, error) {
	if err := checkSids(document); err != nil {
		return refuse(e.Call, http.StatusBadRequest, "MalformedPolicyDocument", err.Error()), nil
	}
	if policySize(document) > room {
		return refuse(e.Call, http.StatusConflict, "LimitExceeded", fmt.Sprintf("There is room for %d characters.", room)), nil
	}
	return ignoreCaseOfRole(e)
}

func checkManagedPolicy(e *exchange) (reply, error) {
	return e.sendIfValid(e.Params.Get("PolicyDocument"), maxManagedSize)
}

func checkTrustPolicy(e *exchange) (reply, error) {
	return e.sendIfValid(e.Params.Get("PolicyDocument"), maxTrustSize)
}

func checkNewRole(e *exchange) (reply, error) {
	taken, err := e.roleAsSpelt()
	if err != nil || taken != "" {
		return refuse(e.Call, http.StatusConflict, "EntityAlreadyExists", "A role has that name."), err
	}
	return e.sendIfValid(e.Params.Get("AssumeRolePolicyDocument"), maxTrustSize)
}

func checkInlinePolicy(e *exchange) (reply, error) {
	role := e.Params.Get("RoleName")
	var listing struct {
		Names []string `xml:"ListRolePoliciesResult>PolicyNames>member"`
	}
	if err := e.askFor(&listing, "ListRolePolicies", "RoleName", role); err != nil {
		return reply{}, err
	}
	room := maxInlineSize
	for _, name := range listing.Names {
		if name == e.Params.Get("PolicyName") {
			continue
		}
		var other struct {
			Document string `xml:"GetRolePolicyResult>PolicyDocument"`
		}
		if err := e.askFor(&other, "GetRolePolicy", "RoleName", role, "PolicyName", name); err != nil {
			return reply{}, err
		}
		text, err := url.PathUnescape(other.Document)
		if err != nil {
			return reply{}, err
		}
		room -= policySize(text)
	}
	return e.sendIfValid(e.Params.Get("PolicyDocument"), room)
}

// roleAsSpelt returns the name of the role that the call means, in its own letter case, or nothing.
func (e *exchange) roleAsSpelt() (string, error) {
	var listing struct {
		Names []string `xml:"ListRolesResult>Roles>member>RoleName"`
	}
	err := e.askFor(&listing, "ListRoles", "MaxItems", "1000")
	for _, name := range listing.Names {
		if strings.EqualFold(name, e.Params.Get("RoleName")) {
			return name, err
		}
	}
	return "", err
}

// ignoreCaseOfRole: moto tells roles apart by the case of their names.
func ignoreCaseOfRole(e *exchange) (reply, error) {
	answer, err := e.send()
	if err != nil || answer.status != http.StatusNotFound || !e.Params.Has("RoleName") {
		return answer, err
	}
	name, err := e.roleAsSpelt()
	if name == "" || name == e.Params.Get("RoleName") {
		return answer, err
	}
	e.Params.Set("RoleName", name)
	return e.send()
}

// changeAudiences: moto has neither call, so the provider is made anew.
func changeAudiences(e *exchange) (reply, error) {
	arn, audience := e.Params.Get("OpenIDConnectProviderArn"), e.Params.Get("ClientID")
	var found struct {
		URL         string                        `xml:"GetOpenIDConnectProviderResult>Url"`
		Audiences   []string                      `xml:"GetOpenIDConnectProviderResult>ClientIDList>member"`
		Thumbprints []string                      `xml:"GetOpenIDConnectProviderResult>ThumbprintList>member"`
		Tags        []struct{ Key, Value string } `xml:"GetOpenIDConnectProviderResult>Tags>member"`
	}
	if err := e.askFor(&found, "GetOpenIDConnectProvider", "OpenIDConnectProviderArn", arn); err != nil || found.URL == "" {
		return refuse(e.Call, http.StatusNotFound, "NoSuchEntity", "There is no such provider."), err
	}
	found.Audiences = slices.DeleteFunc(found.Audiences, func(other string) bool { return other == audience })
	if strings.HasPrefix(e.Action, "Add") {
		found.Audiences = append(found.Audiences, audience)
	}
	form := []string{"Url", "https://" + found.URL}
	for name, values := range map[string][]string{"ClientIDList": found.Audiences, "ThumbprintList": found.Thumbprints} {
		for i, value := range values {
			form = append(form, fmt.Sprintf("%s.member.%d", name, i+1), value)
		}
	}
	for i, tag := range found.Tags {
		form = append(form, fmt.Sprintf("Tags.member.%d.Key", i+1), tag.Key, fmt.Sprintf("Tags.member.%d.Value", i+1), tag.Value)
	}
	if answer, err := e.ask("DeleteOpenIDConnectProvider", "OpenIDConnectProviderArn", arn); err != nil || !answer.ok() {
		return answer, err
	}
	answer, err := e.ask("CreateOpenIDConnectProvider", form...)
	if err == nil && answer.ok() {
		answer = reply{status: http.StatusOK, header: http.Header{}, body: fmt.Appendf(nil, "<%sResponse></%[1]sResponse>", e.Action)}
	}
	return answer, err
}

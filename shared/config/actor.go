package config

import (
	"fmt"
	"regexp"
	"strings"
)

// Actor is the ARN of an IAM user, a role, or an account's root user.
type Actor string

// Each captures the partition, the account and the name. A name is unique in its account whatever its path,
// and a session's ARN has no path.
var (
	roleARN    = regexp.MustCompile(`^arn:([a-z-]+):iam::(\d{12}):role/(?:[!-~]+/)?([\w+=,.@-]+)$`)
	userARN    = regexp.MustCompile(`^arn:([a-z-]+):iam::(\d{12}):(?:root|user/(?:[!-~]+/)?([\w+=,.@-]+))$`)
	sessionARN = regexp.MustCompile(`^arn:([a-z-]+):sts::(\d{12}):assumed-role/([\w+=,.@-]+)/[^/]+$`)
)

// UnmarshalText refuses a session's ARN, since whoever assumes a role chooses the session's name.
func (a *Actor) UnmarshalText(text []byte) error {
	typed := strings.TrimSpace(string(text))
	if session := sessionARN.FindStringSubmatch(typed); session != nil {
		return fmt.Errorf("whoever assumes a role chooses the session's name, so give the role: arn:%s:iam::%s:role/%s",
			session[1], session[2], session[3])
	}
	if !roleARN.MatchString(typed) && !userARN.MatchString(typed) {
		return fmt.Errorf("%.120q is not the ARN of an IAM user or role, such as arn:aws:iam::123456789012:role/on-call", text)
	}
	*a = Actor(typed)
	return nil
}

// Covers reports whether a caller, as CloudTrail names it, is that user or a session of that role.
func (a Actor) Covers(caller string) bool {
	own, theirs := userARN.FindStringSubmatch(string(a)), userARN.FindStringSubmatch(caller)
	if own == nil {
		own, theirs = roleARN.FindStringSubmatch(string(a)), sessionARN.FindStringSubmatch(caller)
	}
	return own != nil && theirs != nil && own[1] == theirs[1] && own[2] == theirs[2] && strings.EqualFold(own[3], theirs[3])
}

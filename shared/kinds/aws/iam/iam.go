// Package iam guards the cluster's IAM roles, their policies, and the instance profiles.
package iam

import (
	"context"
	"slices"
	"strings"

	awsiam "github.com/aws/aws-sdk-go-v2/service/iam"
	"golang.org/x/time/rate"

	"github.com/fleetward/fleetward/shared/cloud/aws/account"
	"github.com/fleetward/fleetward/shared/cloud/aws/awsapi"
	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/engine"
	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/kops"
)

// Kind is the roles and profiles of the instance groups.
var Kind = engine.Kind{
	Name:     config.IAM,
	Triggers: triggers,
	Open: func(site *account.Site, known engine.Known) engine.Session {
		return &session{site: site, client: awsiam.NewFromConfig(awsapi.Paced(site.AWS, pace)), known: known}
	},
	Pins:        true,
	Desire:      export,
	Permissions: permissions,
}

// pace spreads a sweep of many clusters over half a minute. IAM publishes no rate, and does throttle.
var pace = rate.NewLimiter(25, 100)

type session struct {
	site   *account.Site
	client *awsiam.Client
	known  engine.Known
	// last is the latest observation, and written is set once a change has been tried.
	last    *live
	written bool
}

func (s *session) Survey(ctx context.Context) (plan.Survey, error) {
	if !concerned(s.site.Cluster, s.known.Hints) {
		return plan.Survey{Partial: true}, nil
	}
	l := s.observe(ctx)
	nothingRead := len(l.failed) > 0 && len(l.roles)+len(l.profiles) == 0
	// After a write, a change that is missing from the survey counts as made. It must not be missing for want of a read.
	if nothingRead || s.written && !l.failedOnlyAs(s.last) {
		return plan.Survey{}, l.failure()
	}
	s.last = l
	return diff(s.site.Cluster, l, s.known)
}

// concerned is false only if every hint names a role or a profile, and none of them is the cluster's.
func concerned(c *kops.Cluster, hints []engine.Hint) bool {
	isOurs := func(name string) bool {
		return slices.ContainsFunc(c.Groups, func(g kops.InstanceGroup) bool { return strings.EqualFold(name, c.ProfileName(g)) })
	}
	isName := func(name string) bool { return !strings.HasPrefix(name, "arn:") }
	return len(hints) == 0 || slices.ContainsFunc(hints, func(hint engine.Hint) bool {
		return slices.ContainsFunc(hint.Names, isOurs) || !slices.ContainsFunc(hint.Names, isName)
	})
}

// Package iam guards the cluster's IAM roles, their policies, and the instance profiles.
package iam

import (
	"context"

	awsiam "github.com/aws/aws-sdk-go-v2/service/iam"
	"golang.org/x/time/rate"

	"github.com/fleetward/fleetward/shared/cloud/aws/account"
	"github.com/fleetward/fleetward/shared/cloud/aws/awsapi"
	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/engine"
	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/kinds/aws/awskind"
	"github.com/fleetward/fleetward/shared/kops"
)

// Kind is the roles and profiles of the instance groups.
var Kind = awskind.Kind{
	Kind: engine.Kind{
		Name:       config.IAM,
		Provider:   kops.AWS,
		Intents:    intents,
		Footprints: footprints,
		Derives:    derives,
		Names:      names,
		Pins:       true,
	},
	Triggers: triggers,
	Open: func(site *account.Site, known engine.Known) engine.Session {
		return &session{site: site, client: awsiam.NewFromConfig(awsapi.Paced(site.AWS, pace)), known: known}
	},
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
	l := s.observe(ctx)
	nothingRead := len(l.failed) > 0 && len(l.roles)+len(l.profiles) == 0
	// After a write, a change that is missing from the survey counts as made. It must not be missing for want of a read.
	if nothingRead || s.written && !l.failedOnlyAs(s.last) {
		return plan.Survey{}, l.failure()
	}
	s.last = l
	return diff(s.site.Cluster, l, s.known)
}

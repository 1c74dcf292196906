// Package bastion guards the way in by SSH: the bastion's load balancer,
// security groups and DNS records, and the rules that admit SSH to the nodes.
package bastion

import (
	"context"

	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/route53"

	"github.com/fleetward/fleetward/shared/cloud/aws/account"
	"github.com/fleetward/fleetward/shared/cloud/aws/dnszone"
	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/engine"
	"github.com/fleetward/fleetward/shared/engine/plan"
	"github.com/fleetward/fleetward/shared/kinds/aws/awskind"
	"github.com/fleetward/fleetward/shared/kops"
)

// Kind is the bastion, or direct SSH where there is none.
var Kind = awskind.Kind{
	Kind: engine.Kind{
		Name:       config.Bastion,
		Provider:   kops.AWS,
		Intents:    intents,
		Footprints: footprints,
		Derives:    derives,
		Names:      names,
	},
	Triggers: triggers,
	Resolve:  resolve,
	Open: func(site *account.Site, known engine.Known) engine.Session {
		return &session{
			site: site, elb: elb.NewFromConfig(site.AWS), dns: dnszone.NewClient(site.AWS),
			known: known, focus: focusOn(site.Cluster, known), made: map[string]bool{}, full: map[string]error{},
		}
	},
	Desire:      export,
	Permissions: permissions,
}

const sshPort = 22

type session struct {
	site  *account.Site
	elb   *elb.Client
	dns   *route53.Client
	known engine.Known
	focus focus
	live  *live // from the latest survey

	retagged bool
	leftZone bool             // set once this session has removed a subnet from the load balancer
	made     map[string]bool  // the security groups that this session created, by name
	full     map[string]error // the security groups that are at their quota, by id
}

func (s *session) Survey(ctx context.Context) (plan.Survey, error) {
	if err := s.observe(ctx); err != nil {
		return plan.Survey{}, err
	}
	survey := diff(s.site.Cluster, s.live, s.focus.scope)
	survey.Openings = openings(s.site.Cluster, s.live, s.focus.scope, s.known.Hints)
	return survey, nil
}

func hasBastion(c *kops.Cluster) bool { return len(c.GroupsOf(kops.Bastion)) > 0 }

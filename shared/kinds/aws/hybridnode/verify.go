package hybridnode

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/aws/aws-sdk-go-v2/service/ssm/types"

	"github.com/fleetward/fleetward/shared/cloud/aws/ekscluster"
	"github.com/fleetward/fleetward/shared/finding"
	"github.com/fleetward/fleetward/shared/kinds/aws/awskind"
	"github.com/fleetward/fleetward/shared/node"
	"github.com/fleetward/fleetward/shared/node/kube"
)

// Verdicts are all that there is to say about one cluster.
type Verdicts struct {
	Results            []node.Result
	Findings, Warnings []finding.Finding
	// Err says why SSM could not be read, if so. Then some results are unknown, and there may be more to warn of.
	Err error

	// registrations is nil where SSM was not read.
	registrations map[string]registration
}

// Verify judges the hybrid Nodes of a listing. Roles may be empty.
func Verify(ctx context.Context, c *ekscluster.Cluster, roles []string, listing kube.Listing, now time.Time) Verdicts {
	e := &evidence{cluster: c, roles: roles, listing: listing}
	if len(roles) > 0 || slices.ContainsFunc(listing.Nodes, func(kubeNode kube.Node) bool { return isManaged(kubeNode.Name) }) {
		e.registrations.Value, e.registrations.Err = readRegistrations(ctx, c.AWS)
	}
	return e.verdicts(now)
}

func (e *evidence) verdicts(now time.Time) Verdicts {
	return Verdicts{
		Results: e.judge(now), Findings: e.findings(), Warnings: e.warnings(),
		Err: e.registrations.Err, registrations: e.registrations.Value,
	}
}

func readRegistrations(ctx context.Context, config aws.Config) (map[string]registration, error) {
	registrations := map[string]registration{}
	pages := ssm.NewDescribeInstanceInformationPaginator(ssm.NewFromConfig(config), &ssm.DescribeInstanceInformationInput{
		Filters:    []types.InstanceInformationStringFilter{{Key: new("ResourceType"), Values: []string{"ManagedInstance"}}},
		MaxResults: new(int32(50)),
	})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, awskind.AsDoubt(fmt.Errorf("reading SSM's managed nodes: %w", err))
		}
		for _, found := range page.InstanceInformationList {
			registrations[aws.ToString(found.InstanceId)] = registration{
				role: aws.ToString(found.IamRole), address: aws.ToString(found.IPAddress),
				online: found.PingStatus != types.PingStatusConnectionLost && found.PingStatus != types.PingStatusInactive,
			}
		}
	}
	return registrations, nil
}

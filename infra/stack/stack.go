// Package stack holds the AWS resources that guard the clusters of one region.
package stack

import (
	"context"
	"fmt"
	"slices"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsdynamodb"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsevents"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssns"

	"github.com/fleetward/fleetward/events"
	"github.com/fleetward/fleetward/shared/bundle"
	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/guard"
)

// Props says what to guard.
type Props struct {
	Clusters []Cluster
	Kinds    []guard.Kind
	Packager Packager
}

// Cluster is an entry of fleetward.yaml, with its spec as it is at deploy time.
type Cluster = bundle.Cluster

// shared holds what every function of a stack uses.
type shared struct {
	Props
	stack awscdk.Stack
	table awsdynamodb.Table
	topic awssns.Topic
}

// Add puts fleetward into a stack.
func Add(ctx context.Context, stack awscdk.Stack, props Props) error {
	s := shared{Props: props, stack: stack}
	s.table = awsdynamodb.NewTable(stack, new("Ledger"), &awsdynamodb.TableProps{
		PartitionKey:                     &awsdynamodb.Attribute{Name: new("pk"), Type: awsdynamodb.AttributeType_STRING},
		SortKey:                          &awsdynamodb.Attribute{Name: new("sk"), Type: awsdynamodb.AttributeType_STRING},
		BillingMode:                      awsdynamodb.BillingMode_PAY_PER_REQUEST,
		PointInTimeRecoverySpecification: &awsdynamodb.PointInTimeRecoverySpecification{PointInTimeRecoveryEnabled: new(true)},
		RemovalPolicy:                    awscdk.RemovalPolicy_RETAIN_ON_UPDATE_OR_DELETE,
	})
	s.topic = awssns.NewTopic(stack, new("Findings"), &awssns.TopicProps{DisplayName: new("fleetward"), EnforceSSL: new(true)})
	awscdk.NewCfnOutput(stack, new(config.TableOutput), &awscdk.CfnOutputProps{Value: s.table.TableName()})
	awscdk.NewCfnOutput(stack, new("FindingsTopic"), &awscdk.CfnOutputProps{
		Value: s.topic.TopicArn(), Description: new("Subscribe to this topic to hear of findings"),
	})
	for _, kind := range props.Kinds {
		for i, network := range s.narrowTo(kind.Guards).byNetwork() {
			id := kind.Name.FunctionName()
			if i > 0 {
				id += "-" + network.Clusters[0].Entry.Name
			}
			if err := network.addReconciler(ctx, id, kind); err != nil {
				return err
			}
		}
	}
	s.warnOfSettings()
	return s.addRemediate(ctx)
}

// narrowTo keeps some of the clusters, for a function that guards only those.
func (s shared) narrowTo(keep func(config.Cluster) bool) shared {
	s.Clusters = slices.DeleteFunc(slices.Clone(s.Clusters), func(c Cluster) bool { return !keep(c.Entry) })
	return s
}

func sweepSchedule() awsevents.Schedule {
	return awsevents.Schedule_Rate(awscdk.Duration_Minutes(new(events.SweepInterval.Minutes())))
}

// warnOfSettings says what a person would not expect of the configuration.
func (s shared) warnOfSettings() {
	for _, c := range s.Clusters {
		if c.Spec == nil {
			continue
		}
		if c.Spec.Kops == nil && c.Spec.SSHKeyName == nil && c.Spec.PublicKey == nil {
			s.warn("%s: no key pair is guarded: the manifest holds no public key, and sshPublicKey is not set.", c.Entry.Name)
		}
		if mode := c.Entry.Mode(config.IAM); mode != config.Report && c.Spec.IAM.Boundary == "" {
			s.warn("%s: repair.iam is %s, and the spec has no iam.permissionsBoundary. IAM cannot limit what a policy says, "+
				"so that amounts to administrator access for whoever can change the function.", c.Entry.Name, mode)
		}
	}
}

func (s shared) warn(format string, args ...any) {
	awscdk.Annotations_Of(s.stack).AddWarning(new(fmt.Sprintf(format, args...)))
}

package stack

import (
	"context"
	"time"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsevents"
	"github.com/aws/aws-cdk-go/awscdk/v2/awseventstargets"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslogs"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssqs"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/fleetward/fleetward/events"
	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/guard"
	"github.com/fleetward/fleetward/shared/permission"
)

// newFunction adds a function, with its logs and its own role.
func (s shared) newFunction(ctx context.Context, scope constructs.Construct, name string, timeout time.Duration, permissions []permission.Statement) (awslambda.Function, error) {
	code, err := s.Packager.Package(ctx, name, s.Clusters)
	if err != nil {
		return nil, err
	}
	logs := awslogs.NewLogGroup(scope, new("Logs"), &awslogs.LogGroupProps{
		Retention: awslogs.RetentionDays_THREE_MONTHS, RemovalPolicy: awscdk.RemovalPolicy_DESTROY,
	})
	role := awsiam.NewRole(scope, new("Role"), &awsiam.RoleProps{
		AssumedBy: awsiam.NewServicePrincipal(new("lambda.amazonaws.com"), nil), Description: new("fleetward " + name),
	})
	grant(role, append(permissions,
		allowOn(logs.LogGroupArn(), "logs:CreateLogStream", "logs:PutLogEvents"), allowOn(s.topic.TopicArn(), "sns:Publish")))
	s.addAccessEntries(scope, role)
	return awslambda.NewFunction(scope, new("Function"), &awslambda.FunctionProps{
		Description: new("fleetward " + name),
		Runtime:     awslambda.Runtime_PROVIDED_AL2023(), Architecture: awslambda.Architecture_ARM_64(),
		Handler: new(bootstrap), Code: awslambda.Code_FromAsset(&code, nil),
		MemorySize: new(256.0), Timeout: awscdk.Duration_Seconds(new(timeout.Seconds())),
		Role: role, LogGroup: logs,
		Environment: &map[string]*string{
			config.PathVariable:  new("/var/task/" + config.DefaultPath),
			config.TableVariable: s.table.TableName(),
			config.TopicVariable: s.topic.TopicArn(),
			config.RoleVariable:  role.RoleArn(),
		},
	}), nil
}

// addRemediate adds the function that people invoke. Only it may write the kinds set to manual.
func (s shared) addRemediate(ctx context.Context) error {
	var permissions []permission.Statement
	for _, kind := range s.Kinds {
		permissions = append(permissions, s.narrowTo(kind.Guards).guardPermissions(kind, map[config.Mode]guard.Access{config.Manual: guard.ByHand, config.Auto: guard.ByHand})...)
	}
	function, err := s.newFunction(ctx, constructs.NewConstruct(s.stack, new(config.Remediate)), config.Remediate, 5*time.Minute, permissions)
	if err == nil {
		awscdk.NewCfnOutput(s.stack, new(config.RemediateOutput), &awscdk.CfnOutputProps{Value: function.FunctionName()})
	}
	return err
}

// addReconciler adds one kind's function, with its rules and queues.
func (s shared) addReconciler(ctx context.Context, id string, kind guard.Kind) error {
	scope := constructs.NewConstruct(s.stack, &id)
	queue := newQueue(scope)
	function, err := s.newFunction(ctx, scope, kind.Name.FunctionName(), events.FunctionTimeout, append(
		s.guardPermissions(kind, map[config.Mode]guard.Access{config.Auto: guard.Unattended}),
		allowOn(queue.QueueArn(), "sqs:ChangeMessageVisibility", "sqs:DeleteMessage", "sqs:GetQueueAttributes", "sqs:GetQueueUrl", "sqs:ReceiveMessage")))
	if err != nil {
		return err
	}
	joinNetwork(function, s.Clusters[0].Entry)
	size, window := events.Batching(kind.Name)
	var batchingWindow awscdk.Duration
	if window > 0 {
		batchingWindow = awscdk.Duration_Seconds(new(window.Seconds()))
	}
	function.AddEventSourceMapping(new("Events"), &awslambda.EventSourceMappingOptions{
		EventSourceArn: queue.QueueArn(), BatchSize: new(float64(size)), MaxBatchingWindow: batchingWindow, ReportBatchItemFailures: new(true),
		MaxConcurrency: new(2.0), // The least that Lambda allows. More copies would only wait for the lease.
	})

	targets := &[]awsevents.IRuleTarget{awseventstargets.NewSqsQueue(queue, nil)}
	sweep := awsevents.NewRule(scope, new("Sweep"), &awsevents.RuleProps{Schedule: sweepSchedule(), Targets: targets})
	sweep.Node().AddDependency(function)
	for _, trigger := range events.Triggers[kind.Name] {
		newRule(scope, "On-"+trigger.Name(), trigger, targets)
	}
	return nil
}

// newRule passes the trigger's pattern on as it is, so that the stack and the local cloud cannot differ.
func newRule(scope constructs.Construct, id string, trigger events.Trigger, targets *[]awsevents.IRuleTarget) {
	rule := awsevents.NewRule(scope, &id, &awsevents.RuleProps{
		EventPattern: &awsevents.EventPattern{Source: &[]*string{new("aws." + trigger.Service)}}, Targets: targets,
	})
	rule.Node().DefaultChild().(awscdk.CfnResource).AddPropertyOverride(new("EventPattern"), trigger.Pattern())
}

// newQueue uses SSE-SQS, because a rule cannot deliver to a queue under the key aws/sqs.
func newQueue(scope constructs.Construct) awssqs.Queue {
	dead := awssqs.NewQueue(scope, new("DeadLetters"), &awssqs.QueueProps{
		Encryption: awssqs.QueueEncryption_SQS_MANAGED, EnforceSSL: new(true), RetentionPeriod: awscdk.Duration_Days(new(14.0)),
	})
	return awssqs.NewQueue(scope, new("Queue"), &awssqs.QueueProps{
		Encryption: awssqs.QueueEncryption_SQS_MANAGED, EnforceSSL: new(true),
		VisibilityTimeout: awscdk.Duration_Seconds(new(events.VisibilityTimeout.Seconds())),
		DeadLetterQueue:   &awssqs.DeadLetterQueue{Queue: dead, MaxReceiveCount: new(float64(events.MaxReceives))},
	})
}

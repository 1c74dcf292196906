package stack

import (
	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsevents"
	"github.com/aws/aws-cdk-go/awscdk/v2/awseventstargets"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/fleetward/fleetward/shared/kinds/aws/awskind"
)

// AddForwarding sends the events of global services, from the stack's region,
// to the default bus of each other region. The rules there match them as they are.
func AddForwarding(stack awscdk.Stack, kinds []awskind.Kind, regions []string) {
	role := awsiam.NewRole(stack, new("Forwarder"), &awsiam.RoleProps{AssumedBy: awsiam.NewServicePrincipal(new("events.amazonaws.com"), nil)})
	for _, region := range regions {
		scope := constructs.NewConstruct(stack, new("To-"+region))
		bus := awsevents.EventBus_FromEventBusArn(scope, new("Bus"), stack.FormatArn(&awscdk.ArnComponents{
			Service: new("events"), Region: &region, Resource: new("event-bus"), ResourceName: new("default"),
		}))
		targets := &[]awsevents.IRuleTarget{awseventstargets.NewEventBus(bus, &awseventstargets.EventBusProps{Role: role})}
		for _, kind := range kinds {
			for _, trigger := range kind.Triggers {
				if trigger.Global {
					newRule(scope, string(kind.Name)+"-"+trigger.Service, trigger.Pattern(), targets)
				}
			}
		}
	}
}

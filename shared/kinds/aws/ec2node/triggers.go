package ec2node

import "github.com/fleetward/fleetward/shared/cloud/aws/trigger"

var triggers = []trigger.Trigger{{
	Service: "ec2",
	Calls: []string{
		"AssociateIamInstanceProfile", "AttachNetworkInterface", "CreateFleet", "DisassociateIamInstanceProfile",
		"ModifyInstanceAttribute", "ModifyNetworkInterfaceAttribute", "ReplaceIamInstanceProfileAssociation", "RunInstances",
	},
	Launches: []string{"CreateFleet", "RunInstances"},
	// A fleet that launched nothing still names itself, and so calls for no sweep.
	NameKeys: []string{"fleetId", "instanceId", "instanceIds"},
	// It takes a read to find an interface's instance.
	FallbackKeys: []string{"networkInterfaceId"},
}, {
	Service: "ec2", DetailTypes: []string{trigger.StateChange}, NameKeys: []string{"instance-id"},
}, {
	Service:     "autoscaling",
	DetailTypes: []string{"EC2 Instance Launch Successful", "EC2 Instance Launch Unsuccessful", "EC2 Instance-launch Lifecycle Action"},
	NameKeys:    []string{"AutoScalingGroupName", "EC2InstanceId", "LifecycleHookName"},
}}

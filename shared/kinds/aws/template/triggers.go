package template

import "github.com/fleetward/fleetward/shared/cloud/aws/trigger"

const (
	createTemplateCall = "CreateLaunchTemplate"
	createVersionCall  = "CreateLaunchTemplateVersion"
	deleteTemplateCall = "DeleteLaunchTemplate"
	deleteVersionsCall = "DeleteLaunchTemplateVersions"
	setDefaultCall     = "ModifyLaunchTemplate"
	createGroupCall    = "CreateAutoScalingGroup"
	deleteGroupCall    = "DeleteAutoScalingGroup"
	updateGroupCall    = "UpdateAutoScalingGroup"
)

var triggers = []trigger.Trigger{
	{
		Service:  "ec2",
		Calls:    []string{createTemplateCall, createVersionCall, deleteTemplateCall, deleteVersionsCall, setDefaultCall},
		NameKeys: []string{"launchTemplateId", "launchTemplateName"},
	},
	{
		Service:  "autoscaling",
		Calls:    []string{createGroupCall, deleteGroupCall, updateGroupCall},
		NameKeys: []string{"autoScalingGroupName"},
	},
}

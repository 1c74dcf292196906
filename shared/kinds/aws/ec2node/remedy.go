package ec2node

import (
	"slices"
	"strings"

	asgtypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/fleetward/fleetward/shared/text/printable"
)

// remedy returns the commands that stop a rejected instance and keep its disks, as evidence.
// Whatever manages an instance terminates it once it has stopped, and its root volume goes with it.
//
//	in service in a group                  standby, where no health check reaches it; stop
//	tagged for Karpenter or Spotinst       snapshots; stop
//	launching, warm, or leaving its group  snapshots: it cannot enter standby
//	one that EC2 cannot stop               snapshots, in place of the stop
//	its membership could not be read       show that, and change nothing
func remedy(region string, i *instance, membership answer[member]) string {
	command := func(service, action string, args ...string) string {
		return printable.Command(slices.Concat([]string{"aws", service, action, "--region", region}, args)...)
	}
	snapshots := command("ec2", "create-snapshots", "--instance-specification", "InstanceId="+i.id)
	var steps []string
	switch group, state := membership.Value.group, asgtypes.LifecycleState(membership.Value.lifecycle); {
	case membership.Err != nil:
		return command("autoscaling", "describe-auto-scaling-instances", "--instance-ids", i.id)
	case group == "" || state == asgtypes.LifecycleStateStandby || state == asgtypes.LifecycleStateEnteringStandby:
	case state == asgtypes.LifecycleStateInService:
		// A group at its minimum refuses to shrink, so it launches a replacement.
		args := append(option("--auto-scaling-group-name", group), "--no-should-decrement-desired-capacity", "--instance-ids", i.id)
		steps = append(steps, command("autoscaling", "enter-standby", args...))
	default:
		return snapshots
	}
	if i.unstoppable || i.launcher() != noLauncher {
		steps = append(steps, snapshots)
	}
	if !i.unstoppable {
		steps = append(steps, command("ec2", "stop-instances", "--instance-ids", i.id))
	}
	return strings.Join(steps, " && ")
}

// option keeps a value that somebody else chose from being read as another option.
func option(name, value string) []string {
	if strings.HasPrefix(value, "-") {
		return []string{name + "=" + value}
	}
	return []string{name, value}
}

package hybridnode

import "github.com/fleetward/fleetward/shared/cloud/aws/trigger"

var triggers = []trigger.Trigger{{
	Service: "ssm", Calls: []string{"DeregisterManagedInstance", "RegisterManagedInstance", "UpdateManagedInstanceRole"}, NameKeys: []string{"instanceId"},
}, {
	Service: "eks", Calls: []string{"UpdateClusterConfig"}, NameKeys: []string{"id", "name"},
}}

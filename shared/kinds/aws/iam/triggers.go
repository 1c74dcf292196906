package iam

import (
	"github.com/fleetward/fleetward/shared/cloud/aws/trigger"
	"github.com/fleetward/fleetward/shared/kinds/aws/statestore"
)

var triggers = []trigger.Trigger{{
	Service: "iam", Global: true,
	Calls: []string{
		"AddRoleToInstanceProfile", "AttachRolePolicy", "CreateInstanceProfile", "CreatePolicyVersion", "CreateRole",
		"DeleteInstanceProfile", "DeleteRole", "DeleteRolePermissionsBoundary", "DeleteRolePolicy", "DetachRolePolicy",
		"PutRolePermissionsBoundary", "PutRolePolicy", "RemoveRoleFromInstanceProfile", "SetDefaultPolicyVersion",
		"TagInstanceProfile", "TagRole", "UntagInstanceProfile", "UntagRole", "UpdateAssumeRolePolicy", "UpdateRole",
		"AddClientIDToOpenIDConnectProvider", "CreateOpenIDConnectProvider", "DeleteOpenIDConnectProvider",
		"RemoveClientIDFromOpenIDConnectProvider", "UpdateOpenIDConnectProviderThumbprint",
	},
	NameKeys: []string{"instanceProfileName", "openIDConnectProviderArn", "roleName"},
	// Many clusters can have one policy, so it names them only where the call is on the policy itself.
	FallbackKeys: []string{"policyArn"},
}, statestore.Trigger}

package sshkey

import "github.com/fleetward/fleetward/shared/cloud/aws/trigger"

var triggers = []trigger.Trigger{{
	Service:  "ec2",
	Calls:    []string{createCall, deleteCall, importCall},
	NameKeys: []string{"keyName", "keyPairId"},
}}

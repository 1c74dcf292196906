package sshkey

import "github.com/fleetward/fleetward/shared/cloud/aws/trigger"

var triggers = []trigger.Trigger{{
	Service:  "ec2",
	Calls:    []string{"CreateKeyPair", "DeleteKeyPair", "ImportKeyPair"},
	NameKeys: []string{"keyName", "keyPairId"},
}}

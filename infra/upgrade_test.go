package main

import (
	"encoding/json"

	"github.com/google/go-cmp/cmp"

	. "github.com/fleetward/fleetward/scripts/localcloud/cloudtest"
)

// released holds the table and the topic as version 0.1.0 synthesised them, for the app and for examples/cdk.
const released assembly = "testdata/0.1.0"

// wantReleasedStateKept checks that a deploy over 0.1.0 replaces neither the ledger nor the topic, which would lose its subscribers.
// They keep their logical ids and their properties. The table gains a time to live, which CloudFormation turns on in place.
func (tp template) wantReleasedStateKept(which string) {
	t := tp.t
	t.Helper()
	before := released.template(t, which).Resources
	if len(before) != 2 {
		t.Fatalf("0.1.0 has %d resources here, and not its table and its topic", len(before))
	}
	for id, old := range before {
		now, kept := tp.Resources[id]
		if !kept || now.Type != old.Type || now.DeletionPolicy != old.DeletionPolicy {
			t.Errorf("%s is now %+v", id, now)
			continue
		}
		var want, got map[string]any
		Check(t, json.Unmarshal(old.Properties, &want))
		Check(t, json.Unmarshal(now.Properties, &got))
		if old.Type == "AWS::DynamoDB::Table" {
			want["TimeToLiveSpecification"] = map[string]any{"AttributeName": "deleteAt", "Enabled": true}
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-0.1.0 +now):\n%s", id, diff)
		}
	}
}

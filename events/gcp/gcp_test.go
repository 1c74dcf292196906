package gcp

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	. "github.com/fleetward/fleetward/scripts/localcloud/cloudtest"
	"github.com/fleetward/fleetward/scripts/localcloud/gce"
)

func TestPublishedEntriesDecodeToTheirIDs(t *testing.T) {
	for path, want := range Published(t, `^gcp/(audit|cloudevent)-`) {
		message := Must(os.ReadFile(path))(t)
		hint, err := Decode(message)
		if strings.Contains(path, "/cloudevent-") {
			var structured struct{ Data json.RawMessage }
			if Check(t, json.Unmarshal(message, &structured)); structured.Data != nil {
				message = structured.Data
			}
			if hint, err = DecodeMessage(message); err == nil || !strings.Contains(err.Error(), "neither an audit log entry") {
				t.Errorf("%s: got %v", path, err)
			}
		}
		got := "none"
		if len(hint.Names) == 2 {
			got = hint.Names[1]
		}
		if parts := strings.Split(got, "/"); strings.Contains(got, "/instances/") {
			got = fmt.Sprintf("project %s; zone %s; instance %s; id %s", parts[1], parts[3], parts[5], strings.Join(hint.Values("instanceId"), ""))
		}
		wakes := got != "none" && !strings.Contains(path, "preempted") && !strings.Contains(path, "template")
		if want, _, _ = strings.Cut(want, " ("); got != want || (err == nil) != wakes {
			t.Errorf("%s: got %s and %v, want %s", path, got, err, want)
		}
	}
}

func TestEverySpellingOfATriggerWakesTheFunction(t *testing.T) {
	for resource, methods := range triggers {
		for _, method := range methods {
			for _, prefix := range []string{"v1.", "beta.", "alpha.", ""} {
				hint, err := Decode([]byte(gce.AuditEntry(prefix+"compute."+resource+"."+method, gce.Workers, "someone")))
				if err != nil || hint.Names[0] != "projects/"+gce.Project || hint.Actor != "someone" || (len(hint.Names) == 1) != (method == "bulkInsert") {
					t.Errorf("%s%s.%s: got %+v, %v", prefix, resource, method, hint, err)
				}
			}
		}
	}
	for _, method := range []string{"v1.compute.instances.get", "v1.compute.instances.insertX", "v1.compute.disks.insert", "v1.compute.instanceGroupManagers.listManagedInstances"} {
		if _, err := Decode([]byte(gce.AuditEntry(method, gce.Workers, ""))); !errors.Is(err, ErrIrrelevant) {
			t.Errorf("%s: got %v", method, err)
		}
	}
}

func FuzzDecode(f *testing.F) {
	for _, seed := range []string{Sweep, "null", gce.AuditEntry("v1.compute.instances.insert", gce.Zone+"/instances/a", "")} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, message []byte) {
		hint, _ := Decode(message)
		if len(hint.Names) == 2 && strings.ContainsAny(strings.TrimPrefix(hint.Names[1], hint.Names[0]), ".?%#") {
			t.Errorf("%+v could steer a request", hint)
		}
	})
}

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/fleetward/fleetward/scripts/localcloud/gce"
	"github.com/fleetward/fleetward/shared/config"
)

func (d *demo) forgeOnGoogleCloud(ctx context.Context) error {
	step("On Google Cloud, a group gains a member, and the intruder forges another instance's created-by")
	google, err := gce.Start(ctx)
	if err != nil {
		return err
	}
	defer google.Close()
	settings := filepath.Join(d.cloud.Dir, "google.yaml")
	program, err := d.cloud.Build(ctx, "functions/verify-gce")
	err = errors.Join(err, google.LoadExample(), os.WriteFile(settings, fmt.Appendf(nil, "clusters: [{name: %s, state: %q}]", gce.Cluster, gce.StateURL), 0o600))
	if err != nil {
		return err
	}
	function, err := d.cloud.Serve(ctx, program, append(google.Variables(), config.PathVariable+"="+settings, config.TopicVariable+"="+gce.Topic)...)
	if err != nil {
		return err
	}
	defer function.Close()
	for _, node := range []gce.Node{google.Launch(gce.Workers, gce.WorkersTemplate, true), google.Launch(gce.Workers, gce.WorkersTemplate, false)} {
		if done, err := gce.Deliver(ctx, function.URL, gce.AuditEntry("v1.compute.instances.insert", node.Path, "intruder@example.net"), false); !done {
			return errors.Join(err, errors.New(function.Log()))
		}
	}
	findings, err := google.TakeFindings()
	if err != nil || len(findings) != 1 {
		return errors.Join(err, fmt.Errorf("expected one finding, and got %+v", findings))
	}
	say("verify-gce got both audit log entries, and has one thing to say.")
	printFinding("Pub/Sub", findings[0])
	return d.runCLI(ctx, google.Variables(), 2, "verify", "--state", gce.StateURL, "--name", gce.Cluster)
}

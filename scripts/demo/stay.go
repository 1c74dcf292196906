package main

import (
	"context"
	"fmt"
	"time"

	"github.com/fleetward/fleetward/scripts/localcloud"
	"github.com/fleetward/fleetward/scripts/localcloud/fixture"
	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/text/printable"
)

// localSweep is shorter than the stack's interval, since someone is watching.
const localSweep = time.Minute

// stay pumps the queues and prints findings until ctx ends.
func (d *demo) stay(ctx context.Context) error {
	step("The cloud is running. In another terminal:")
	fmt.Println("\nunset AWS_PROFILE AWS_SESSION_TOKEN")
	for _, variable := range append(d.cloud.Variables("you"), config.TableVariable+"="+localcloud.Table) {
		fmt.Println(printable.Command("export", variable))
	}
	fmt.Println()
	fmt.Println(printable.Command("aws", "ec2", "delete-key-pair", "--key-name", fixture.KeyPair))
	fmt.Println(printable.Command("bin/fleetward", "plan", "--config", d.configPath))
	step("Findings appear here. Ctrl-C stops the cloud")

	poll, sweep := time.Tick(300*time.Millisecond), time.Tick(localSweep)
	for {
		var err error
		select {
		case <-ctx.Done():
			return nil
		case <-sweep:
			err = d.stack.Sweep(ctx)
		case <-poll:
			err = d.pump(ctx)
		}
		if err != nil && ctx.Err() == nil {
			say("%v", err)
		}
	}
}

func (d *demo) pump(ctx context.Context) error {
	d.cloud.TakeCalls() // Nobody reads them, and they would pile up.
	delivery, err := d.stack.Drain(ctx)
	if err != nil {
		return err
	}
	findings, err := d.stack.TakeFindings(ctx)
	for _, f := range findings {
		printFinding("SNS", f)
	}
	if delivery.Returned > 0 {
		say("Back on the queue, for later: %d. The functions' logs are in %s.", delivery.Returned, d.cloud.Dir)
	}
	return err
}

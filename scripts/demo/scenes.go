package main

import (
	"context"
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"

	"github.com/fleetward/fleetward/scripts/localcloud"
	"github.com/fleetward/fleetward/scripts/localcloud/fixture"
	"github.com/fleetward/fleetward/shared/cloud/aws/trigger"
	"github.com/fleetward/fleetward/shared/finding"
)

const intruder localcloud.Caller = "intruder"

var scenes = []func(*demo, context.Context) error{
	(*demo).swapKey,
	(*demo).openBastion,
	(*demo).grantAdmin,
	(*demo).launchImpostor,
	(*demo).showStatus,
	(*demo).forgeOnGoogleCloud,
}

func (d *demo) firstSweep(ctx context.Context) error {
	step("A first sweep compares the account with the spec")
	if err := d.stack.Sweep(ctx); err != nil {
		return err
	}
	findings, err := d.deliver(ctx)
	if err != nil {
		return err
	}
	if len(findings) > 0 {
		return fmt.Errorf("the example is not in order: %+v", findings)
	}
	say("All in order: no findings, and %d writes.", len(d.cloud.TakeCalls().Guarded().Where(localcloud.Call.Writes)))
	return nil
}

func (d *demo) swapKey(ctx context.Context) error {
	step("An intruder swaps the cluster's SSH key pair, and a node launches with it")
	// Launch times have whole seconds, and the example's own nodes must be older than the swap.
	time.Sleep(time.Second)
	if err := fixture.NewClients(d.cloud.Config(intruder)).SwapKeyPair(ctx, fixture.KeyPair, fixture.StrangersKey); err != nil {
		return err
	}
	if _, err := d.account.Launch(ctx, fixture.Workers); err != nil {
		return err
	}
	return d.expectRepair(ctx)
}

func (d *demo) openBastion(ctx context.Context) error {
	step("The intruder opens the bastion's load balancer to the world")
	rule := types.SecurityGroupRule{
		GroupId: d.account.GroupID("bastion-elb"), IpProtocol: new("tcp"), FromPort: new(int32(0)), ToPort: new(int32(1024)), CidrIpv4: new("0.0.0.0/0"),
	}
	if err := fixture.NewClients(d.cloud.Config(intruder)).Authorize(ctx, rule); err != nil {
		return err
	}
	return d.expectRepair(ctx)
}

func (d *demo) grantAdmin(ctx context.Context) error {
	step("The intruder makes every node an administrator of the account")
	_, err := fixture.NewClients(d.cloud.Config(intruder)).IAM.PutRolePolicy(ctx, &iam.PutRolePolicyInput{
		RoleName: new("nodes." + fixture.Cluster), PolicyName: new("metrics-fix"),
		PolicyDocument: new(`{"Version": "2012-10-17", "Statement": {"Effect": "Allow", "Action": "*", "Resource": "*"}}`),
	})
	if err != nil {
		return err
	}
	return d.expectRepair(ctx)
}

func (d *demo) launchImpostor(ctx context.Context) error {
	step("A real node launches, and the intruder launches one in the same group with the control plane's profile")
	node, err := d.account.Launch(ctx, fixture.Workers)
	if err != nil {
		return err
	}
	input := d.account.LaunchInput(fixture.Workers)
	input.IamInstanceProfile.Name = new("masters." + fixture.Cluster)
	impostor, err := fixture.NewClients(d.cloud.Config(intruder)).Join(ctx, fixture.Workers, input)
	if err != nil {
		return err
	}
	detail := fmt.Appendf(nil, `{"instance-id": %q, "state": "running"}`, node)
	if err := d.cloud.PutEvent(ctx, localcloud.Region, "aws.ec2", trigger.StateChange, detail); err != nil {
		return err
	}
	findings, err := d.deliver(ctx)
	if err != nil {
		return err
	}
	if len(findings) != 1 || findings[0].Name != impostor {
		return fmt.Errorf("expected a finding for %s alone, and got %+v", impostor, findings)
	}
	say("verify-instance woke for both, and has one thing to say.")
	printFinding("SNS", findings[0])
	return d.runCLI(ctx, nil, 2, "verify", node, impostor)
}

func (d *demo) showStatus(ctx context.Context) error {
	step("You look in")
	return d.runCLI(ctx, nil, 2, "status")
}

// runCLI shows what the real CLI prints, and checks its exit code.
func (d *demo) runCLI(ctx context.Context, variables []string, code int, args ...string) error {
	program, err := d.cloud.Build(ctx, "cmd/fleetward")
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env = d.cloud.Dir, append(d.cloud.Env("you"), variables...)
	output, err := cmd.Output()
	fmt.Println()
	say("$ fleetward %s", strings.Join(args, " "))
	for line := range strings.Lines(string(output)) {
		say("%s", strings.TrimSuffix(line, "\n"))
	}
	if cmd.ProcessState.ExitCode() != code {
		return fmt.Errorf("fleetward %s: expected the exit code %d: %w", args[0], code, err)
	}
	return nil
}

// expectRepair shows what the intruder's calls lead to, and fails unless that is a repair.
func (d *demo) expectRepair(ctx context.Context) error {
	say("The intruder called %s.", strings.Join(d.cloud.TakeCalls().By(intruder).Names(), ", "))
	findings, err := d.deliver(ctx)
	if err != nil {
		return err
	}
	calls := d.cloud.TakeCalls().Guarded()
	for _, kind := range slices.Sorted(maps.Keys(d.stack.Functions)) {
		function := d.stack.Functions[kind]
		if writes := calls.By(function.Caller).Where(localcloud.Call.Writes); len(writes) > 0 {
			say("By way of EventBridge and SQS, %s woke and called %s.", function.Name, strings.Join(writes.Names(), ", "))
		}
	}
	for _, f := range findings {
		printFinding("SNS", f)
	}
	if len(findings) == 0 || slices.ContainsFunc(findings, func(f finding.Finding) bool { return f.Status != finding.Repaired }) {
		return fmt.Errorf("expected a repair; the functions said:\n%s", d.logs())
	}
	return nil
}

// deliver runs the functions until their queues are empty, and returns what came out of SNS.
func (d *demo) deliver(ctx context.Context) ([]finding.Finding, error) {
	delivery, err := d.stack.Drain(ctx)
	if err != nil {
		return nil, err
	}
	if delivery.Acknowledged == 0 || delivery.Returned > 0 {
		return nil, fmt.Errorf("%+v messages; the functions said:\n%s", delivery, d.logs())
	}
	return d.stack.TakeFindings(ctx)
}

func (d *demo) logs() (text string) {
	for _, function := range d.stack.Functions {
		text += function.Log()
	}
	return text
}

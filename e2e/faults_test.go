package e2e

import (
	"flag"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	lambdaevents "github.com/aws/aws-lambda-go/events"

	"github.com/fleetward/fleetward/scripts/localcloud"
	. "github.com/fleetward/fleetward/scripts/localcloud/cloudtest"
	"github.com/fleetward/fleetward/scripts/localcloud/fixture"
	"github.com/fleetward/fleetward/shared/config"
	"github.com/fleetward/fleetward/shared/finding"
)

var (
	everyFault = flag.Bool("every-fault", false, "inject each fault at each call, and not a sample")
	faultSeed  = flag.Uint64("fault-seed", uint64(time.Now().Unix()/(24*60*60)), "picks the sample of faults; by default, another each day")
)

// repairs are the drifts that take most writes to mend, with those writes in their only safe order.
var repairs = map[config.Kind]struct {
	damage func(*bench)
	writes []string
}{
	config.SSHKey:   {(*bench).swapKey, []string{deleteKey, importKey}},
	config.Bastion:  {func(b *bench) { b.openInPlace(front, "tcp 22 192.0.2.0/24") }, []string{authorize, revoke}},
	config.Network:  {func(b *bench) { b.openInPlaceTo(apiFront, "tcp 443 198.51.100.0/24", 443) }, []string{authorize, revoke}},
	config.Template: {func(b *bench) { b.addVersion(strangersKey) }, []string{createVersion, setDefault}},
	config.IAM: {func(b *bench) {
		b.unbound(b.named("nodes"))
		b.deletePolicy(b.withAdditional())
	}, []string{"iam:PutRolePermissionsBoundary", "iam:PutRolePolicy"}},
}

const sdkAttempts = 3

var faults = []struct {
	name string
	make func(f *localcloud.Function) localcloud.Fault
}{
	{"fails", func(*localcloud.Function) localcloud.Fault {
		return localcloud.Fault{Status: 403, Code: "AccessDenied"}
	}},
	{"is throttled", func(*localcloud.Function) localcloud.Fault {
		return localcloud.Fault{Code: "Throttling", Times: sdkAttempts}
	}},
	{"loses its reply", func(*localcloud.Function) localcloud.Fault { return localcloud.Fault{LoseReply: true} }},
	{"is the last", func(f *localcloud.Function) localcloud.Fault { return localcloud.Fault{After: f.Kill} }},
}

// settle redelivers until nothing is left, without waiting for delays or for a dead writer's lease.
func (b *bench) settle(kind config.Kind) (calls localcloud.Calls, findings []finding.Finding) {
	ctx := b.t.Context()
	for range 10 {
		b.stack.Hurry(ctx)
		delivery, _ := b.stack.Drain(ctx) // A crash shows as a returned message.
		// Every pass has ended, so a lease that is still there was left behind.
		if lease, err := b.ledger().Acquire(ctx, b.unit(kind)); err == nil {
			lease.Release(ctx)
		} else {
			b.endLease(kind)
		}
		if delivery.Returned == 0 {
			return b.cloud.TakeCalls().By(b.stack.Functions[kind].Caller), Must(b.stack.TakeFindings(ctx))(b.t)
		}
	}
	b.t.Fatal("the messages keep coming back")
	return nil, nil
}

func TestAFaultAtAnyCallIsSurvived(t *testing.T) {
	for kind, repair := range repairs {
		t.Run(string(kind), func(t *testing.T) {
			b := newBench(t, bounded, fixture.WithAPIBalancer)
			b.deploy("repair: {"+string(kind)+": auto}, settle: 0s", kind)
			function, only := b.stack.Functions[kind], "--only="+string(kind)
			var undisturbed pass
			for range 2 { // The second time, the function is as warm as it will be below.
				b.sweep().done().told()
				repair.damage(b)
				undisturbed = b.deliver().done().wrote(repair.writes...)
			}
			calls := undisturbed.calls.FirstPass()
			cases := rand.New(rand.NewPCG(*faultSeed, 0)).Perm(len(calls) * len(faults))
			if !*everyFault {
				cases = cases[:5]
			}
			for _, n := range cases {
				at, fault := n/len(faults), faults[n%len(faults)]
				b.forgetRepairs(kind)
				b.sweep() // Warm, so that the calls are the same.
				repair.damage(b)
				b.cloud.TakeCalls()
				injected := fault.make(function)
				var met atomic.Bool
				injected.Call, injected.Caller, injected.Times, injected.Before = calls[at].String(), function.Caller, max(injected.Times, 1), func() { met.Store(true) }
				injected.Skip = len(calls[:at].Where(func(call localcloud.Call) bool { return call.String() == injected.Call }))
				remove := b.cloud.Inject(injected)
				// The way in is cut if a revocation arrives while the wanted rule is missing.
				var unsafe bool
				unwatch := b.cloud.Watch(func(call localcloud.Call) {
					if call.Caller == function.Caller && call.String() == revoke {
						unsafe = unsafe || b.findRules(front, "tcp 22 192.0.2.0/24") == nil || b.findRules(apiFront, "tcp 443 198.51.100.0/24") == nil
					}
				})
				t.Logf("with -fault-seed=%d: call %d of %d, %s, %s", *faultSeed, at, len(calls), calls[at], fault.name)
				made, findings := b.settle(kind)
				remove()
				unwatch()
				writes := slices.Compact(made.Guarded().Where(localcloud.Call.Writes).Names())
				if !met.Load() || unsafe || slices.ContainsFunc(writes, func(write string) bool { return !slices.Contains(repair.writes, write) }) {
					t.Errorf("the fault was met: %v; wrote %v", met.Load(), writes)
				}
				last := map[string]finding.Status{}
				for _, f := range findings {
					last[f.ID] = f.Status
				}
				for _, f := range undisturbed.findings {
					if last[f.ID] != repaired {
						t.Errorf("%s was last announced as %q", f.Title(), last[f.ID])
					}
				}
				if b.wantRestored(only); t.Failed() {
					t.FailNow()
				}
			}
			t.Logf("%d cases, of %d calls", len(cases), len(calls))
		})
	}
}

const sweepEvent = `{"detail-type": "Scheduled Event"}`

// send invokes a function by itself, and returns how many of the events it gave back.
func send(t *testing.T, f *localcloud.Function, events ...string) int {
	var batch lambdaevents.SQSEvent
	for i, event := range events {
		batch.Records = append(batch.Records, lambdaevents.SQSMessage{MessageId: strconv.Itoa(i), Body: event})
	}
	var answer lambdaevents.SQSEventResponse
	if err := f.Invoke(t.Context(), batch, &answer); err != nil {
		t.Error(err)
	}
	return len(answer.BatchItemFailures)
}

func (b *bench) second(kind config.Kind, variables ...string) *localcloud.Function {
	second := b.stack.Functions[kind].Copy(variables...)
	b.t.Cleanup(second.Kill)
	return second
}

func TestTwoCopiesWithJumbledEventsAreOneWriter(t *testing.T) {
	b := guardKey(t, autoKey)
	sample := func(name string) string {
		return readText(t, "../events/samples/sshkey/ec2-"+name+".json")
	}
	deleted, imported := sample("DeleteKeyPair"), sample("ImportKeyPair")
	b.swapKey()
	b.cloud.TakeCalls()
	var copies sync.WaitGroup
	for _, f := range []*localcloud.Function{b.stack.Functions[config.SSHKey], b.second(config.SSHKey)} {
		copies.Go(func() {
			for _, batch := range [][]string{{imported, deleted, imported}, {sweepEvent}, {deleted}, {imported}} {
				send(t, f, batch...)
			}
		})
	}
	copies.Wait()
	wantWrites(t, b.cloud.TakeCalls(), deleteKey, importKey)
	// The sample is of another swap, which is long over, and the real events then name the actor.
	b.deliver().done().wrote().told(repaired, resolved, repaired)
	b.wantRestored()
}

func TestAHolderThatHasRunPastItsLeaseWritesNoMore(t *testing.T) {
	b := guardKey(t, autoKey)
	successor := b.second(config.SSHKey)
	b.swapKey()
	// The first copy has read the swapped key, and stalls. Were it to go on, it would delete the right one.
	b.cloud.Inject(localcloud.Fault{Call: "ec2:DescribeKeyPairs", Times: 1, After: func() {
		b.endLease(config.SSHKey)
		send(t, successor, sweepEvent)
		time.Sleep(3 * time.Second) // Long enough that it must renew.
	}})
	b.deliver().comesBack().wrote(deleteKey, importKey).told(repaired)
	wantText(t, b.retry().done().wrote().told(repaired).Actor, intruder.ARN()) // The successor's sweep knew of nobody.
	b.wantRestored()
}

func TestAFunctionNearItsDeadlineBeginsNothing(t *testing.T) {
	b := guardKey(t, autoKey)
	b.swapKey()
	b.cloud.TakeCalls()
	if returned := send(t, b.second(config.SSHKey, "AWS_LAMBDA_FUNCTION_TIMEOUT=6"), sweepEvent); returned != 1 {
		t.Errorf("%d messages went back", returned)
	}
	wantWrites(t, b.cloud.TakeCalls())
	b.deliver().done().wrote(deleteKey, importKey).told(repaired) // It has left no lease behind.
	b.wantRestored()
}

package activities_test

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"

	"github.com/drover-vm/drover/activities"
	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/heal"
	"github.com/drover-vm/drover/internal/locks"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/transport"
	"github.com/drover-vm/drover/test/check"
	"github.com/drover-vm/drover/workflows"
)

// The first check is after one minute. So a machine that has failed from the start is repaired after four.

func TestAMachineThatIsOffIsStartedOnceItHasFailedLongEnough(t *testing.T) {
	s := newHealFixture(t, healed)
	before := s.host.Generations()
	s.turnOff("web-1")
	s.watch(3 * time.Minute)
	s.wantLog()
	s.wantReport("shop-web-1 is off since", "Next: start, after")

	s.watch(time.Hour)
	s.wantLog("4m start shop-web-1")
	s.wantReport("Last repair: start shop-web-1", "(shop-web-1: it is stopped). It succeeded.")
	s.wantAllReady()
	check.Equal(t, "the machines that the healer remembers", s.status.State.Machines, nil)
	check.Equal(t, "the unfinished repairs", s.record().Heal.Repairing, nil)
	for object, generation := range s.host.Generations() {
		check.Equal(t, object+" has changed", generation != before[object], strings.HasPrefix(object, "domain shop-web-domain-1"))
	}
}

func TestAFailureThatEndsByItselfIsNotRepaired(t *testing.T) {
	s := newHealFixture(t, healed)
	var events []event
	for at := time.Duration(0); at < time.Hour; at += 4 * time.Minute {
		events = append(events, event{at, func() { s.hang("", "web-0") }}, event{at + 3*time.Minute, func() { s.recover("web-0") }})
	}
	s.watch(time.Hour, events...)
	s.wantLog()
}

func TestAHungServiceIsRestarted(t *testing.T) {
	s := newHealFixture(t, healed, "heal.replace=true")
	uuid := s.machine("web-0").UUID
	s.hang(heal.Restart, "web-0")
	s.watch(time.Hour)
	s.wantLog("4m restart shop-web-0")
	s.wantReport("(shop-web-0: probe app: connection refused)")
	s.wantAllReady()
	check.Equal(t, "the machine", s.machine("web-0").UUID, uuid)
}

func TestThePauseGrowsAndTheTriesEnd(t *testing.T) {
	s := newHealFixture(t, healed)
	uuid := s.machine("web-0").UUID
	s.hang(heal.Replace, "web-0")
	s.watch(3 * time.Hour)
	s.wantLog("4m restart shop-web-0", "10m restart shop-web-0", "22m restart shop-web-0")
	s.wantReport("It is not repaired, because 3 restarts or replacements have not helped", "It failed: shop-web-0: probes: probe app")
	check.Equal(t, "the machine, without `replace`", s.machine("web-0").UUID, uuid)
}

func TestTriesAreForgottenOnlyAfterHalfAnHourOfHealth(t *testing.T) {
	s := newHealFixture(t, healed, "heal.replace=true")
	hang := func(cure heal.Action) func() { return func() { s.hang(cure, "web-0") } }
	s.watch(2*time.Hour, event{0, hang(heal.Restart)}, event{40 * time.Minute, hang(heal.Restart)}, event{60 * time.Minute, hang(heal.Replace)})
	s.wantLog("4m restart shop-web-0", "44m restart shop-web-0", "64m replace shop-web-0")
}

func TestItEscalatesFromStartToRestartToReplaceAndKeepsTheExtraDisks(t *testing.T) {
	s := newHealFixture(t, healed, "heal.replace=true", "ttl=48h")
	old, before, objects, expires := s.machine("db"), s.host.Generations(), s.host.Objects(), s.record().Expires
	s.Expiry = nil
	s.turnOff("db")
	s.hang(heal.Replace, "db")
	s.watch(time.Hour)
	s.wantLog("4m start shop-db", "10m restart shop-db", "22m replace shop-db")
	s.wantAllReady()

	now := s.machine("db")
	check.Equal(t, "it is the same machine", now.UUID == old.UUID, false)
	check.Equal(t, "its interfaces", now.NICs, old.NICs)
	check.Equal(t, "what it replaces", now.Replaces, nil)
	for object, generation := range s.host.Generations() {
		isNew := strings.Contains(object, "shop-db") && !strings.Contains(object, "disk-data")
		check.Equal(t, object+" is new", generation != before[object], isNew)
	}
	check.Equal(t, "the objects, but for the saved log", slices.DeleteFunc(s.host.Objects(), func(o string) bool { return !slices.Contains(objects, o) }), objects)
	check.Equal(t, "the expiry", s.record().Expires, expires)
	check.Equal(t, "a new timer", s.Expiry, nil)
	check.Equal(t, "the changes of the next up", len(check.Must(s.plan(s.Compile(healed, "heal.replace=true", "ttl=48h")))(t).Changes), 0)
}

func TestOneMachineIsRestartedAtATime(t *testing.T) {
	s := newHealFixture(t, healed)
	s.hang(heal.Restart, "web-0", "web-3") // 40%, which is not over the limit
	s.watch(time.Hour)
	s.wantLog("4m restart shop-web-0", "4m restart shop-web-3")
	check.Equal(t, "the waits", s.steps, []string{"probe shop-web-0", "probe shop-web-3"})
}

func TestItStopsWhenTooMuchOfAGroupFails(t *testing.T) {
	s := newHealFixture(t, healed, "heal.replace=true")
	s.hang(heal.Restart, "web-0", "web-1", "web-2")
	s.turnOff("web-4")
	s.watch(3 * time.Hour)
	s.wantLog("4m start shop-web-4")
	s.wantReport("shop-web-2 is failing since", "It is not repaired, because 3 of the 5 machines of group web fail, which is over 40%")

	// When the rule no longer applies, the others first get the time to recover too.
	s.watch(time.Hour, event{30 * time.Minute, func() { s.recover("web-2") }})
	s.wantLog("33m restart shop-web-0", "33m restart shop-web-1")
}

func TestTheOnlyMachineOfAGroupIsRepairedButNotBothOfTwo(t *testing.T) {
	s := newHealFixture(t, healed, "groups.web.count=2")
	s.hang(heal.Restart, "db", "web-0", "web-1")
	s.watch(time.Hour)
	s.wantLog("4m restart shop-db")
	s.wantReport("2 of the 2 machines of group web fail")
}

func TestAfterARebootOfTheHostEveryMachineStartsInOrder(t *testing.T) {
	s := newHealFixture(t, healed)
	s.turnOff("web-0", "web-1", "web-2", "web-3", "web-4")
	s.watch(time.Hour, event{2 * time.Minute, func() { s.turnOff("db") }})
	s.wantLog("4m start shop-web-0 shop-web-1 shop-web-2 shop-web-3 shop-web-4 shop-db")
	check.Equal(t, "the first machine that is ready", s.steps[0], "probe shop-db")
	s.wantAllReady()
}

func TestAMachineThatTheHypervisorCannotStartIsNeverReplacedAndNeverGivenUp(t *testing.T) {
	s := newHealFixture(t, healed, "heal.replace=true")
	s.turnOff("db")
	s.before("PowerOn", func(context.Context) error { return errLost })
	s.watch(6*time.Hour, event{4 * time.Hour, func() { s.Around = nil }})
	s.wantLog("4m start shop-db", "10m start shop-db", "22m start shop-db", "46m start shop-db", "94m start shop-db",
		"154m start shop-db", "214m start shop-db", "274m start shop-db")
	s.wantAllReady()
}

func TestAMachineThatTurnsOffAtEachBootIsReplaced(t *testing.T) {
	s := newHealFixture(t, healed, "heal.replace=true")
	broken := s.machine("web-0").UUID
	s.Guest = func(string, activities.WaitStep) error {
		if s.machine("web-0").UUID != broken {
			return nil
		}
		s.turnOff("web-0")
		return temporal.NewNonRetryableApplicationError("the machine is stopped", activities.Permanent, nil)
	}
	s.turnOff("web-0")
	s.watch(time.Hour)
	s.wantLog("4m start shop-web-0", "10m start shop-web-0", "22m replace shop-web-0")
	s.wantAllReady()
}

func TestADamagedMachineDoesNotKeepTheOthersFromStarting(t *testing.T) {
	s := newHealFixture(t, healed)
	s.turnOff("web-0", "web-1")
	seed := record.Volume{Pool: s.machine("web-0").Pool, Name: s.machine("web-0").Seed}
	check.NoError(t, s.host.RemoveImage(t.Context(), record.Base{Volume: seed}))
	s.watch(5 * time.Minute)
	check.Equal(t, "the power", []provider.Power{s.state("web-0").Power, s.state("web-1").Power}, []provider.Power{provider.Stopped, provider.Running})
	s.wantReport("It failed: shop-web-0 has lost its volume")
}

func TestAMachineIsNotBlamedForAGroupThatItNeeds(t *testing.T) {
	s := newHealFixture(t, healed, "heal.replace=true")
	check.Must(s.power(workflows.StopName, "db"))(t)
	s.hang("", "web-0")
	s.watch(3 * time.Hour)
	s.wantLog()
	s.wantReport("It is not repaired, because it needs group db, which has no healthy machine")
}

func TestAHypervisorOutOfReachIsUnknown(t *testing.T) {
	s := newHealFixture(t, healed, "heal.replace=true")
	before := s.host.Generations()
	s.turnOff("web-0")
	cut := event{3 * time.Minute, func() { s.host.SetGate(func() error { return errCut }) }}
	s.watch(3*time.Hour, cut)
	s.wantLog()
	s.wantReport("the state of the machines is unknown: no route to host")
	s.host.SetGate(nil)
	check.Equal(t, "the machines", s.host.Generations(), before)

	// The time out of reach does not count as time in which the machine has failed.
	s.watch(time.Hour, cut, event{30 * time.Minute, func() { s.host.SetGate(nil) }})
	s.wantLog("34m start shop-web-0")
}

func TestAHypervisorThatRefusesTheLoginIsAskedLessAndLessOften(t *testing.T) {
	s := newHealFixture(t, healed)
	s.host.SetGate(func() error { return fault.Permanent("wrong password") })
	s.watch(10 * time.Hour)
	check.Equal(t, "the checks", s.checks, 14)
}

func TestAProbeThatNeverReachedTheGuestIsUnknown(t *testing.T) {
	for _, err := range []error{transport.JumpError{Cause: errCut}, syscall.ENETUNREACH, fault.Permanent("sshd refuses to forward")} {
		s := newHealFixture(t, healed, "heal.replace=true")
		s.dialErr = err
		s.watch(time.Hour)
		s.wantLog()
		s.wantReport("shop-db, shop-web-0, shop-web-1, shop-web-2, shop-web-3 and 1 more: unknown: probe app: " + err.Error())
	}
}

func TestTheMachinesOfAHostOutOfReachAreUnknownWhileTheOthersAreRepaired(t *testing.T) {
	s := newHostsFixture(t)
	s.file += "heal: {replace: true}\n"
	s.up()
	rec := s.record()
	near, far := rec.Machine("shop-web-0"), rec.Machine("shop-web-1")
	for _, m := range []*record.Machine{near, far} {
		s.hosts.Host(m.Host()).SetPower(m.UUID, provider.Stopped)
	}
	s.cut(far.Host())
	w := &watcher{t: t, harness: s.Harness}
	w.watch(10 * time.Minute)
	w.wantLog("4m start shop-web-0")
	w.wantReport("shop-web-1: unknown: ", "It succeeded")
}

func TestAMachineThatWasStoppedOnPurposeOrDeletedIsLeftAlone(t *testing.T) {
	s := newHealFixture(t, healed, "heal.replace=true")
	check.NoError(t, s.host.Remove(t.Context(), s.record(), s.machine("web-4")))
	s.turnOff("web-0")
	stop := func() { check.Must(s.power(workflows.StopName, "web-0", "web-1"))(t) }
	s.watch(3*time.Hour, event{3 * time.Minute, stop})
	s.wantLog()
	s.wantReport("shop-web-4: left alone: it does not exist")
}

func TestAStopBetweenTheCheckAndTheRepairIsRespected(t *testing.T) {
	s := newHealFixture(t, healed)
	s.turnOff("web-0")
	s.before("Lock", func(context.Context) error {
		s.Around = nil
		_, err := s.power(workflows.StopName, "web-0")
		return err
	})
	s.watch(time.Hour)
	s.wantLog("4m start shop-web-0, skipped")
	check.Equal(t, "its power", s.state("web-0").Power, provider.Stopped)
}

func TestNothingIsCheckedWhileACommandHasTheLock(t *testing.T) {
	s := newHealFixture(t, healed)
	lease := &record.Lease{ID: "x", Operation: "snapshot save", Holder: "ann@desk", Expires: time.Now().Add(time.Hour)}
	check.NoError(t, s.host.Hold(t.Context(), "shop", lease))
	s.turnOff("web-0")
	s.watch(time.Hour)
	s.wantLog()
	s.wantReport("it gives way to `drover snapshot save`, started by ann@desk")
}

func TestARepairGivesWayToACommand(t *testing.T) {
	s := newHealFixture(t, healed, "heal.replace=true")
	s.hang("", "web-0")
	// The real step waits for the service, for up to 15 minutes.
	stopped, guest := make(chan error, 1), s.Guest
	s.before("PowerOn", func(context.Context) error {
		s.Guest, s.Around = nil, nil
		s.host.SetAddress(s.machine("web-0").UUID, s.machine("web-0").NICs[0].Address)
		s.host.DialGuest = func(ctx context.Context, address netip.AddrPort) (net.Conn, error) {
			if guest != nil {
				guest = nil
				go func() {
					_, err := s.power(workflows.StopName, "web-0")
					stopped <- err
				}()
			}
			return s.dial(ctx, address)
		}
		return nil
	})
	began := time.Now()
	s.watch(5 * time.Minute)
	check.NoError(t, <-stopped)
	s.wantLog("4m restart shop-web-0, skipped")
	check.Equal(t, "its permit", check.Must(s.host.Lease(t.Context(), locks.PermitName("shop")))(t), nil)
	check.Equal(t, "it is stopped on purpose", s.state("web-0").Progress.Stopped != "", true)
	check.Equal(t, "the command has waited for less than one attempt of the step", time.Since(began) < 25*time.Second, true)
}

func TestNoProbeOfAnUpThatFailedIsActedOn(t *testing.T) {
	s := newHealFixture(t, healed, "heal.replace=true")
	s.hang("", "web-0") // as if the new file had a wrong probe
	if _, err := s.apply(workflows.UpName, s.Compile(healed, "heal.replace=true", "groups.web.probes.app.port=81")); err == nil {
		t.Fatal("it succeeded")
	}
	s.turnOff("web-1")
	s.steps = nil
	s.watch(3 * time.Hour)
	s.wantLog("4m start shop-web-1")
	check.Equal(t, "the probes", s.steps, nil)
	s.wantReport("The last `drover up` did not finish on every machine, so no probe is run")
}

func TestAFailedUpOfTheSameFileDoesNotEndHealing(t *testing.T) {
	s := newHealFixture(t, healed)
	s.hang(heal.Restart, "web-0")
	if _, err := s.apply(workflows.UpName, s.Compile(healed)); err == nil {
		t.Fatal("it succeeded")
	}
	s.watch(time.Hour)
	s.wantLog("4m restart shop-web-0")
}

func TestAReplacementThatWouldDoMoreThanRepairIsRefused(t *testing.T) {
	for cause, prepare := range map[string]func(*healFixture){
		"changes that `drover up` has not applied (firmware)": func(s *healFixture) { s.up(healed, "heal.replace=true", "groups.db.firmware=uefi") },
		"snapshot before could then no longer be restored": func(s *healFixture) {
			s.Options.Snapshot = "before"
			check.Must(s.Run(workflows.SaveName, s.Compile(healed)))(t)
		},
		"one of its extra disks was deleted": func(s *healFixture) {
			db := s.machine("db")
			check.NoError(t, s.host.RemoveImage(t.Context(), record.Base{Volume: record.Volume{Pool: db.Pool, Name: db.Disks["data"]}}))
		},
	} {
		t.Run(cause, func(t *testing.T) {
			s := newHealFixture(t, healed, "heal.replace=true")
			uuid := s.machine("db").UUID
			prepare(s)
			s.hang("", "db")
			s.Healer.State.Machines = []heal.Machine{{Name: "shop-db", Condition: heal.Failing, Tries: 1, Restarted: true}}
			s.watch(5 * time.Minute)
			s.wantLog("4m replace shop-db")
			s.wantReport("shop-db is not replaced, because", cause)
			check.Equal(t, "the machine", s.machine("db").UUID, uuid)
		})
	}
}

func TestAReplacementUsesTheOldImageAndChangesNoOtherMachine(t *testing.T) {
	s := newHealFixture(t, healed, "heal.replace=true")
	check.NoError(t, os.WriteFile(filepath.Join(s.Dir, "disk.raw"), bytes.Repeat([]byte("new!"), 1<<18), 0o600))
	check.NoError(t, s.host.Remove(t.Context(), s.record(), s.machine("web-4")))
	before := s.record()
	s.hang(heal.Replace, "db")
	s.watch(time.Hour)
	s.wantLog("4m restart shop-db", "10m replace shop-db")
	before.Machines[0].UUID = s.machine("db").UUID
	check.Equal(t, "the record", record.Encode(s.record()), record.Encode(before))
}

func TestARepairAbandonedAfterAnyStepIsFinishedByTheHealer(t *testing.T) {
	for n, more := 1, true; more; n++ {
		t.Run(fmt.Sprint(n), func(t *testing.T) {
			s := newHealFixture(t, balanced, "heal.replace=true")
			objects, data := len(s.host.Objects()), s.host.Generations()["volume shop-web-disk-data-0"]
			s.hang(heal.Replace, "web-0")
			cure, steps := s.Around, 0
			s.Around = func(ctx context.Context, attempt func() error) error {
				if name := activity.GetInfo(ctx).ActivityType.Name; name != "CheckHealth" && name != "Unlock" {
					if steps++; steps == n {
						return temporal.NewNonRetryableApplicationError("a command is waiting", activities.LockLost, nil)
					}
				}
				return cure(ctx, attempt)
			}
			s.watch(30 * time.Minute)
			more = steps > n
			s.wantAllReady()
			check.Equal(t, "the hung services", len(s.hung), 0)
			check.Equal(t, "the balancer leaves a machine out", s.state("lb").Progress.Draining, false)
			check.Equal(t, "the unfinished repairs", slices.Concat(s.record().Heal.Repairing, s.record().Heal.Replacing), nil)
			check.Equal(t, "the extra disk", []bool{data > 0, s.host.Generations()["volume shop-web-disk-data-0"] == data}, []bool{true, true})
			check.Equal(t, "the objects", len(s.host.Objects()), objects)
		})
	}
}

const balanced = `
name: shop
libvirt: {uri: "qemu:///system"}
heal: {}
defaults: {image: disk.raw, wait: started, probes: {app: {port: 80}}}
groups:
  web: {count: 5, disks: {data: 1GiB}}
  lb: {roles: {haproxy: {listeners: {http: {port: 80, backends: [web]}}}}}
`

func TestAMachineIsOutOfItsBalancerUntilItIsReady(t *testing.T) {
	s := newHealFixture(t, balanced)
	s.hang("", "web-0")
	s.watch(2*time.Hour, event{5 * time.Minute, func() { s.turnOff("web-1") }}, event{time.Hour, func() { s.recover("web-0") }})
	s.wantLog("4m restart shop-web-0", "9m start shop-web-1", "10m restart shop-web-0", "22m restart shop-web-0", "61m rejoin shop-web-0")
	failedRestart := []string{"without [shop-web-0]", "probe shop-web-0"}
	check.Equal(t, "the steps", s.steps, slices.Concat(
		failedRestart,
		[]string{"without [shop-web-0 shop-web-1]", "probe shop-web-1", "without [shop-web-0]"},
		failedRestart, failedRestart,
		[]string{"probe shop-web-0", "without []"}))
	s.wantAllReady()
}

func TestTheLastBackendIsNotDrained(t *testing.T) {
	s := newHealFixture(t, balanced, "groups.web.count=1")
	s.hang(heal.Restart, "web-0", "lb")
	s.watch(5 * time.Minute)
	s.wantLog("4m restart shop-web-0")
	check.Equal(t, "the steps", s.steps, []string{"probe shop-web-0"})
}

func TestABalancerThatWasOffGetsItsBackendBack(t *testing.T) {
	s := newHealFixture(t, balanced)
	s.hang("", "web-0")
	s.watch(time.Hour,
		event{5 * time.Minute, func() { check.Must(s.power(workflows.StopName, "lb"))(t); s.recover("web-0") }},
		event{30 * time.Minute, func() { check.Must(s.power(workflows.StartName, "lb"))(t) }})
	s.wantLog("4m restart shop-web-0", "31m rejoin shop-web-0")
	check.Equal(t, "the balancer leaves a machine out", s.state("lb").Progress.Draining, false)
}

func TestDownAndAnUpWithoutHealEndTheHealer(t *testing.T) {
	for name, end := range map[string]func(*healFixture){
		"down":            func(s *healFixture) { s.must(workflows.DownName) },
		"up without heal": func(s *healFixture) { s.up(healed, "heal=null") },
		"a down that fails": func(s *healFixture) {
			s.before("Remove", func(context.Context) error { return errLost })
			if _, err := s.Run(workflows.DownName, s.Compile(healed), s.removals()...); err == nil {
				t.Error("it succeeded")
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newHealFixture(t, healed)
			healer := s.Healer
			end(s)
			check.Equal(t, "this engine's healer", s.Healer, nil)
			s.Healer = healer // as if another engine had run the command
			s.watch(time.Hour)
			check.Equal(t, "it has ended at its first check", s.ended && s.checks == 1, true)
		})
	}
}

func TestAnOlderHealerEnds(t *testing.T) {
	s := newHealFixture(t, healed)
	older := s.Healer
	s.up(healed)
	s.Healer = older
	s.watch(time.Hour)
	check.Equal(t, "it has ended", s.ended, true)
}

// Each run of the healer is in a new test environment, which knows no earlier run. So this also shows that it needs none.
func TestAYearOfHealingStaysWithinTheHistoryLimit(t *testing.T) {
	const year, every, temporalWarnsAt = 365 * 24 * time.Hour, 30 * time.Minute, 10_240
	s := newHealFixture(t, healed, "heal.every="+every.String(), "groups.web.count=1")
	var events []event
	for month := range time.Duration(12) {
		events = append(events, event{month * year / 12, func() { s.turnOff("web-0") }})
	}
	s.watch(year, events...)
	t.Logf("%d checks; the longest history has %d events", s.checks, s.longestRun)
	check.Equal(t, "the repairs", len(s.log), 12)
	check.Equal(t, "the checks", s.checks, int(year/every)+12)
	check.Equal(t, "every history is short", s.longestRun < temporalWarnsAt/3, true)
	s.wantAllReady()
}

package ops

import (
	"cmp"
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/drover-vm/drover/activities"
	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/live"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/session"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/stack"
)

// checkTimeout limits all the probes of Check together.
const checkTimeout = time.Minute

// CheckedStatus is the state of a stack, and the results of its probes. A machine whose probe has failed is not Ready.
type CheckedStatus struct {
	StackStatus
	// Probes has each probe of each running machine.
	Probes []ProbeResult `json:"probes"`
	// Failures has each probe that failed, and each other machine that is not ready, unless it was stopped on purpose.
	Failures Failures `json:"-"`
}

// ProbeResult is the result of one probe on one machine.
type ProbeResult struct {
	Machine string `json:"machine"`
	Probe   string `json:"probe"`
	Passed  bool   `json:"passed"`
	// Cause is empty if the probe has passed.
	Cause string `json:"cause"`
}

// Check is like Status, and also runs the probes of the last `up` once. It stores none of the results.
func Check(ctx context.Context, source stack.Options) (status CheckedStatus, err error) {
	err = WithExisting(ctx, source, func(s Existing) error {
		if target := live.WithRecordedJump(s.Target, s.Record); target.Jump != s.Target.Jump {
			if s.Provider, err = reopen(ctx, s.Record.Stack, target); err != nil {
				return err
			}
			defer s.Provider.Close()
		}
		want, err := probesOf(s.Stack, source)
		if err != nil {
			return err
		}
		if status.StackStatus, err = statusOf(ctx, s.Provider, s.Record); err != nil {
			return err
		}
		status.probe(ctx, s.Stack, want)
		status.Heal = healStatus(ctx, s.Record.Heal)
		return ctx.Err()
	})
	return status, err
}

// probesOf returns a spec with the machines of the record, in the same order, and their probes.
func probesOf(s *live.Stack, source stack.Options) (want live.Wanted, err error) {
	key, located := seal.NewKey(), &spec.Stack{}
	if s.Record.Checks.Recorded() {
		want.Stack, err = s.WithRecordedSettings(located, key)
	} else if want.Stack = withFileSettings(located, s.Record, source, key); want.Stack == nil {
		err = fault.Permanent("the record of stack %s does not have its probes, and there is no valid stack file here", s.Record.Stack).
			Try("run `drover up` once, which records them")
	}
	if err == nil {
		want.Texts, err = want.Stack.Sealed.Open(key)
	}
	return want, err
}

func (c *CheckedStatus) probe(ctx context.Context, s *live.Stack, want live.Wanted) {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	results := make([][]error, len(c.Machines))
	var running errgroup.Group
	running.SetLimit(live.ChecksAtOnce)
	for i, m := range c.Machines {
		own := want
		if own.Profile = want.Stack.ProfileOf(want.Stack.Machines[i]); m.Power == provider.Running {
			running.Go(func() error {
				results[i] = s.ProbeOnce(ctx, &s.Record.Machines[i], own, session.Current())
				return nil
			})
		}
	}
	_ = running.Wait() // the errors are in results
	c.Probes = []ProbeResult{}
	for i := range c.Machines {
		c.add(&c.Machines[i], want.Stack.ProfileOf(want.Stack.Machines[i]).Readiness.Probes, results[i])
	}
	for _, h := range c.Hosts {
		if c.cutOff(h) {
			remedy := "`drover up` " + live.UpVerb(h.GatewayPower) + " it"
			c.Failures = append(c.Failures, Failure{Failure: activities.Failure{Step: "network", Cause: gatewayProblem(h), Remedy: remedy}})
		}
	}
}

// add notes the results of one machine's probes.
func (c *CheckedStatus) add(m *MachineStatus, probes []spec.Probe, results []error) {
	fail := func(step, cause, remedy string) {
		c.Failures = append(c.Failures, Failure{Failure: activities.Failure{Machine: m.Hostname, Step: step, Cause: cause, Remedy: remedy}})
	}
	switch {
	case m.Power == provider.Unknown:
		fail("power", "its state is unknown, because host "+m.Host+" is out of reach", "`drover doctor` checks each host")
	case m.Power == provider.Absent:
		fail("power", "it does not exist", "`drover up` creates it")
	case m.Power != provider.Running && !m.StoppedOnPurpose:
		fail("power", "it is "+string(m.Power)+", and `drover stop` did not stop it", "`drover start "+m.Hostname+"` starts it")
	case m.Power == provider.Running && !m.Ready && errors.Join(results...) == nil:
		fail("readiness", cmp.Or(m.Failure, "it is not ready"), "`drover up` finishes it")
	}
	for i, err := range results {
		result := ProbeResult{Machine: m.Hostname, Probe: probes[i].Name, Passed: err == nil}
		if err != nil {
			result.Cause = err.Error()
			m.Ready, m.Failure = false, cmp.Or(m.Failure, "probe "+result.Probe)
			fail("probe "+result.Probe, result.Cause, cmp.Or(fault.Remedy(err), "look at the service in the guest, or run `drover restart "+m.Hostname+"`"))
		}
		c.Probes = append(c.Probes, result)
	}
}

package live

import (
	"context"
	"errors"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/session"
	"github.com/drover-vm/drover/internal/transport"
)

const (
	// ChecksAtOnce is how many machines are probed at the same time.
	ChecksAtOnce = 64
	// machineCheckTimeout limits all the probes of one machine together, apart from the time of their commands.
	machineCheckTimeout = time.Minute
)

// Examine reads the power of each machine and gateway, and returns the findings by UUID.
// It also runs the probes of each running machine for which probed returns true.
func (s *Stack) Examine(ctx context.Context, want Wanted, env session.Env, probed func(hostname string) bool) map[string]plan.Finding {
	profiles, findings := want.Stack.ProfilesByID(), map[string]plan.Finding{}
	var mu sync.Mutex
	var running errgroup.Group
	running.SetLimit(ChecksAtOnce)
	for _, m := range s.Record.WithGateways() {
		own := want
		if probed(m.Hostname) {
			own.Profile = profiles[m.ID]
		}
		running.Go(func() error {
			found := s.examine(ctx, &m, own, env)
			mu.Lock()
			defer mu.Unlock()
			findings[m.UUID] = found
			return nil
		})
	}
	_ = running.Wait() // the errors are in findings
	return findings
}

func (s *Stack) examine(ctx context.Context, m *record.Machine, want Wanted, env session.Env) plan.Finding {
	found := s.inspect(ctx, m)
	if want.Profile == nil || found.Power != provider.Running || !found.Progress.Finished {
		return found
	}
	limited, cancel := context.WithTimeout(ctx, machineCheckTimeout+time.Duration(len(want.Profile.Readiness.Probes))*CommandTimeout)
	defer cancel()
	for i, err := range s.ProbeOnce(limited, m, want, env) {
		if err == nil {
			continue
		}
		// The machine may have stopped during its probes, or its host may have gone out of reach.
		if found = s.inspect(ctx, m); found.Power != provider.Running {
			return found
		}
		cause := "probe " + want.Profile.Readiness.Probes[i].Name + ": " + err.Error()
		if saysNothingOfGuest(err) {
			found.Unknown = cause
		} else {
			found.Failed = cause
		}
		break
	}
	return found
}

func (s *Stack) inspect(ctx context.Context, m *record.Machine) plan.Finding {
	state, err := s.Provider.Driver.Inspect(ctx, m)
	if err != nil {
		return unknown(err)
	}
	found := plan.Finding{State: state}
	// LastRun fails while the machine's pool is stopped. That matters only if there is a mark to compare.
	switch run, err := LastRun(ctx, s.Provider.Driver, m, state); {
	case err != nil && state.Progress.Stopped != "":
		return unknown(err)
	case err == nil && run == "" && (state.Power == provider.Stopped || state.Power == provider.Crashed && state.Progress.Stopped != ""):
		found.Shelved = true
	case run != state.Progress.Stopped:
		found.Progress.Stopped = ""
	}
	return found
}

func unknown(err error) plan.Finding {
	return plan.Finding{State: provider.State{Power: provider.Unknown}, Unknown: err.Error()}
}

// saysNothingOfGuest reports whether a probe has failed on its way, before it got to the guest's network.
func saysNothingOfGuest(err error) bool {
	_, notSent := errors.AsType[notSentError](err)
	_, atJump := errors.AsType[transport.JumpError](err)
	return notSent || atJump || fault.IsPermanent(err) || errors.Is(err, syscall.ENETUNREACH)
}

package live

import (
	"context"
	"errors"
	"net/netip"
	"sync"
	"time"

	"github.com/drover-vm/drover/internal/guest"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/session"
	"github.com/drover-vm/drover/internal/spec"
)

// CommandTimeout limits a command probe of ProbeOnce. The guest ends the command after that.
const CommandTimeout = 20 * time.Second

var errOutOfTime = errors.New("it did not finish in time")

// notSentError is the error of a probe that was not run, because Drover could not find or open the way to the machine.
type notSentError struct{ error }

func (e notSentError) Unwrap() error { return e.error }

// Prober returns what checks the ports of a machine at that address. texts has the probes' paths.
func (s *Stack) Prober(m *record.Machine, address netip.Addr, texts seal.Texts, env session.Env) guest.Prober {
	return guest.Prober{
		Dial: s.Provider.Dialer.Dial, Address: address, CAFile: env["SSL_CERT_FILE"], Texts: texts,
		Names: []string{m.Hostname, m.Hostname + "." + s.Record.Networks[0].Domain},
	}
}

// ProbeOnce runs each of a running machine's probes once, and returns the error of each, or nil if it has passed.
// It returns when ctx ends, at the latest.
func (s *Stack) ProbeOnce(ctx context.Context, m *record.Machine, want Wanted, env session.Env) []error {
	probes := want.Profile.Readiness.Probes
	results := make([]error, len(probes))
	reach := sync.OnceValues(func() (netip.Addr, error) { return s.admitAndFind(ctx, m) })
	// The commands share one login, and run one at a time. The other probes run beside them.
	var client *guest.Client
	login := sync.OnceValue(func() (err error) {
		client, err = s.Login(ctx, m)
		return err
	})
	var turn sync.Mutex
	run := func(probe spec.Probe) error {
		address, err := reach()
		switch {
		case err != nil:
			return notSentError{err}
		case probe.Command == "":
			return s.Prober(m, address, want.Texts, env).Probe(ctx, probe)
		}
		if err := login(); err != nil {
			return err
		}
		turn.Lock()
		defer turn.Unlock()
		return client.ProbeWithin(want.Texts[probe.Command], CommandTimeout)
	}
	var running sync.WaitGroup
	for i, probe := range probes {
		running.Go(func() {
			if results[i] = run(probe); results[i] != nil && ctx.Err() != nil && !saysNothingOfGuest(results[i]) {
				results[i] = errOutOfTime
			}
		})
	}
	if running.Wait(); client != nil {
		client.Close()
	}
	return results
}

// admitAndFind lets this process through the stack's own security group, and returns the machine's address.
func (s *Stack) admitAndFind(ctx context.Context, m *record.Machine) (netip.Addr, error) {
	if groups, ok := s.Provider.Driver.(provider.SecurityGroups); ok {
		if err := groups.Admit(ctx, s.Record, m); err != nil {
			return netip.Addr{}, err
		}
	}
	return s.FindAddress(ctx, m)
}

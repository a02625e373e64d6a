package activities

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/drover-vm/drover/internal/guest"
	"github.com/drover-vm/drover/internal/live"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/templates"
	"github.com/drover-vm/drover/templates/roles"
)

// pushTimeout is used instead of the attempt's shorter timeout. A slow service would never finish if each attempt interrupted and restarted it.
const pushTimeout = 5 * time.Minute

// Push sends each role's configuration to the guest. It first waits until the addresses in those configurations are known.
func (a *Activities) Push(ctx context.Context, in WaitStep) (WaitResult, error) {
	return a.poll(ctx, in, func(w *waiter, _ context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, pushTimeout)
		defer cancel()
		if err := w.resolve(ctx); err != nil {
			return err
		}
		rec, err := w.live.WithAddresses(ctx)
		if err != nil {
			return err
		}
		stored := roles.Installed(w.want.Profile.Roles, w.self)
		served := roles.Served(stored)
		// Only its own host knows an address that a machine got after boot. The next `up` pushes again.
		rec.Machines = slices.DeleteFunc(rec.Machines, func(m record.Machine) bool {
			_, away := w.provider.On(m.Host())
			return away != nil && !m.NICs[0].Address.IsValid() && m.Hostname != in.Machine
		})
		for _, peer := range rec.Machines {
			if !peer.NICs[0].Address.IsValid() && slices.Contains(served, peer.Group) {
				return fmt.Errorf("%s has no address yet", peer.Hostname)
			}
		}
		source := w.live.ForGuest(rec.Machine(in.Machine), w.want)
		source.Record = rec
		services, err := templates.Services(source)
		if err != nil {
			return asPermanent(err)
		}
		return w.withSSH(ctx, func(client *guest.Client, state provider.State) error {
			for _, service := range services {
				w.report(Status{Doing: "configuring " + service.Name})
				if err := client.Push(service); err != nil {
					return err
				}
				warning, err := client.PendingWarning(service)
				if err != nil {
					return err
				}
				w.warning = cmp.Or(warning, w.warning)
			}
			return w.mark(ctx, state, func(p *record.Progress) {
				p.Pushed, p.Draining = plan.Pushed(w.live.Secret, w.texts, w.live.Record, stored), false
			})
		})
	})
}

// Probe waits until all of the machine's probes pass in the same attempt.
func (a *Activities) Probe(ctx context.Context, in WaitStep) (WaitResult, error) {
	return a.poll(ctx, in, func(w *waiter, ctx context.Context) error {
		state, err := w.running(ctx)
		if err != nil {
			return err
		}
		for _, probe := range w.want.Profile.Readiness.Probes {
			if w.status.Load().Doing == "" {
				w.report(Status{Doing: "probe " + probe.Name + " has not answered"})
			}
			if err := w.probe(ctx, state, probe); err != nil {
				return fmt.Errorf("probe %s: %w", probe.Name, err)
			}
		}
		return nil
	})
}

func (m *machine) probe(ctx context.Context, state provider.State, probe spec.Probe) error {
	if probe.Command != "" {
		return m.withSSH(ctx, func(client *guest.Client, _ provider.State) error {
			if m.Stack.Heal != nil { // A command that is too slow for the healer must fail now, and not get a healthy machine restarted.
				return client.ProbeWithin(m.texts[probe.Command], live.CommandTimeout)
			}
			return client.Probe(m.texts[probe.Command])
		})
	}
	address := live.Address(m.self, state)
	if probe.Port == guest.SSHPort { // While another probe fails, this one is repeated too. Leave room for a login.
		if err := m.contacts.awaitRoom(ctx, address, connectPenalty+loginPenalty); err != nil {
			return err
		}
		m.contacts.penalise(address, connectPenalty)
	}
	return m.live.Prober(m.self, address, m.texts, m.env).Probe(ctx, probe)
}

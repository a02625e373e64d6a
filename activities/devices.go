package activities

import (
	"context"
	"strings"

	"github.com/drover-vm/drover/internal/guest"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/templates"
)

// Plug gives a running machine its new disks and interfaces, and grows its disks.
func (a *Activities) Plug(ctx context.Context, in Step) error {
	return a.changeMachine(ctx, in, func(m *machine) error {
		if err := m.noteDeviceChange(ctx); err != nil {
			return err
		}
		wanted := m.live.ForProvider(m.self, m.want)
		if err := m.provider.Driver.EnsureVolumes(ctx, wanted); err != nil {
			return err
		}
		return m.provider.Driver.Plug(ctx, wanted)
	})
}

// RemoveNIC removes an interface from a machine that is kept.
func (a *Activities) RemoveNIC(ctx context.Context, in RemovalStep) error {
	hostname, _, _ := strings.Cut(in.Change.Name, "/")
	return change(ctx, a, in.Run, "machine "+hostname, func(t *attempt) error {
		m, err := t.machineBeforeRun(ctx, hostname)
		if err != nil {
			return err
		}
		index, ok := in.Change.NIC(m.self)
		if !ok {
			return notInRecord("interface", in.Change.Name)
		}
		if err := m.noteDeviceChange(ctx); err != nil {
			return err
		}
		return m.provider.Driver.RemoveNIC(ctx, m.live.Record, m.self, index)
	})
}

// noteDeviceChange stores that the guest must be configured for its devices. If this run is interrupted, the next one then does that.
func (m *machine) noteDeviceChange(ctx context.Context) error {
	state, err := m.provider.Driver.Inspect(ctx, m.self)
	if err != nil || state.Power == provider.Absent || m.self.User == "" {
		return err
	}
	return m.mark(ctx, state, func(p *record.Progress) { p.DevicesChanged = true })
}

// ConfigureDevices waits until the guest sees its disks and interfaces, and then configures them.
func (a *Activities) ConfigureDevices(ctx context.Context, in WaitStep) (WaitResult, error) {
	return a.poll(ctx, in, func(w *waiter, ctx context.Context) error {
		return w.withSSH(ctx, func(client *guest.Client, state provider.State) error {
			if err := w.awaitJob(client, templates.DevicesJob(w.live.ForGuest(w.self, w.want)), "the step", nil); err != nil {
				return err
			}
			if w.self.HasAddedNICs() {
				if err := w.wireNICs(client); err != nil {
					return err
				}
			}
			return w.mark(ctx, state, func(p *record.Progress) { p.DevicesChanged = false })
		})
	})
}

// WireNICs configures, in the guest, the interfaces that were added after its first boot.
func (a *Activities) WireNICs(ctx context.Context, in WaitStep) (WaitResult, error) {
	return a.poll(ctx, in, func(w *waiter, ctx context.Context) error {
		return w.withSSH(ctx, func(client *guest.Client, _ provider.State) error { return w.wireNICs(client) })
	})
}

func (m *machine) wireNICs(client *guest.Client) error {
	service, err := templates.AddedNICs(m.live.ForGuest(m.self, m.want))
	if err != nil {
		return asPermanent(err)
	}
	return client.Push(service)
}

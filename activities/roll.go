package activities

import (
	"bytes"
	"context"
	"fmt"
	"net/netip"
	"slices"

	"github.com/drover-vm/drover/internal/guest"
	"github.com/drover-vm/drover/internal/imagecache"
	"github.com/drover-vm/drover/internal/live"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/spec/field"
	"github.com/drover-vm/drover/templates"
	"github.com/drover-vm/drover/templates/roles"
)

// Balance pushes the list of backends to a running load balancer, leaving out the machines in in.Without.
func (a *Activities) Balance(ctx context.Context, in WaitStep) (WaitResult, error) {
	return a.pollWith(ctx, in, (*attempt).balancer, func(w *waiter, ctx context.Context) error {
		rec, err := w.live.WithAddresses(ctx)
		if err != nil {
			return err
		}
		profile := *w.want.Profile
		profile.Roles = roles.Balancers(profile.Roles)
		// The machine's other secrets may come from a machine that is down now.
		profile.Deferred = slices.DeleteFunc(slices.Clone(profile.Deferred), func(ref seal.Ref) bool {
			return !bytes.Contains(field.JSON(profile.Roles), []byte(ref))
		})
		w.want.Profile = &profile
		if err := w.resolve(ctx); err != nil {
			return err
		}
		source := w.live.ForGuest(w.self, w.want)
		source.Record = rec
		served := roles.Served(profile.Roles)
		draining := slices.ContainsFunc(rec.Machines, func(m record.Machine) bool {
			return slices.Contains(in.Without, m.Hostname) && slices.Contains(served, m.Group)
		})
		rec.Machines = slices.DeleteFunc(rec.Machines, func(m record.Machine) bool { return slices.Contains(in.Without, m.Hostname) })
		services, err := templates.Services(source)
		if err != nil {
			return asPermanent(err)
		}
		return w.withSSH(ctx, func(client *guest.Client, state provider.State) error {
			for _, service := range services { // There are none if the machine was created without the role.
				if err := client.Push(service); err != nil {
					return err
				}
			}
			return w.mark(ctx, state, func(p *record.Progress) { p.Draining = draining })
		})
	})
}

// Drain waits until a balancer has no open connection to the machines in in.Without.
func (a *Activities) Drain(ctx context.Context, in WaitStep) (WaitResult, error) {
	return a.pollWith(ctx, in, (*attempt).balancer, func(w *waiter, ctx context.Context) error {
		rec, err := w.live.WithAddresses(ctx)
		if err != nil {
			return err
		}
		var addresses []netip.Addr
		for _, m := range rec.Machines {
			if slices.Contains(in.Without, m.Hostname) {
				addresses = append(addresses, m.NICs[0].Address)
			}
		}
		return w.withSSH(ctx, func(client *guest.Client, _ provider.State) error {
			open, err := client.Connections(addresses)
			if err == nil && open > 0 {
				return fmt.Errorf("connections still open: %d", open)
			}
			return err
		})
	})
}

// balancer finds a machine in the stored record, because draining can happen before this run has written its own record.
func (t *attempt) balancer(ctx context.Context, hostname string) (*machine, error) {
	s, err := live.Load(ctx, t.provider, t.Stack.Name)
	if err != nil {
		return nil, err
	}
	return t.machineIn(s, hostname)
}

// Retire removes the old machine that a new one replaces. It keeps the extra disks and the floating IP, which the new machine takes over.
func (a *Activities) Retire(ctx context.Context, in Step) error {
	return a.changeMachine(ctx, in, func(m *machine) error {
		if m.self.Replaces == nil {
			return notInRecord("the machine that is replaced by", in.Machine)
		}
		return m.remove(ctx, m.live.Record, m.self.Replaces, plan.RemoveReplaced(m.self))
	})
}

// EndRollStep is the input of EndRoll.
type EndRollStep struct {
	// Unreachable is the Work's. The run has changed nothing on those hosts, so their part of the record stays.
	Unreachable []plan.Unreachable `json:"unreachable,omitempty"`
	// Tidies is the Work's. Tidy then removes the images.
	Tidies bool `json:"tidies,omitempty"`
	Step
}

func (in EndRollStep) isAway(host string) bool {
	return slices.ContainsFunc(in.Unreachable, func(u plan.Unreachable) bool { return u.Host == host })
}

// EndRoll removes the replaced machines from the record, together with the images that only they used.
func (a *Activities) EndRoll(ctx context.Context, in EndRollStep) error {
	return change(ctx, a, in.Run, "record", func(t *attempt) error {
		return a.withCache(ctx, t, func(cache imagecache.Locked) error {
			return t.saveEdit(ctx, func(rec *record.Record) error {
				before := *rec
				for i := range rec.Machines {
					if m := &rec.Machines[i]; m.Replaces != nil && !in.isAway(m.Host()) && !in.isAway(m.Replaces.Host()) {
						m.Replaces = nil
					}
				}
				used := plan.UsedBases(rec)
				rec.Bases = slices.DeleteFunc(slices.Clone(rec.Bases), func(b record.Base) bool {
					return !in.Tidies && !used[b.Key] && !b.Adopted && !in.isAway(b.Volume.Host())
				})
				_, _, err := cache.Release(ctx, rec.Stack, rec, plan.Dropped(&before, rec), plan.KeepLayers)
				return err
			})
		})
	})
}

package activities

import (
	"context"
	"fmt"
	"slices"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/imagecache"
	"github.com/drover-vm/drover/internal/live"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
)

// PlanMove lists the machines that `move` or `drain` takes to other hosts. Like PlanStart, it first extends the ttl, and starts the pools.
func (a *Activities) PlanMove(ctx context.Context, in Step) (Outline, error) {
	return a.planPower(ctx, in, plan.MoveMachines)
}

// ClaimMoves records where the machines go. It runs before anything is created there.
func (a *Activities) ClaimMoves(ctx context.Context, in ClaimStep) (work Work, err error) {
	err = change(ctx, a, in.Run, "record", func(t *attempt) error {
		return a.withCache(ctx, t, func(cache imagecache.Locked) error {
			actual, err := live.ObserveExisting(ctx, t.provider.Store, t.provider.Driver, t.Stack)
			if err != nil {
				return err
			}
			options := t.Options
			options.Placed = in.Placed
			p, err := plan.MoveMachines(t.Stack, options, actual)
			if err != nil {
				return err
			}
			if err := t.checkConsent(p); err != nil {
				return err
			}
			if err := checkNothingToRemove(p, in.Placed); err != nil {
				return err
			}
			if err := cache.Confirm(); err != nil {
				return err
			}
			work = t.work(p)
			return t.provider.Store.Save(ctx, p.Record, actual.Secret)
		})
	})
	return work, err
}

// MoveStep is the input of Move.
type MoveStep struct {
	From string `json:"from"`
	To   string `json:"to"`
	Step
}

// Move gives a machine to its new host.
func (a *Activities) Move(ctx context.Context, in MoveStep) error {
	return a.changeMachine(ctx, in.Step, func(m *machine) error {
		switch {
		case m.self.Host() == in.To: // This worker has read the record after the machine arrived.
			return nil
		case m.self.Destination == nil:
			return notInRecord("the move of", m.self.Hostname)
		}
		source, err := m.moverOn(m.self.Host())
		if err != nil {
			return err
		}
		target, err := m.moverOn(in.To)
		if err != nil {
			return err
		}
		state, err := source.Inspect(ctx, m.self.At(""))
		if err != nil {
			return err
		}
		return source.MoveTo(ctx, target.Driver, provider.Move{
			From: m.placed(m.self), To: m.placed(m.self.Arrived()), Live: state.Power == provider.Running || state.Power == provider.Paused,
			Report: func(done, total int64) { m.report(Status{Doing: "sending", Done: done, Total: total}) },
		})
	})
}

func (m *machine) placed(on *record.Machine) provider.Placed {
	return provider.Placed{Machine: on.At(""), Record: m.live.Record.On(on.Host())}
}

// mover is the driver of one host.
type mover struct {
	provider.Driver
	provider.Mover
}

func (r *runState) moverOn(host string) (mover, error) {
	p, err := r.provider.On(host)
	if err != nil {
		return mover{}, err
	}
	moves, ok := p.Driver.(provider.Mover)
	if !ok {
		return mover{}, fault.Permanent("host %s cannot move machines", host)
	}
	return mover{p.Driver, moves}, nil
}

// RemoveOldCopy removes what a machine has left on its old host.
func (a *Activities) RemoveOldCopy(ctx context.Context, in MoveStep) error {
	return a.changeMachine(ctx, in.Step, func(m *machine) error {
		rec, moved, old := m.live.Record, m.self, m.self.AsLeftover()
		if moved.Destination != nil {
			moved = moved.Arrived()
		} else if i := slices.IndexFunc(rec.Leftovers, func(l record.Leftover) bool { return l.Machine.UUID == moved.UUID && l.Machine.Host() == in.From }); i >= 0 {
			old = rec.Leftovers[i]
		} else {
			return nil
		}
		target, err := m.moverOn(in.To)
		if err != nil {
			return err
		}
		if arrived, err := target.Arrived(ctx, moved.At("")); err != nil {
			return err
		} else if !arrived {
			return fmt.Errorf("host %s does not have the machine, so the copy on host %s stays", in.To, old.Machine.Host())
		}
		if err := m.live.MovePrevious(ctx, &old.Machine, moved); err != nil {
			return err
		}
		if err := m.provider.Driver.Remove(ctx, rec, &old.Machine); err != nil {
			return err
		}
		return target.EndMove(ctx, moved.At(""))
	})
}

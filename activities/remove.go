package activities

import (
	"context"
	"fmt"
	"slices"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/record"
)

// RemovalStep is the input of Remove.
type RemovalStep struct {
	Change plan.Change `json:"change"`
	Step
}

// Remove takes away the machine, network or image with the change's ID.
func (a *Activities) Remove(ctx context.Context, in RemovalStep) error {
	c := in.Change
	return change(ctx, a, in.Run, string(c.Kind)+" "+c.Name, func(t *attempt) error {
		if err := t.checkConsent(&plan.Plan{Changes: []plan.Change{c}}); err != nil {
			return err
		}
		s, err := t.found.get(ctx, t.runState)
		if err != nil {
			return err
		}
		rec := s.Record
		if i := slices.IndexFunc(rec.Machines, func(m record.Machine) bool { return m.UUID == c.ID }); i >= 0 {
			return t.provider.Remove(ctx, rec, &rec.Machines[i])
		}
		if i := slices.IndexFunc(rec.Networks, func(n record.Network) bool { return n.UUID == c.ID }); i >= 0 {
			return t.provider.RemoveNetwork(ctx, &rec.Networks[i])
		}
		if base := rec.Base(c.ID); base != nil {
			return t.provider.RemoveVolume(ctx, base.Volume)
		}
		return unrecorded(string(c.Kind), c.Name)
	})
}

// Forget checks that nothing of the stack is left, and only then deletes its record.
func (a *Activities) Forget(ctx context.Context, in Step) error {
	return change(ctx, a, in.Run, "record", func(t *attempt) error {
		world, err := plan.Look(ctx, t.provider, t.Stack)
		if err != nil {
			return err
		}
		if left := plan.Down(world).Changes; len(left) > 0 {
			return fault.Permanent("%s %s is still there", left[0].Kind, left[0].Name).Try("run `drover down` again")
		}
		return t.provider.Forget(ctx, t.Stack.Name)
	})
}

func unrecorded(kind, name string) error {
	return &fault.Error{
		Cause:  fmt.Errorf("the stack's record changed while the run was under way, and no longer lists %s %s", kind, name),
		Remedy: "run the command again",
	}
}

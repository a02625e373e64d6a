package activities

import (
	"context"
	"fmt"
	"slices"

	"go.temporal.io/sdk/activity"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/imagecache"
	"github.com/drover-vm/drover/internal/live"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
)

// RemovalStep is the input of Remove.
type RemovalStep struct {
	Change plan.Change `json:"change"`
	Step
}

// Remove deletes the machine, network, security group or image that has the change's ID, or the builder that has its name.
func (a *Activities) Remove(ctx context.Context, in RemovalStep) error {
	c := in.Change
	return change(ctx, a, in.Run, string(c.Kind)+" "+c.Name, func(t *attempt) error {
		if c.RemovesBuilder() {
			return a.removeOldBuilder(ctx, t, c)
		}
		s, err := t.beforeRun.get(ctx, t.runState)
		if err != nil {
			return err
		}
		rec := s.Record
		for _, entry := range rec.WithGateways() {
			for _, m := range []*record.Machine{&entry, entry.Replaces} {
				if m != nil && m.UUID == c.ID {
					return t.remove(ctx, rec, m, c)
				}
			}
		}
		if i := slices.IndexFunc(rec.Networks, func(n record.Network) bool { return n.UUID == c.ID }); i >= 0 {
			return t.provider.Driver.RemoveNetwork(ctx, &rec.Networks[i])
		}
		if groups, ok := t.provider.Driver.(provider.SecurityGroups); ok && rec.SecurityGroup != nil && rec.SecurityGroup.UUID == c.ID {
			return groups.RemoveSecurityGroup(ctx, rec.SecurityGroup)
		}
		if base := rec.Base(c.ID); base != nil {
			return t.provider.Driver.RemoveImage(ctx, *base)
		}
		return notInRecord(string(c.Kind), c.Name)
	})
}

// remove deletes the machine m, except for the parts that the change keeps.
func (t *attempt) remove(ctx context.Context, rec *record.Record, m *record.Machine, c plan.Change) error {
	if err := t.checkConsent(&plan.Plan{Changes: []plan.Change{c}}); err != nil {
		return err
	}
	// Delete the snapshots first. Otherwise they would use space in the kept disks, and nobody could delete them later.
	if snapshots, ok := t.provider.Driver.(provider.Snapshots); ok && len(c.Keeps) > 0 {
		for _, snapshot := range rec.Snapshots {
			if err := snapshots.DropSnapshot(ctx, m, snapshot.Tag()); fault.IsPermanent(err) {
				activity.GetLogger(ctx).Warn("a snapshot stays in a disk that is kept", "machine", m.Hostname, "error", err)
			} else if err != nil {
				return err
			}
		}
	}
	if err := t.updateSavedLog(ctx, rec, m, c); err != nil {
		return err
	}
	return t.provider.Driver.Remove(ctx, rec, c.Target(m))
}

// savedLogAttempts is how many attempts of a removal may fail because of the saved console log.
const savedLogAttempts = 3

// updateSavedLog saves the console log of a failed machine that is replaced, and removes an older one.
// A log must not block the removal, for example in a full pool. Forget removes any log that is left.
func (t *attempt) updateSavedLog(ctx context.Context, rec *record.Record, m *record.Machine, c plan.Change) (err error) {
	if c.Action == plan.Replace {
		err = (&live.Stack{Provider: t.provider, Record: rec}).SavePrevious(ctx, m)
	} else if logs, ok := t.provider.Driver.(provider.SavedLogs); ok {
		err = logs.RemoveSavedLog(ctx, rec, m)
	}
	if err == nil || !fault.IsPermanent(err) && activity.GetInfo(ctx).Attempt <= savedLogAttempts {
		return err
	}
	activity.GetLogger(ctx).Warn("the saved console log was not updated", "machine", m.Hostname, "error", err)
	return nil
}

// Forget checks that nothing of the stack is left, and only then deletes its record.
// It removes the cached images that only this stack needed, and returns those that stay.
func (a *Activities) Forget(ctx context.Context, in Step) (stay []plan.Kept, err error) {
	err = change(ctx, a, in.Run, "record", func(t *attempt) error {
		actual, err := t.observe(ctx)
		if err != nil {
			return err
		}
		p, err := plan.Down(t.Options, actual)
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(p.Changes, plan.Change.Removes); i >= 0 {
			return stillThere(p.Changes[i])
		}
		if logs, ok := t.provider.Driver.(provider.SavedLogs); ok && actual.Record != nil {
			if err := logs.RemoveSavedLogs(ctx, actual.Record); err != nil {
				return err
			}
		}
		forget := func() error {
			if remains := plan.Remains(actual, t.Stack.Target.Hosts); remains != nil {
				return a.keepRemains(ctx, t, actual, remains)
			}
			if err := a.endExpiry(ctx, t, actual.Record); err != nil {
				return err
			}
			return t.provider.Store.Forget(ctx, t.Stack.Name)
		}
		volumes, keep := plan.Leaves(t.Options, actual)
		if len(volumes) == 0 {
			return forget()
		}
		// If two stacks that share an image are removed at the same time, the second to get the lock sees that the first is gone.
		return a.withCache(ctx, t, func(cache imagecache.Locked) (err error) {
			if t.Options.KeepImages && actual.Stored != nil {
				if err := cache.Adopt(ctx, actual.Stored, t.Stack.Owner); err != nil {
					return err
				}
			}
			if _, stay, err = cache.Release(ctx, t.Stack.Name, nil, volumes, keep); err != nil {
				return err
			}
			return forget()
		})
	})
	return stay, err
}

func notInRecord(kind, name string) error {
	return &fault.Error{
		Cause:  fmt.Errorf("the stack's record changed during the run, and no longer lists %s %s", kind, name),
		Remedy: "run the command again",
	}
}

// stillThere is the error for an object that `down` has not removed.
func stillThere(c plan.Change) error {
	if c.Host != "" {
		return fault.Permanent("%s %s is still on host %s, which may have been out of reach when the run began", c.Kind, c.Name, c.Host).Try("run `drover down` again")
	}
	return fault.Permanent("%s %s is still there", c.Kind, c.Name).Try("run `drover down` again")
}

package ops

import (
	"cmp"
	"context"
	"os"
	"slices"
	"time"

	"github.com/drover-vm/drover/internal/live"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/workflows"
)

// Stop shuts down the machines and groups that options.Machines names, or else the whole stack.
func Stop(ctx context.Context, s *stack.Stack, options Options) (*Outcome, error) {
	o := newOperation(workflows.StopName, "stop", options)
	return o.runLocated(ctx, s, func(ctx context.Context) (*plan.Plan, error) {
		actual, err := observe(ctx, o.stack)
		if err != nil {
			return nil, err
		}
		return plan.StopMachines(s.Name, options.Options, actual)
	})
}

// Start starts the machines and groups that options.Machines names, or else the whole stack, and waits as the last `up` did.
// s is what stack.Locate returns for source. The result lists only the machines that were named.
func Start(ctx context.Context, s *stack.Stack, source stack.Options, options Options) (*UpResult, error) {
	return newOperation(workflows.StartName, "start", options).powerOn(ctx, s, source, plan.StartMachines)
}

// Restart is like Start, but first shuts the machines down.
func Restart(ctx context.Context, s *stack.Stack, source stack.Options, options Options) (*UpResult, error) {
	options.AllowRestart = true
	return newOperation(workflows.RestartName, "restart", options).powerOn(ctx, s, source, plan.RestartMachines)
}

func (o *operation) powerOn(ctx context.Context, s *stack.Stack, source stack.Options, makePlan plan.PowerOnFunc) (*UpResult, error) {
	o.options.OnlyStart = true
	result, err := o.makeReady(ctx, s, func() error {
		o.stack = o.options.locate(s)
		rec := peekRecord(ctx, o.stack)
		if o.stack.Inventory.Path = o.inventoryPath(s, source, rec); rec != nil {
			if o.ttl = rec.TTL; !rec.Checks.Recorded() {
				o.stack = cmp.Or(withFileSettings(o.stack, rec, source, o.SealKey), o.stack)
			}
		}
		o.preview = func(ctx context.Context) (*plan.Plan, error) { return o.previewPowerOn(ctx, makePlan) }
		return nil
	})
	if result != nil && len(o.options.Machines) > 0 {
		result.Machines = slices.DeleteFunc(result.Machines, func(m Machine) bool {
			return !slices.ContainsFunc(o.options.Machines, func(name string) bool { return plan.Names(name, s.Name, m.Group, m.Hostname) })
		})
	}
	return result, err
}

func (o *operation) previewPowerOn(ctx context.Context, makePlan plan.PowerOnFunc) (*plan.Plan, error) {
	p, err := openStack(ctx, o.stack.Name, o.stack.Target)
	if err != nil {
		return nil, err
	}
	defer p.Close()
	actual, err := live.ObserveExisting(ctx, p.Store, p.Driver, o.stack)
	if err != nil {
		return plan.StartPoolsFirst(actual, err)
	}
	want := o.stack
	if len(want.Profiles) == 0 && actual.Record != nil && !actual.KeyLost {
		existing := live.Stack{Provider: p, Record: actual.Record, Secret: actual.Secret}
		if want, err = existing.WithRecordedSettings(want, o.SealKey); err != nil {
			return nil, err
		}
	}
	return makePlan(want, o.options.Options, actual)
}

// inventoryPath says where a command that does not apply the stack file writes the inventory: where this user last wrote it, or else
// where the stack file puts it. With neither, it returns "", so that no file appears in whatever folder the user is in.
func (o *operation) inventoryPath(s *stack.Stack, source stack.Options, rec *record.Record) string {
	for _, dir := range o.stackDirs(rec) {
		if last := live.LastInventory(dir); last != "" {
			return last
		}
	}
	if _, err := os.Stat(s.Inventory.Path); err == nil || ownFile(source, s.Name) {
		return s.Inventory.Path
	}
	return ""
}

// peekRecord returns a stack's record, or nil if this host cannot read it soon. The workers of a shared Temporal may still be able to.
func peekRecord(ctx context.Context, s *spec.Stack) *record.Record {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	p, err := openStack(ctx, s.Name, s.Target)
	if err != nil {
		return nil
	}
	defer p.Close()
	rec, _, _ := p.Store.Load(ctx, s.Name)
	return rec
}

// withFileSettings is plan.WithSettings, for a record that has no settings. It takes them from the stack file, and returns nil if there is none.
func withFileSettings(located *spec.Stack, rec *record.Record, source stack.Options, key seal.Key) *spec.Stack {
	s, err := stack.Load(source)
	if err != nil || !ownFile(source, rec.Stack) {
		return nil
	}
	desired, err := desiredState(s, key)
	if err != nil {
		return nil
	}
	want := plan.WithSettings(located, rec, plan.SettingsOf(desired.Stack, desired.Texts, rec), key)
	want.TTL = cmp.Or(want.TTL, s.TTL) // Format 1 does not store the ttl's length.
	return want
}

package ops

import (
	"context"
	"net/netip"

	"github.com/drover-vm/drover/internal/engine"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/starter/internal/progress"
	"github.com/drover-vm/drover/workflows"
)

// Ready is a stack whose machines have all passed their waits.
type Ready struct {
	Stack string `json:"stack"`
	// Inventory is the path of its Ansible inventory. It is empty if Start or Restart found none on this host.
	Inventory string    `json:"inventory"`
	Machines  []Machine `json:"machines"`
}

// Machine is a machine of a stack that is ready.
type Machine struct {
	Hostname string     `json:"hostname"`
	Group    string     `json:"group"`
	Index    int        `json:"index"`
	Address  netip.Addr `json:"address"`
	// Host is empty, unless the stack has several hypervisors.
	Host string `json:"host"`
}

// UpResult is what Up, Replace, Start and Restart return.
type UpResult struct {
	Ready
	Time progress.Timing `json:"time"`
	plan.Plan
}

// Up brings a stack to what its file says, waits until every machine is ready, and writes the inventory.
func Up(ctx context.Context, s *stack.Stack, options Options) (*UpResult, error) {
	return newOperation(workflows.UpName, "up", options).apply(ctx, s)
}

// Replace is Up, and also recreates the machines and groups that options.Replace names.
func Replace(ctx context.Context, s *stack.Stack, options Options) (*UpResult, error) {
	return newOperation(workflows.ReplaceName, "replace", options).apply(ctx, s)
}

// apply runs an operation that applies the stack file.
func (o *operation) apply(ctx context.Context, s *stack.Stack) (*UpResult, error) {
	if err := checkComplete(s); err != nil {
		return nil, err
	}
	return o.makeReady(ctx, s, func() error {
		desired, err := desiredState(s, o.SealKey)
		o.stack, o.texts = desired.Stack, desired.Texts
		o.stack.Target.Without = o.options.without()
		o.preview = func(ctx context.Context) (*plan.Plan, error) {
			desired.Options = o.options.Options
			return planUp(ctx, desired)
		}
		if !o.Shared {
			o.warn(autostartWarnings(o.stack, o.home.Autostart(), engine.HasSystemd())...)
		}
		return err
	})
}

// makeReady runs an operation that renews the stack's ttl and writes its inventory. Once it has connected, it calls prepare,
// which must set the operation's stack and preview.
func (o *operation) makeReady(ctx context.Context, s *stack.Stack, prepare func() error) (_ *UpResult, err error) {
	defer o.stopReporting()
	renewal, err := announceRenewal(s)
	if err != nil {
		return nil, err
	}
	o.renews, o.ttl = true, s.TTL
	defer func() { o.endRenewal(renewal, o.ttl, err) }()
	if err := o.connect(ctx); err != nil {
		return nil, err
	}
	defer o.Close()
	if err := prepare(); err != nil {
		return nil, err
	}
	result, err := o.run(ctx)
	if err != nil {
		return nil, err
	}
	want := o.stack
	if recorded := result.MachineList.Recorded; recorded != nil {
		want = recorded
		want.Inventory.Path, want.Target.JumpKey = o.stack.Inventory.Path, o.stack.Target.JumpKey // the run may have come from another host
	}
	out := &UpResult{Ready: Ready{Stack: s.Name, Inventory: want.Inventory.Path, Machines: Machines(result)}, Time: o.timing, Plan: result.Plan}
	// Write the inventory here too: the worker may be on another host, or another command may have started the run.
	return out, WriteInventory(want, result, o.SealKey, o.home)
}

// Machines lists the machines in a run's result. Only the results of Up, Replace, Start and Restart have any.
func Machines(result *workflows.Result) []Machine {
	machines := []Machine{}
	if result.MachineList != nil {
		for _, h := range result.MachineList.Hosts {
			machines = append(machines, Machine{Hostname: h.Name, Group: h.Group, Index: h.Index, Address: h.Address, Host: h.On})
		}
	}
	return machines
}

// WriteInventory writes the inventory from a run's result, and puts the key files that it refers to in Drover's folder.
func WriteInventory(s *spec.Stack, result *workflows.Result, key seal.Key, home engine.Home) error {
	return result.MachineList.WriteInventory(s, key, home.StackDir(stackID(s.Name, s.Target)))
}

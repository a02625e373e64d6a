package ops

import (
	"cmp"
	"context"

	"github.com/drover-vm/drover/internal/live"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/workflows"
)

// Outcome is what an operation changed. Down, Stop and the snapshot operations return one.
type Outcome struct {
	Stack      string `json:"stack"`
	Hypervisor string `json:"hypervisor"`
	plan.Plan
	// Place tells the user where the changes were made.
	Place string `json:"-"`
}

// Down removes everything that a stack owns, its inventory and its saved outputs.
func Down(ctx context.Context, s *stack.Stack, options Options) (*Outcome, error) {
	o := newOperation(workflows.DownName, "down", options)
	var saved []string
	var rec *record.Record
	outcome, err := o.runLocated(ctx, s, func(ctx context.Context) (*plan.Plan, error) {
		actual, err := observe(ctx, o.stack)
		if err != nil {
			return nil, err
		}
		saved, rec = live.FilesWithOutputs(s, actual), actual.Record
		return plan.Down(options.Options, actual)
	})
	if err != nil {
		return nil, err
	}
	var gone []string
	for _, c := range outcome.Changes {
		if c.Kind == plan.Machine {
			gone = append(gone, c.Name)
		}
	}
	err = live.RemoveFiles(saved)
	for _, dir := range o.stackDirs(rec) {
		err = cmp.Or(err, live.RemoveInventory(s.Inventory.Path, dir, gone))
	}
	return outcome, err
}

// stackDirs returns the folder of this user's keys for the stack, and then those that a command with another first host would use.
// rec may be nil.
func (o *operation) stackDirs(rec *record.Record) []string {
	dirs := []string{o.home.StackDir(stackID(o.stack.Name, o.stack.Target))}
	if rec != nil {
		for _, host := range rec.Hosts {
			dirs = append(dirs, o.home.StackDir(stackID(o.stack.Name, o.stack.Target.On(host.Spec()))))
		}
	}
	return dirs
}

// runLocated runs an operation that needs only the stack's name and hypervisor, as stack.Locate returns them.
func (o *operation) runLocated(ctx context.Context, s *stack.Stack, preview func(context.Context) (*plan.Plan, error)) (*Outcome, error) {
	defer o.stopReporting()
	if err := o.connect(ctx); err != nil {
		return nil, err
	}
	defer o.Close()
	o.stack, o.preview = o.options.locate(s), preview
	result, err := o.run(ctx)
	if err != nil {
		return nil, err
	}
	return &Outcome{Stack: s.Name, Hypervisor: hypervisor(o.stack.Target), Plan: result.Plan, Place: place(o.stack.Target, &result.Plan)}, nil
}

// locate returns a spec that has only the stack's name, its hypervisor and this user.
func (options Options) locate(s *stack.Stack) *spec.Stack {
	located := spec.Locate(s)
	located.Owner, located.Target.Without = Owner(), options.without()
	return located
}

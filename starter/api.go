package starter

import (
	"context"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/starter/internal/ops"
)

// Up does what `drover up` does, for a stack from [stack.Load]. If the run fails, the error is a [Failures].
// When ctx ends, the run is cancelled. When the program exits, the run continues, and the same call joins it later.
func Up(ctx context.Context, s *stack.Stack, options Options) (*Ready, error) {
	internal := options.internal()
	internal.MaxUnavailable = ops.DefaultMaxUnavailable
	result, err := ops.Up(ctx, s, internal)
	if err != nil {
		return nil, err
	}
	return &result.Ready, nil
}

// Down does what `drover down` does, for a stack from [stack.Load] or [stack.Locate]. If the stack has machines, it needs consent.
func Down(ctx context.Context, s *stack.Stack, options Options) error {
	_, err := ops.Down(ctx, s, options.internal())
	return err
}

// Plan returns what [Up] would change, for a stack from [stack.Load]. It changes nothing, and needs no Temporal.
func Plan(ctx context.Context, s *stack.Stack) (*Preview, error) {
	p, err := ops.Plan(ctx, s, ops.Options{})
	if err != nil {
		return nil, err
	}
	return previewOf(p), nil
}

// Status does what `drover status` does, for a stack from [stack.Load] or [stack.Locate]. It asks Temporal only about healing, and never starts the engine.
func Status(ctx context.Context, s *stack.Stack) (*StackStatus, error) {
	status, err := ops.Status(ctx, s)
	if err != nil {
		return nil, err
	}
	return &status, nil
}

type (
	// Ready is a stack whose machines are all ready. It has the stack's name in Stack, the path of its Ansible inventory
	// in Inventory, and its Machines.
	Ready = ops.Ready
	// Machine is a machine that is ready. It has a Hostname, a Group, an Index in that group, and an Address.
	// In a stack on several hypervisors, it also has a Host.
	Machine = ops.Machine

	// Failures is the error of a run that failed. It is a list of [Failure].
	Failures = ops.Failures
	// Failure is one reason why a run failed. It has the Machine, the Step, the Cause and a Remedy.
	// Log has the last lines of one of the guest's logs, and LogName says which log.
	Failure = ops.Failure

	// StackStatus is the current state of a stack. It has the fields of `drover status --json`.
	StackStatus = ops.StackStatus
	// MachineStatus is the current state of one machine.
	MachineStatus = ops.MachineStatus
	// HostStatus is the current state of one of a stack's several hypervisors.
	HostStatus = ops.HostStatus
	// HealStatus is what a stack's healer has seen and done.
	HealStatus = ops.HealStatus
	// FailedMachine is a machine that a healer has found off or failing.
	FailedMachine = ops.FailedMachine
	// Power is a string that says whether a machine is on, such as "running".
	Power = provider.Power
)

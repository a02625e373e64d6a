package ops

import (
	"context"
	"slices"

	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/workflows"
)

// Move takes the machines and groups that options.Machines names to the host options.To.
// s is what stack.Locate returns for source. The result lists only the machines that were named.
func Move(ctx context.Context, s *stack.Stack, source stack.Options, options Options) (*UpResult, error) {
	return newOperation(workflows.MoveName, "move", options).powerOn(ctx, s, source, plan.MoveMachines)
}

// Drain is like Move, but takes every machine off the host options.From. The result lists only the machines that have moved.
func Drain(ctx context.Context, s *stack.Stack, source stack.Options, options Options) (*UpResult, error) {
	result, err := newOperation(workflows.DrainName, "drain", options).powerOn(ctx, s, source, plan.MoveMachines)
	if result != nil {
		result.Machines = slices.DeleteFunc(result.Machines, func(m Machine) bool {
			return !slices.ContainsFunc(result.Changes, func(c plan.Change) bool { return c.Action == plan.Move && c.Name == m.Hostname })
		})
	}
	return result, err
}

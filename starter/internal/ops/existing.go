package ops

import (
	"context"

	"github.com/drover-vm/drover/internal/live"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/stack"
)

// Existing is a stack that exists on its hypervisor.
type Existing struct {
	*live.Stack
	Target spec.Target
}

// WithExisting reads a stack from its hypervisor, and calls work with it. It needs no engine, and only the stack's name from the stack file.
func WithExisting(ctx context.Context, source stack.Options, work func(Existing) error) error {
	located, err := stack.Locate(source)
	if err != nil {
		return err
	}
	target := spec.Locate(located).Target
	p, err := open(target)
	if err != nil {
		return err
	}
	defer p.Close()
	s, err := live.Load(ctx, p, located.Name)
	if err != nil {
		return err
	}
	// With no stack file, use the jump host that the stack was made with.
	if !hasFile(source) && s.Record.Jump != target.Jump {
		target.Jump = s.Record.Jump
		if s.Provider, err = open(target); err != nil {
			return err
		}
		defer s.Provider.Close()
	}
	return work(Existing{Stack: s, Target: target})
}

package ops

import (
	"cmp"
	"context"

	"github.com/drover-vm/drover/internal/compile"
	"github.com/drover-vm/drover/internal/engine"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/stack"
)

// Inventory returns a stack's Ansible inventory, and writes the key files that the inventory refers to.
// If format is empty, the stack file chooses it.
func Inventory(ctx context.Context, source stack.Options, format stack.InventoryFormat) (text []byte, err error) {
	home, err := engine.DefaultHome()
	if err != nil {
		return nil, err
	}
	key, want := seal.NewKey(), spec.Locate(&stack.Stack{})
	if hasFile(source) {
		s, err := stack.Load(source)
		if err != nil {
			return nil, err
		}
		want = compile.Stack(s, key)
	}
	err = WithExisting(ctx, source, func(s Existing) error {
		want.Target, want.Inventory.Format = s.Target, cmp.Or(format, want.Inventory.Format, stack.INI)
		machines, err := s.ListMachines(ctx, key)
		if err == nil {
			text, err = machines.Inventory(want, key, home.StackDir(stackID(s.Record.Stack, s.Target)))
		}
		return err
	})
	return text, err
}

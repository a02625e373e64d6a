package activities

import (
	"context"
	"slices"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
)

// NetworkStep is the input of EnsureNetwork.
type NetworkStep struct {
	Network string `json:"network"`
	Step
}

// EnsureNetwork creates and starts one of the stack's own networks, and reserves an address for each machine.
func (a *Activities) EnsureNetwork(ctx context.Context, in NetworkStep) error {
	return change(ctx, a, in.Run, "network "+in.Network, func(t *attempt) error {
		s, err := t.stack(ctx)
		if err != nil {
			return err
		}
		i := slices.IndexFunc(s.Record.Networks, func(n record.Network) bool { return n.Name == in.Network })
		if i < 0 {
			return notInRecord("network", in.Network)
		}
		return t.provider.Driver.EnsureNetwork(ctx, s.Record, &s.Record.Networks[i])
	})
}

// EnsureSecurityGroup creates the stack's own security group, and sets its rules.
func (a *Activities) EnsureSecurityGroup(ctx context.Context, in Step) error {
	return change(ctx, a, in.Run, "security group", func(t *attempt) error {
		s, err := t.stack(ctx)
		if err != nil {
			return err
		}
		groups, ok := t.provider.Driver.(provider.SecurityGroups)
		if !ok || s.Record.SecurityGroup == nil {
			return notInRecord("its", "security group")
		}
		return groups.EnsureSecurityGroup(ctx, s.Record.SecurityGroup)
	})
}

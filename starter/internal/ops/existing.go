package ops

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/live"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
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
	p, err := openStack(ctx, located.Name, target)
	if err != nil {
		return err
	}
	defer p.Close()
	s, err := live.Load(ctx, p, located.Name)
	if err != nil {
		return err
	}
	if wanted := targetFor(source, target, s.Record); wanted.Jump != target.Jump {
		target = wanted
		if s.Provider, err = reopen(ctx, located.Name, target); err != nil {
			return err
		}
		defer s.Provider.Close()
	}
	return work(Existing{Stack: s, Target: target})
}

// targetFor returns the target through which a command reaches the guests. With no stack file, the record gives the jump host.
func targetFor(source stack.Options, located spec.Target, rec *record.Record) spec.Target {
	if hasFile(source) {
		return located
	}
	return live.WithRecordedJump(located, rec)
}

// reopen is openStack for a stack whose record the caller already has. A provider learns the stack's hosts only by reading it.
func reopen(ctx context.Context, name string, target spec.Target) (*provider.Provider, error) {
	p, err := openStack(ctx, name, target)
	if err != nil || p.Cluster == nil {
		return p, err
	}
	if _, _, err := p.Store.Load(ctx, name); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

// TargetOf returns the hypervisor through which a machine is reached.
func (s Existing) TargetOf(m *record.Machine) spec.Target {
	for _, host := range s.Provider.Hosts() {
		if host.Name == m.Host() {
			return s.Target.On(host)
		}
	}
	return s.Target
}

// MachineOrGateway is Machine, but also finds a gateway by its hostname, for debugging.
func (s Existing) MachineOrGateway(name string) (*record.Machine, error) {
	m, err := s.Machine(name)
	isNamed := func(g record.Machine) bool { return g.Hostname == name || g.Hostname == s.Record.Stack+"-"+name }
	if i := slices.IndexFunc(s.Record.Gateways, isNamed); err != nil && i >= 0 {
		return &s.Record.Gateways[i], nil
	}
	return m, err
}

// AllMachines is the name that selects every machine of a stack. No group can have it.
const AllMachines = "all"

// machinesNamed returns the machines that the names select, in the stack's order. A name is a machine, a group or AllMachines.
func (s Existing) machinesNamed(names []string) ([]*record.Machine, error) {
	selects := func(name string, m record.Machine) bool {
		return name == AllMachines || plan.Names(name, s.Record.Stack, m.Group, m.Hostname)
	}
	for _, name := range names {
		if _, err := s.Machine(name); err != nil && name != AllMachines && !slices.Contains(s.Record.Groups, name) {
			return nil, fault.Permanent("stack %s has no machine or group %q", s.Record.Stack, name).
				Try("its groups are: %s; %s", strings.Join(s.Record.Groups, ", "), fault.Remedy(err))
		}
	}
	var machines []*record.Machine
	for i, m := range s.Record.Machines {
		if slices.ContainsFunc(names, func(name string) bool { return selects(name, m) }) {
			machines = append(machines, &s.Record.Machines[i])
		}
	}
	return machines, nil
}

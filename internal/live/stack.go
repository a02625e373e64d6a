// Package live reads and connects to a stack that exists on a hypervisor. Both the commands and the activities use it.
package live

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"strings"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/guest"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
)

// Stack is a stack's record and secret, with the provider that holds them.
type Stack struct {
	Provider *provider.Provider
	Record   *record.Record
	Secret   record.Secret

	outputs outputCache
}

// Load reads a stack that must exist. Its record lists the machines that exist now: see provider.CurrentRecord.
func Load(ctx context.Context, p *provider.Provider, name string) (*Stack, error) {
	s, err := LoadStored(ctx, p, name)
	if err != nil {
		return nil, err
	}
	if s.Record, err = provider.CurrentRecord(ctx, p.Driver, s.Record); err != nil {
		return nil, err
	}
	return s, nil
}

// LoadStored is like Load, but returns the record exactly as it is stored.
func LoadStored(ctx context.Context, p *provider.Provider, name string) (*Stack, error) {
	rec, secret, err := p.Store.Load(ctx, name)
	if err != nil {
		return nil, err
	}
	if rec == nil {
		return nil, provider.NoStack(name)
	}
	return &Stack{Provider: p, Record: rec, Secret: secret}, nil
}

// Machine finds a machine by its hostname, with or without the stack's name in front.
func (s *Stack) Machine(name string) (*record.Machine, error) {
	for _, hostname := range []string{name, s.Record.Stack + "-" + name} {
		if m := s.Record.Machine(hostname); m != nil {
			return m, nil
		}
	}
	const most = 12
	isGroup := slices.ContainsFunc(s.Record.Machines, func(m record.Machine) bool { return m.Group == name })
	var names []string
	for _, m := range s.Record.Machines {
		if m.Group == name || !isGroup {
			names = append(names, m.Hostname)
		}
	}
	if len(names) > most {
		names = append(names[:most], "...")
	}
	if isGroup {
		return nil, fault.Permanent("%s is a group, and this command needs one machine", name).Try("choose from: %s", strings.Join(names, ", "))
	}
	return nil, fault.Permanent("stack %s has no machine %q", s.Record.Stack, name).Try("its machines are: %s", strings.Join(names, ", "))
}

// Address returns the address at which to reach a machine.
// It is the first of these that is set: the floating IP, the address that Drover assigned, and the address that was discovered after boot.
func Address(m *record.Machine, state provider.State) netip.Addr {
	if state.Public.IsValid() {
		return state.Public
	}
	if assigned := m.NICs[0].Address; assigned.IsValid() {
		return assigned
	}
	return state.Progress.Address
}

// WithAddresses returns a copy of the record that also has the addresses that were discovered after boot.
func (s *Stack) WithAddresses(ctx context.Context) (*record.Record, error) {
	rec := *s.Record
	rec.Machines = slices.Clone(rec.Machines)
	for i := range rec.Machines {
		m := &rec.Machines[i]
		if m.NICs[0].Address.IsValid() {
			continue
		}
		state, err := s.Provider.Driver.Inspect(ctx, m)
		if err != nil && !errors.Is(err, provider.ErrOutOfReach) {
			return nil, err
		}
		m.NICs = slices.Clone(m.NICs)
		if m.NICs[0].Address = state.Progress.Address; !state.Progress.Address.IsValid() && state.Power == provider.Running {
			if m.NICs[0].Address, err = s.Provider.Driver.FindAddress(ctx, m); err != nil {
				return nil, err
			}
		}
	}
	return &rec, nil
}

// WithPublicAddresses is like WithAddresses, but uses a machine's floating IP if it has one.
// Users connect to that address; other machines of the stack do not.
func (s *Stack) WithPublicAddresses(ctx context.Context) (*record.Record, error) {
	rec, err := s.WithAddresses(ctx)
	if err != nil {
		return nil, err
	}
	for i := range rec.Machines {
		if m := &rec.Machines[i]; m.Server.HasFloatingIP() {
			state, err := s.Provider.Driver.Inspect(ctx, m)
			if err != nil {
				return nil, err
			}
			m.NICs = slices.Clone(m.NICs)
			m.NICs[0].Address = Address(m, state)
		}
	}
	return rec, nil
}

// Connect logs in to a machine at that address. The connection ends with ctx.
func (s *Stack) Connect(ctx context.Context, m *record.Machine, address netip.Addr, progress record.Progress) (*guest.Client, error) {
	if m.Adopted != nil {
		return nil, fault.Permanent("%s was imported, so Drover has no login there", m.Hostname).
			Try("remove its command probes and pushed services, or recreate it with `drover replace %s`", m.Hostname)
	}
	if m.User == "" {
		return nil, fault.Permanent("%s has `guest: none`, so Drover has no login there", m.Hostname)
	}
	if s.Secret.Lost() {
		return nil, s.Provider.Store.KeyLost(s.Record)
	}
	login := guest.Login{Address: address, User: m.User, Key: s.Secret.LoginKey().Signer(), HostKey: s.Secret.HostKey(m).Signer().PublicKey()}
	if m.BootHostKey && !progress.HostKeyReplaced {
		login.BootHostKey = s.Secret.SeedHostKey(m).Signer().PublicKey()
	}
	return guest.Connect(ctx, s.Provider.Dialer.Dial, login)
}

// Login logs in to a machine that should be running.
func (s *Stack) Login(ctx context.Context, m *record.Machine) (*guest.Client, error) {
	state, err := s.Provider.Driver.Inspect(ctx, m)
	if err != nil {
		return nil, err
	}
	address, err := s.addressOf(ctx, m, state)
	if err != nil {
		return nil, err
	}
	return s.Connect(ctx, m, address, state.Progress)
}

// FindAddress returns the address of a machine that should be running.
func (s *Stack) FindAddress(ctx context.Context, m *record.Machine) (netip.Addr, error) {
	state, err := s.Provider.Driver.Inspect(ctx, m)
	if err != nil {
		return netip.Addr{}, err
	}
	return s.addressOf(ctx, m, state)
}

func (s *Stack) addressOf(ctx context.Context, m *record.Machine, state provider.State) (_ netip.Addr, err error) {
	if state.Power != provider.Running {
		return netip.Addr{}, fault.Permanent("%s is %s", m.Hostname, state.Power).Try("%s", StartRemedy(m, state))
	}
	address := Address(m, state)
	if !address.IsValid() {
		if address, err = s.Provider.Driver.FindAddress(ctx, m); err != nil {
			return netip.Addr{}, err
		}
	}
	if !address.IsValid() {
		err := fault.Permanent("%s has no known address", m.Hostname)
		if m.Adopted != nil { // it has no console log
			return netip.Addr{}, err.Try("look at its screen with `virt-viewer`, or wait until it has booted")
		}
		return netip.Addr{}, err.Try("`drover logs %s` shows its console", m.Hostname)
	}
	return address, nil
}

// StartRemedy says how to get a machine running. It prefers `start`, which needs no stack file and changes no other machine.
func StartRemedy(m *record.Machine, state provider.State) string {
	command := "up"
	if state.Power != provider.Absent && state.Progress.Finished {
		command = "start " + m.Hostname
	}
	return "`drover " + command + "` " + UpVerb(state.Power) + " it"
}

// UpVerb says what `up` does to a machine that is not running.
func UpVerb(power provider.Power) string {
	switch power {
	case provider.Absent:
		return "creates"
	case provider.Paused:
		return "resumes"
	}
	return "starts"
}

package ops

import (
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/provider/registry"
	"github.com/drover-vm/drover/internal/session"
	"github.com/drover-vm/drover/internal/spec"
)

func open(target spec.Target) (*provider.Provider, error) {
	return registry.Open(target, session.Current())
}

func locationOf(target spec.Target) provider.Location {
	return registry.For(target).Locate(target, session.Current())
}

// envFor returns the part of this process's environment that a run on the target needs.
func envFor(target spec.Target) session.Env { return locationOf(target).Env }

// stackID identifies a stack by its name and its hypervisor.
func stackID(name string, target spec.Target) string { return name + "@" + locationOf(target).Label }

// hypervisor describes a target for the user.
func hypervisor(target spec.Target) string { return locationOf(target).Title }

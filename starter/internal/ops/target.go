package ops

import (
	"context"

	"github.com/dustin/go-humanize/english"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/provider/cluster"
	"github.com/drover-vm/drover/internal/provider/registry"
	"github.com/drover-vm/drover/internal/session"
	"github.com/drover-vm/drover/internal/spec"
)

// open returns the provider of one hypervisor or cloud, for work that is not about one stack.
func open(target spec.Target) (*provider.Provider, error) {
	return registry.Open(target, session.Current())
}

// openStack returns the provider of a stack, which covers all its hosts.
func openStack(ctx context.Context, name string, target spec.Target) (*provider.Provider, error) {
	return cluster.Open(ctx, registry.Open, target, session.Current(), name)
}

func locationOf(target spec.Target) provider.Location {
	return registry.For(target).Locate(target, session.Current())
}

// envFor returns the part of this process's environment that a run on the target needs.
func envFor(target spec.Target) session.Env { return locationOf(target).Env }

// stackID identifies a stack by its name and its hypervisor. Of several hosts, that is the first one.
func stackID(name string, target spec.Target) string { return name + "@" + locationOf(target).Label }

// hypervisor describes a target for the user.
func hypervisor(target spec.Target) string {
	if len(target.Hosts) == 0 {
		return locationOf(target).Title
	}
	return english.WordSeries(hostNames(target.Hosts), "and")
}

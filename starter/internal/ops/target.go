package ops

import (
	"strings"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/providers"
	"github.com/drover-vm/drover/internal/session"
	"github.com/drover-vm/drover/internal/spec"
)

func open(target spec.Target) (provider.Provider, error) {
	return providers.Open(target, session.Current())
}

// envFor returns the part of this process's environment that a run on the target needs.
func envFor(target spec.Target) session.Env {
	if _, onCloud := target.Cloud(); onCloud {
		return session.Current()
	}
	return session.Current().WithoutCloud()
}

// stackID identifies a stack by its name and its hypervisor.
func stackID(name string, target spec.Target) string {
	return name + "@" + providers.Label(target, session.Current())
}

// hypervisor describes a target for the user: libvirt's URI without its parameters, or the cloud and its project.
func hypervisor(target spec.Target) string {
	if _, onCloud := target.Cloud(); onCloud {
		return providers.Label(target, session.Current())
	}
	uri, _, _ := strings.Cut(target.URI, "?")
	return uri
}

// Package providers chooses the provider that a target names.
package providers

import (
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/provider/libvirt"
	"github.com/drover-vm/drover/internal/provider/openstack"
	"github.com/drover-vm/drover/internal/session"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/internal/transport"
)

// Open is the provider.Opener of real stacks.
func Open(target spec.Target, env session.Env) (provider.Provider, error) {
	if _, onCloud := target.Cloud(); onCloud {
		return openstack.Open(target, env)
	}
	return libvirt.Open(target, env)
}

// Label is a short name for a hypervisor, or for a cloud's project.
func Label(target spec.Target, env session.Env) string {
	if cloud, onCloud := target.Cloud(); onCloud {
		return openstack.Label(cloud, env)
	}
	return transport.Label(target.URI)
}

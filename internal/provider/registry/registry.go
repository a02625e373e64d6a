// Package registry lists the platforms that Drover supports.
package registry

import (
	"slices"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/provider/libvirt"
	"github.com/drover-vm/drover/internal/provider/openstack"
	"github.com/drover-vm/drover/internal/session"
	"github.com/drover-vm/drover/internal/spec"
)

// platforms are tried in order. libvirt is last, because it takes every URI that is left.
var platforms = []provider.Platform{
	openstack.Platform{},
	libvirt.Platform{},
}

// For returns the platform that a target's URI is for.
func For(target spec.Target) provider.Platform {
	return platforms[slices.IndexFunc(platforms, func(p provider.Platform) bool { return p.Handles(target.URI) })]
}

// Open is the provider.Opener for real stacks.
func Open(target spec.Target, env session.Env) (*provider.Provider, error) {
	return For(target).Open(target, env)
}

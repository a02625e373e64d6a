package spec

import (
	"slices"

	"github.com/drover-vm/drover/stack"
)

// Host is one of the hypervisors of a stack that has several. It is not in format 1.
type Host struct {
	Name string `json:"name"`
	URI  string `json:"uri"`
	Pool string `json:"pool"`
	// Address is the IP address or DNS name at which the other hosts reach this one. It is empty if the stack file gives none.
	Address string `json:"address,omitempty"`
}

func hostsOf(libvirt stack.Libvirt) (hosts []Host) {
	for _, name := range libvirt.HostNames {
		host := libvirt.Hosts[name]
		hosts = append(hosts, Host{Name: name, URI: host.URI, Pool: host.Pool, Address: host.Address})
	}
	return hosts
}

// Placement says how the hosts of a group's machines are chosen.
type Placement string

// The placements.
const (
	Spread Placement = ""
	Pack   Placement = "pack"
	// Pinned is for a machine whose host the stack file names.
	Pinned Placement = "pinned"
)

// Gateway is the settings of the guests that join a stack's own networks across its hosts.
type Gateway struct {
	Image Image `json:"image"`
	// Port is the UDP port of the tunnels. If it is 0, Drover chooses one.
	Port int `json:"port,omitempty"`
}

// MaySpanHosts reports whether the stack needs gateways as soon as it has two hosts.
func (s *Stack) MaySpanHosts() bool {
	return s.Gateway != nil && slices.ContainsFunc(s.Networks, func(n Network) bool { return !n.Borrowed() })
}

// On returns the target that is only one of the hosts.
func (t Target) On(host Host) Target {
	return Target{URI: host.URI, Pool: host.Pool, Jump: t.Jump, JumpKey: t.JumpKey}
}

// Host returns the host with that name, or nil.
func (t Target) Host(name string) *Host {
	if i := slices.IndexFunc(t.Hosts, func(h Host) bool { return h.Name == name }); i >= 0 {
		return &t.Hosts[i]
	}
	return nil
}

// Package provider defines the interfaces between Drover's steps and a hypervisor or cloud.
//
// A provider has three parts: a Store for records and locks, a Driver for machines, networks and images, and a Dialer
// that reaches guests. Code that needs only one part, or one of the small interfaces in it, asks for only that.
//
// Every method that changes something is safe to repeat: it finds what an earlier call left, and finishes the job.
// No method touches an object that the record does not name. Package providertest checks both for each provider.
package provider

import (
	"context"
	"io"
	"net"
	"net/netip"

	"github.com/drover-vm/drover/internal/session"
	"github.com/drover-vm/drover/internal/spec"
)

// Provider is an open connection to one hypervisor, or to one project of a cloud. Its parts are safe for concurrent use.
type Provider struct {
	Store        Store
	Driver       Driver
	Dialer       Dialer
	Capabilities Capabilities
	// Cluster is nil unless the provider is for a stack on several hypervisors.
	Cluster Cluster
	io.Closer
}

// Opener returns the provider for a target. It contacts nothing until the provider is used.
type Opener func(spec.Target, session.Env) (*Provider, error)

// Dialer opens TCP connections to guests, through a jump host if the stack has one.
type Dialer interface {
	Dial(ctx context.Context, address netip.AddrPort) (net.Conn, error)
}

// Capabilities say how a provider works, where providers differ. Shared code checks these, and never the provider's name.
type Capabilities struct {
	// Pools says that volumes live in storage pools, where a name identifies exactly one volume.
	Pools bool
	// Overlays says that a root disk is a separate volume on top of its base image. Such a disk can outlive its machine
	// or be deleted alone, and it breaks if the base image is lost.
	Overlays bool
	// SeparateNetworks says that the subnets of different stacks may overlap.
	SeparateNetworks bool
	// AssignsMACs says that the provider chooses the MAC addresses of a new machine.
	AssignsMACs bool
	// AssignsIDs says that the provider chooses the IDs of new objects, so a run must record them afterwards. See IDRecorder.
	AssignsIDs bool

	// ConfiguresGuestNetwork says that the provider describes the interfaces to the guest, so the seed needs no network-config.
	ConfiguresGuestNetwork bool
	// ResolvesHostnames says that the DNS server of a stack's own network knows the machines' names.
	ResolvesHostnames bool
	// MetadataService says that any process in a guest can fetch the guest's seed over the network.
	MetadataService bool
	// MultipartUserData says that cloud-init's user-data must always be a MIME multipart message.
	MultipartUserData bool
}

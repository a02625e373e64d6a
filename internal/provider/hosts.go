package provider

import (
	"context"
	"errors"
	"slices"

	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
)

// This file has what a stack on several hypervisors needs. Package cluster makes one provider out of theirs.

// Stamps is a Store that can hold one of the copies of a record.
type Stamps interface {
	// Stamp returns the zero Stamp if the stack has no record.
	Stamp(ctx context.Context, stack string) (record.Stamp, error)
}

// Host is what a survey has found out about one of a stack's hypervisors.
type Host struct {
	spec.Host
	// Unreachable is set if the host did not answer. Survey is then nil.
	Unreachable error
	// Excused is true if the user has named the host with --without.
	Excused bool
	// HasRecord says that the host has a copy of the stack's record.
	HasRecord bool
	// Survey is the host's own, in which the pools have their own names.
	Survey *Survey
}

// Room is what a hypervisor can give to new machines, in bytes.
type Room struct{ Memory, FreeMemory, FreeSpace int64 }

// ErrOutOfReach is the cause of an error for a call that was not made, because its host has stopped answering.
var ErrOutOfReach = errors.New("out of reach")

// Cluster is the part of a Provider that is made of the providers of several hypervisors.
type Cluster interface {
	// Hosts lists the hosts of the stack file, and then those that only the record has, once that has been read.
	Hosts() []spec.Host
	// On returns the provider of one host, or an error with ErrOutOfReach. Do not close it.
	On(host string) (*Provider, error)
	// CheckMajority fails if too few hosts have answered for the record that was last read to be surely the current one.
	CheckMajority() error
}

// Hosts is Cluster.Hosts. It returns nil for a stack that has one hypervisor.
func (p *Provider) Hosts() []spec.Host {
	if p.Cluster == nil {
		return nil
	}
	return p.Cluster.Hosts()
}

// On is Cluster.On. For the host "", it returns p.
func (p *Provider) On(host string) (*Provider, error) {
	if host == "" {
		return p, nil
	}
	return p.Cluster.On(host)
}

// Host returns the host with that name, or nil.
func (s *Survey) Host(name string) *Host {
	if i := slices.IndexFunc(s.Hosts, func(h Host) bool { return h.Name == name }); i >= 0 {
		return &s.Hosts[i]
	}
	return nil
}

// OutOfReach reports whether the survey knows nothing of a host. It is false for the host "".
func (s *Survey) OutOfReach(name string) bool {
	host := s.Host(name)
	return host != nil && host.Unreachable != nil
}

// ForHost returns a draft for the planner of one host. Its errors and warnings become d's, and name the host.
func (d *Draft) ForHost(name string) *Draft {
	return &Draft{Others: d.Others, KeyLost: d.KeyLost, ConnectsTo: d.ConnectsTo, whole: d, host: name}
}

package record

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/drover-vm/drover/internal/spec"
)

// This file has the parts of a record that only a stack on several hypervisors uses.
//
// In such a record, the name of each pool starts with the name of its host, as in "kvm1/default". So a volume, a base and a machine
// each say where they are. The provider of one hypervisor never sees such a name: see Record.On.

// Host is one of a stack's hypervisors.
type Host struct {
	Name    string `json:"name" since:"2"`
	URI     string `json:"uri" since:"2"`
	Pool    string `json:"pool" since:"2"`
	Address string `json:"address,omitempty" since:"2"`
	// Left is true if the host is no longer part of the stack, but may still have some of its objects. It then has no vote for the lock.
	Left bool `json:"left,omitempty" since:"2"`
}

// Spec returns the host as a stack file would give it.
func (h Host) Spec() spec.Host {
	return spec.Host{Name: h.Name, URI: h.URI, Pool: h.Pool, Address: h.Address}
}

// Destination is where a machine is moving to. It is recorded before anything is created there. Its fields replace the machine's own.
type Destination struct {
	Pool  string `json:"pool" since:"2"`
	Image string `json:"image,omitempty" since:"2"`
	CDROM string `json:"cdrom,omitempty" since:"2"`
}

// Model is the hardware that all of a stack's hosts could run when a machine was created. A part that they did not share is empty.
type Model struct {
	// CPU is the name of a CPU model, and Flags are the features that are added to it.
	CPU         string   `json:"cpu,omitempty" since:"2"`
	Flags       []string `json:"flags,omitempty" since:"2"`
	MachineType string   `json:"machineType,omitempty" since:"2"`
}

// Leftover is a machine that a host may still have, although the stack no longer has it there.
type Leftover struct {
	Machine Machine `json:"machine" since:"2"`
	// Unconfirmed is true if it may hold data whose loss the user has not agreed to.
	Unconfirmed bool `json:"unconfirmed,omitempty" since:"2"`
}

// PoolOn returns the name of a host's pool in a record. With no host, that is the pool's own name.
func PoolOn(host, pool string) string { return strings.TrimPrefix(host+"/"+pool, "/") }

// SplitPool undoes PoolOn. libvirt allows no slash in the name of a pool.
func SplitPool(name string) (host, pool string) {
	if host, pool, found := strings.Cut(name, "/"); found {
		return host, pool
	}
	return "", name
}

// HostOf returns the host of a pool, or "" in a stack that has one hypervisor.
func HostOf(pool string) string {
	host, _ := SplitPool(pool)
	return host
}

// Host returns the name of the volume's host, or "" in a stack that has one hypervisor.
func (v Volume) Host() string { return HostOf(v.Pool) }

// Host returns the name of the machine's host, or "" in a stack that has one hypervisor.
func (m *Machine) Host() string { return HostOf(m.Pool) }

// Host returns the host with that name, or nil.
func (r *Record) Host(name string) *Host {
	return find(r.Hosts, func(h Host) bool { return h.Name == name })
}

// WithGateways lists the machines, and then the gateways.
func (r *Record) WithGateways() []Machine {
	if len(r.Gateways) == 0 {
		return r.Machines
	}
	return slices.Concat(r.Machines, r.Gateways)
}

// Arrived returns a machine that has a Destination, as it is once it has moved.
func (m *Machine) Arrived() *Machine {
	moved := *m
	moved.Pool, moved.Image, moved.CDROM, moved.Destination = m.Destination.Pool, m.Destination.Image, m.Destination.CDROM, nil
	return &moved
}

// AsLeftover returns the machine as it is on its present host, for Record.Leftovers.
func (m *Machine) AsLeftover() Leftover {
	left := *m
	left.Destination, left.Replaces = nil, nil
	return Leftover{Machine: left}
}

// Stamp tells the copies of a record apart.
type Stamp struct {
	ID       string
	Revision int64
	Here     string
}

// Stamp returns the record's stamp.
func (r *Record) Stamp() Stamp { return Stamp{ID: r.ID, Revision: r.Revision, Here: r.Here} }

// DecodeStamp reads only the start of an encoded record, which is much faster than DecodeRecord. If the text is damaged, the ID may be empty.
func DecodeStamp(text string) (stamp Stamp) {
	fields := map[string]any{"version": new(int), "stack": new(string), "id": &stamp.ID, "revision": &stamp.Revision, "here": &stamp.Here}
	decoder := json.NewDecoder(strings.NewReader(text))
	for _, err := decoder.Token(); err == nil; {
		token, _ := decoder.Token()
		key, _ := token.(string)
		if fields[key] == nil {
			break
		}
		err = decoder.Decode(fields[key])
	}
	return stamp
}

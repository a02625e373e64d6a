package provider

import (
	"maps"
	"net/netip"
	"slices"

	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
)

// Query says what a survey must cover.
type Query struct {
	// Record is the stack whose machines are inspected. It may be nil.
	Record *record.Record
	// Stack is what the user wants, so that the survey can cover what it borrows. It may be nil, or have only a name and a target.
	Stack *spec.Stack
	// Pool is where new volumes would go. The survey lists it, and the record's pools.
	Pool string
	// Borrowed volumes are described in Survey.Images, as the record's bases are.
	Borrowed []record.Volume
	// SeveralHosts asks for what a plan on several hosts needs: the host's CPU models, and what could stop each machine's move.
	// Package cluster sets it only if Stack is set, so a survey for `status` does not pay for those calls.
	SeveralHosts bool
	// Locate asks for Survey.Address. Address is the name or address that the stack file gives the host, if any.
	Locate  bool
	Address string
	// Overlays asks for Survey.Overlays, which takes one call for each volume of the pools.
	Overlays bool
}

// QueryFor returns the query that a plan for s needs. rec may be nil.
func QueryFor(s *spec.Stack, rec *record.Record) Query {
	query := Query{Record: rec, Stack: s, Pool: s.Target.Pool}
	for _, profile := range s.Profiles {
		for _, image := range []spec.Image{profile.Image, profile.CDROM} {
			if image.Existing != "" {
				query.Borrowed = append(query.Borrowed, record.Volume{Pool: s.Target.Pool, Name: image.Existing})
			}
		}
	}
	return query
}

// Survey is what a hypervisor holds now, as far as a plan needs to know.
type Survey struct {
	Capabilities Capabilities
	Details      Details
	// CPUs counts the CPUs of the one hypervisor that creates the machines. It is 0 on a cloud.
	CPUs int
	// Identity differs between hypervisors, and Room is what this one has to give. They are not set on a cloud.
	Identity string
	Room     Room
	// Address is where other hosts reach this one. If the query has asked for it and there is none, NoAddress says why.
	Address   netip.Addr
	NoAddress error
	// Hosts is set for a stack on several hypervisors. The other fields then combine their surveys.
	Hosts []Host
	// NoMajority is set if too few of the Hosts answer for the stack to be changed.
	NoMajority error
	// UnknownHost is set if --without names a host that is not among the Hosts.
	UnknownHost error
	// Project is set on a cloud.
	Project Project
	// Domains maps the name of every machine, whoever owns it, to its UUID.
	Domains map[string]string
	// Networks has every network, by name.
	Networks map[string]Network
	// Volumes has the names of all volumes and uploaded images, by pool. A provider without pools lists them under "".
	Volumes map[string]map[string]bool
	// Machines has each machine of the record, by UUID.
	Machines map[string]Observed
	// Images describes the borrowed volumes, and those of the record's bases.
	Images map[record.Volume]Image
	// CopiedImages names the record's bases for which someone else has an image with the same name.
	CopiedImages []string
	// Overlays maps a volume of the record to someone else's volume that is built on it.
	Overlays map[record.Volume]string
	// HasSecurityGroup says that the record's security group exists.
	HasSecurityGroup bool
	// Orphaned is set if the stack has no record, but still has machines. Its remedy says how to remove them.
	Orphaned error
}

// PoolKey returns the key in Volumes for a pool that a record names.
func (s *Survey) PoolKey(pool string) string {
	if !s.Capabilities.Pools {
		return ""
	}
	return pool
}

// Has reports whether a volume with that name exists.
func (s *Survey) Has(v record.Volume) bool { return s.Volumes[s.PoolKey(v.Pool)][v.Name] }

// Exists reports whether any object that m lists is on the hypervisor.
func (s *Survey) Exists(m *record.Machine) bool {
	seen := s.Machines[m.UUID]
	hasDisk := func(name string) bool { return seen.Disks[name] > 0 }
	return seen.Power != Absent || seen.Disk > 0 || seen.HasResources || m.OwnsFloatingIP() && seen.OwnFloatingIP.IsValid() ||
		slices.ContainsFunc(slices.Collect(maps.Keys(m.Disks)), hasDisk) ||
		s.Capabilities.Pools && slices.ContainsFunc(m.Volumes()[1:], s.Has) // the root disk's name may be someone else's
}

// RecordIDs adds the IDs that the survey found to a record. It reports whether the record has changed.
func (s *Survey) RecordIDs(rec *record.Record) bool {
	recorder, ok := s.Details.(IDRecorder)
	if !ok {
		return false
	}
	before := record.Encode(rec)
	recorder.RecordIDs(rec, s)
	return record.Encode(rec) != before
}

// Project identifies a cloud's project. Cloud is an entry of clouds.yaml, or else the host of the login service.
type Project struct {
	Cloud  string `json:"cloud"`
	Region string `json:"region,omitempty"`
	Name   string `json:"name"`
	ID     string `json:"id"`
}

func (p Project) String() string {
	text := "project " + p.Name + " of cloud " + p.Cloud
	if p.Region != "" {
		text += " (region " + p.Region + ")"
	}
	return text
}

// Network is a virtual network, whoever owns it.
type Network struct {
	UUID    string
	Active  bool
	Subnets []netip.Prefix
	// Mode is "nat", "isolated" or another way of forwarding. It is empty if the provider has no such setting.
	Mode string
	// Transient says that the network is running, but its definition was removed, so it will not survive a reboot.
	Transient bool
	// MAC is that of the host's interface on the network.
	MAC string
	// Taken has the host's own addresses and the reserved ones.
	Taken []netip.Addr
}

// Image describes a volume that holds an image.
type Image struct {
	Format string
	// Size is the size that a guest sees, and Bytes is the space that the image takes.
	Size, Bytes int64
	// Version changes when the volume is written to, or replaced by another with the same name.
	Version string
	// GlanceID is set on OpenStack.
	GlanceID string
}

// Package hostplan is libvirt's part of planning. It is pure: it reads a survey, and contacts nothing.
package hostplan

import (
	"math"
	"net/netip"
	"strings"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
)

// Capabilities describe how the libvirt provider works.
var Capabilities = provider.Capabilities{Pools: true, Overlays: true, ResolvesHostnames: true}

// Security is the module that confines QEMU, by libvirt's name for it. It is empty if there is none.
type Security string

// The security modules.
const (
	SELinux  Security = "selinux"
	AppArmor Security = "apparmor"
)

// Host holds the part of a survey that is specific to libvirt. It implements provider.Details.
type Host struct {
	Virsh   Virsh
	Version string
	UUID    string
	// Accelerated says that guests run on KVM and are not emulated.
	Accelerated bool
	Security    Security
	CPUs        int
	Memory      int64
	FreeMemory  int64
	// Subnets maps each subnet that the host is on to the name of the host's interface.
	Subnets map[netip.Prefix]string
	// Features is nil unless the stack needs it: see NeedsFeatures.
	Features *Features
	// Guests is nil unless the query has SeveralHosts.
	Guests *Guests
	Access Access
	// Sharing is known only if the stack has mounts.
	Sharing Sharing
	// Interfaces has the bridges that the stack borrows, and DockerBridge if that could matter.
	Interfaces map[string]Presence
	Nftables   Nftables
	// Pool is where new volumes would go.
	Pool string
	// Pools holds the pools that the query asked for, by name. A pool that does not exist is left out.
	Pools map[string]provider.Pool
	// PoolFolders has every pool, by folder. It is set only if a pool that the query asked for does not exist.
	PoolFolders map[string]FolderOwner
	// Domains has each machine of the record, by UUID.
	Domains map[string]Domain
}

// Domain holds what libvirt reports about a machine, in addition to provider.Observed.
type Domain struct {
	// Drift describes the changes that were made by hand, and that a restart repairs.
	Drift []string
	// Layers maps a disk volume of the machine to a file that has newer data on top of it, as after an external snapshot.
	Layers map[string]Layer
	// Screen is the address on which the running machine's VNC server listens. It is the zero address if the server
	// has no TCP port, and nil if the address is not known.
	Screen *netip.Addr
	// Shares has the folders that Drover has shared with the machine, by tag.
	Shares map[string]SharedFolder
	// Sockets is known only for a machine that is running or paused.
	Sockets Sockets
	// Needs is nil unless the query has SeveralHosts.
	Needs *Needs
}

// Layer is a file on top of a volume.
type Layer struct {
	File string
	// Target is the disk's name in the domain, such as "vda". It is empty if the domain does not have the disk.
	Target string
}

// NewSurvey returns a survey of the host that lists nothing yet.
func NewSurvey(h *Host) *provider.Survey {
	h.Pools, h.Domains = map[string]provider.Pool{}, map[string]Domain{}
	return &provider.Survey{
		Capabilities: Capabilities, Details: h,
		Domains: map[string]string{}, Networks: map[string]provider.Network{}, Volumes: map[string]map[string]bool{},
		Machines: map[string]provider.Observed{}, Images: map[record.Volume]provider.Image{},
	}
}

// AddPool adds a pool to the host, and the pool's volumes to the host's survey.
func (h *Host) AddPool(survey *provider.Survey, name string, pool provider.Pool) {
	h.Pools[name], survey.Volumes[name] = pool, pool.Volumes
}

// Room returns what the host can give to new machines in a pool. Only a running pool reports its free space.
func (h *Host) Room(pool string) provider.Room {
	room := provider.Room{Memory: h.Memory, FreeMemory: h.FreeMemory, FreeSpace: math.MaxInt64}
	if seen := h.Pools[pool]; seen.Active {
		room.FreeSpace = seen.Free
	}
	return room
}

// EmptySurvey describes a host that has unlimited memory and disk space, and only the networks and images that the stack borrows.
func EmptySurvey(s *spec.Stack) *provider.Survey {
	h := &Host{Memory: math.MaxInt64}
	survey := NewSurvey(h)
	survey.Room = provider.Room{Memory: math.MaxInt64, FreeMemory: math.MaxInt64, FreeSpace: math.MaxInt64}
	h.AddPool(survey, s.Target.Pool, provider.Pool{Active: true, Files: true, Free: math.MaxInt64})
	for _, network := range s.Networks {
		if network.Existing != "" {
			survey.Networks[network.Existing] = provider.Network{Active: true}
		}
	}
	for _, volume := range provider.QueryFor(s, nil).Borrowed {
		survey.Images[volume] = provider.Image{Format: "qcow2"}
	}
	return survey
}

// Orphaned returns the value for Survey.Orphaned, given the names of the remaining domains of a stack that has no record.
func Orphaned(virsh Virsh, domains []string) error {
	if len(domains) == 0 {
		return nil
	}
	var commands [][]string
	for _, name := range domains {
		commands = append(commands, []string{"destroy", name}, []string{"undefine", "--nvram", "--managed-save", "--snapshots-metadata", name})
	}
	return fault.Permanent("the stack's record was deleted, so Drover cannot tell what it owns, but these domains of the stack still exist: %s", strings.Join(domains, ", ")).
		Try("remove them with %s, and then remove the volumes and networks whose names start with the stack's name", virsh.Script(commands...))
}

// planner implements provider.Planner.
type planner struct {
	*provider.Draft
	host *Host
}

// Planner implements provider.Details.
func (h *Host) Planner(d *provider.Draft) provider.Planner { return planner{d, h} }

func (p planner) Begin() {
	p.planPool()
	p.HostSubnets = p.interfaceSubnets()
}

func (p planner) Finish() {
	p.warnAboutLeases()
	p.warnAboutDocker()
	for i, want := range p.Stack.Machines {
		m := &p.Next.Machines[i]
		if seen, recorded := p.Survey.Machines[m.UUID]; !recorded || seen.Power == provider.Absent {
			p.checkFeatures(m.Group, p.Stack.ProfileOf(want))
			p.Refuse(p.host.folderProblem(m.Pool, m))
		}
		p.checkShares(m, p.Stack.ProfileOf(want).Hardware.Shares)
	}
	if p.checkBorrowedImages(); !p.Refused() {
		p.checkCapacity()
	}
	p.recordFolders()
}

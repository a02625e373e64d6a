package spec

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/drover-vm/drover/stack"
)

// Server is what only a machine on OpenStack has. What it borrows is named as the stack file names it.
type Server struct {
	// With no Flavor, the smallest one serves that has the profile's CPUs and memory, and a disk of LeastDisk.
	Flavor    string `json:"flavor,omitempty"`
	LeastDisk int64  `json:"leastDisk,omitempty"`
	Keypair   string `json:"keypair,omitempty"`
	Port      string `json:"port,omitempty"`
	// Group is a borrowed server group, and Policy that of one of the stack's own.
	Group  string `json:"group,omitempty"`
	Policy string `json:"policy,omitempty"`
	// SecurityGroups is nil for the stack's own group.
	SecurityGroups []string `json:"securityGroups"`
	// FloatingNetwork gives the machine a floating IP of its own, and FloatingAddress is a borrowed one.
	FloatingNetwork string     `json:"floatingNetwork,omitempty"`
	FloatingAddress netip.Addr `json:"floatingAddress,omitzero"`
	// BootVolume is borrowed. A machine has one of its own if the profile's Size has a Disk.
	BootVolume  string `json:"bootVolume,omitempty"`
	VolumeType  string `json:"volumeType,omitempty"`
	Zone        string `json:"zone,omitempty"`
	ConfigDrive bool   `json:"configDrive,omitempty"`
}

func uri(s *stack.Stack) string {
	if s.OpenStack != nil {
		return s.OpenStack.URI()
	}
	return s.Libvirt.URI
}

// addServer completes the profile of a machine on OpenStack.
func (p *Profile) addServer(s stack.Server) {
	floating, _ := netip.ParseAddr(s.FloatingIP) // anything else names a network
	p.Server = &Server{
		Flavor: s.Flavor, LeastDisk: p.Size.Disk, Keypair: s.Keypair, Port: s.Port, Policy: policy(s.ServerGroup), SecurityGroups: s.SecurityGroups,
		FloatingAddress: floating, BootVolume: s.BootVolume.Existing,
		VolumeType: s.VolumeType, Zone: s.AvailabilityZone, ConfigDrive: s.ConfigDrive,
	}
	if p.Server.Policy == "" {
		p.Server.Group = s.ServerGroup
	}
	if !p.Server.FloatingAddress.IsValid() {
		p.Server.FloatingNetwork = s.FloatingIP
	}
	p.Size.Disk = wholeGiB(int64(s.BootVolume.Size))
	for i, disk := range p.Hardware.Disks {
		p.Hardware.Disks[i].Size = wholeGiB(disk.Size)
	}
}

// policy returns the policy that `server_group` gives, or "" if it names a group to borrow.
func policy(serverGroup string) string {
	word := strings.ReplaceAll(strings.ToLower(serverGroup), "_", "-")
	if !slices.Contains([]string{"affinity", "anti-affinity", "soft-affinity", "soft-anti-affinity"}, word) {
		return ""
	}
	return word
}

// wholeGiB rounds a size up to what Cinder can make.
func wholeGiB(size int64) int64 { return (size + 1<<30 - 1) >> 30 << 30 }

// InOwnGroup reports whether the machine's ports go in the stack's own security group. It may be called on nil.
func (s *Server) InOwnGroup() bool { return s != nil && s.SecurityGroups == nil && s.Port == "" }

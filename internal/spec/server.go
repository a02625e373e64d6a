package spec

import (
	"net/netip"

	"github.com/drover-vm/drover/stack"
)

// Server is the settings that only a machine on OpenStack has. A borrowed resource is given by its name or ID, as in the stack file.
type Server struct {
	// If Flavor is empty, Drover picks the smallest flavor that has the profile's CPUs and memory, and a disk of at least LeastDisk.
	Flavor    string `json:"flavor,omitempty" cost:"restart"`
	LeastDisk int64  `json:"leastDisk,omitempty" cost:"restart"`
	Keypair   string `json:"keypair,omitempty" cost:"first-boot" key:"openstack.keypair"`
	Port      string `json:"port,omitempty" cost:"first-boot" key:"openstack.port"`
	// Group names a borrowed server group. Policy is set instead if the stack creates the group.
	Group  string `json:"group,omitempty" cost:"first-boot" key:"openstack.server_group"`
	Policy string `json:"policy,omitempty" cost:"first-boot" key:"openstack.server_group"`
	// SecurityGroups is nil if the machine uses the stack's own security group.
	SecurityGroups []string `json:"securityGroups" cost:"live"`
	// FloatingNetwork is where the stack allocates a floating IP. FloatingAddress is set instead if the address is borrowed.
	FloatingNetwork string     `json:"floatingNetwork,omitempty" cost:"first-boot" key:"openstack.floating_ip"`
	FloatingAddress netip.Addr `json:"floatingAddress,omitzero" cost:"first-boot" key:"openstack.floating_ip"`
	// BootVolume names a borrowed volume. The stack creates a boot volume instead if the profile's Size.Disk is set.
	BootVolume  string `json:"bootVolume,omitempty" cost:"first-boot" key:"openstack.boot_volume"`
	VolumeType  string `json:"volumeType,omitempty" cost:"first-boot" key:"openstack.volume_type"`
	Zone        string `json:"zone,omitempty" cost:"first-boot" key:"openstack.availability_zone"`
	ConfigDrive bool   `json:"configDrive,omitempty" cost:"first-boot" key:"openstack.config_drive"`
}

func uri(s *stack.Stack) string {
	if s.OpenStack != nil {
		return s.OpenStack.URI()
	}
	return s.Libvirt.URI
}

// InOwnGroup reports whether the machine's ports go in the stack's own security group. It may be called on nil.
func (s *Server) InOwnGroup() bool { return s != nil && s.SecurityGroups == nil && s.Port == "" }

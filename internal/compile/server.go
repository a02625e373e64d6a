package compile

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/internal/spec/field"
	"github.com/drover-vm/drover/stack"
)

// addServer completes the profile of a machine on OpenStack.
func addServer(p *spec.Profile, s stack.Server) {
	server := field.Copy[spec.Server](s)
	server.LeastDisk, server.BootVolume, server.Zone = p.Size.Disk, s.BootVolume.Existing, s.AvailabilityZone
	if server.Policy = policy(s.ServerGroup); server.Policy == "" {
		server.Group = s.ServerGroup
	}
	if address, err := netip.ParseAddr(s.FloatingIP); err == nil {
		server.FloatingAddress = address
	} else {
		server.FloatingNetwork = s.FloatingIP
	}
	p.Server, p.Size.Disk = &server, wholeGiB(int64(s.BootVolume.Size))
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

// wholeGiB rounds a size up, because Cinder makes volumes in whole GiB.
func wholeGiB(size int64) int64 { return (size + 1<<30 - 1) >> 30 << 30 }

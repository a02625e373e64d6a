package openstack

import (
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/blockstorage/v3/volumes"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servergroups"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/images"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/provider/openstack/cloudplan"
	"github.com/drover-vm/drover/internal/record"
)

// observed is all that a survey finds out about one machine.
type observed struct {
	provider.Observed
	cloudplan.Server
}

func (res *resources) observe(m *record.Machine) (seen observed, err error) {
	s := res.observeServers(m, &seen)
	if seen.State, err = s.state(); err != nil {
		return seen, err
	}
	seen.Public, seen.HasResources = publicAddress(m, res.floatingIPs), s != nil || res.needsCleanup(m)
	if seen.Power == provider.Absent {
		s = nil
	} else {
		seen.Flavor, seen.Disk = s.flavor().Name, s.flavor().Disk
	}
	if s != nil && s.Status == statusBuilding {
		s = nil // it is still being built, so do not report its disks and ports as lost
	}
	res.observeLeftovers(m, &seen)
	res.observeVolumes(m, s, &seen)
	res.observePorts(m, s, &seen)
	if own := filter(res.floatingIPs, func(ip floatingips.FloatingIP) bool { return isOwnFloatingIP(m, ip) }); len(own) > 0 {
		seen.OwnFloatingIP, _ = netip.ParseAddr(own[0].FloatingIP)
		seen.FloatingIPMoved = own[0].PortID != "" && !slices.ContainsFunc(res.ports, func(port neutronPort) bool {
			return port.ID == own[0].PortID && (isPortOf(m, 0, port) || isOwnPort(m, port))
		})
		seen.IDs.FloatingIP = soleID(own, func(ip floatingips.FloatingIP) string { return ip.ID })
	}
	return seen, nil
}

// observeServers returns the machine's server, or nil.
func (res *resources) observeServers(m *record.Machine, seen *observed) (own *server) {
	if i := slices.IndexFunc(res.servers, func(s *server) bool { return isServerOf(m, s) }); i >= 0 {
		own = res.servers[i]
	}
	if own != nil && own.built() { // a server that is not built yet may have to be recreated, with another ID
		seen.IDs.Server = own.ID
	}
	for _, s := range res.servers {
		if own != nil && s.ID == own.ID || isServerOf(m, s) && !s.built() {
			continue
		}
		if s.Name == m.Domain {
			seen.SameName = append(seen.SameName, cloudplan.Copy{Kind: "server", Name: s.Name, ID: s.ID})
		}
		if s.machine() == m.UUID {
			seen.Copies = append(seen.Copies, cloudplan.Copy{Kind: "server", Name: s.Name, ID: s.ID, OriginalLost: own == nil})
		}
	}
	return own
}

func (res *resources) observeLeftovers(m *record.Machine, seen *observed) {
	ids := slices.Clone(m.Server.IDs.Leftovers)
	if m.Replaces != nil && m.Replaces.Root != "" { // a record in format 1 lists no leftovers
		if root := pickVolume(m.Replaces, m.Replaces.Root, "", res.volumes); root != nil && !slices.Contains(ids, root.ID) {
			ids = append(ids, root.ID)
		}
	}
	seen.IDs.Leftovers = filter(ids, func(id string) bool {
		return slices.ContainsFunc(res.volumes, func(v volumes.Volume) bool { return v.ID == id }) ||
			slices.ContainsFunc(res.floatingIPs, func(ip floatingips.FloatingIP) bool { return ip.ID == id })
	})
	seen.HasResources = seen.HasResources || len(seen.IDs.Leftovers) > 0
}

func (res *resources) observeVolumes(m *record.Machine, s *server, seen *observed) {
	sizes, own := map[string]int64{}, slices.Clone(seen.IDs.Leftovers)
	for _, name := range volumeNames(m) {
		if v := pickVolume(m, name, seen.IDs.Server, res.volumes); v != nil {
			sizes[name], own = int64(v.Size)<<30, append(own, v.ID)
			seen.IDs.SetVolume(name, v.ID)
			seen.IDs.Leftovers = slices.DeleteFunc(seen.IDs.Leftovers, func(id string) bool { return id == v.ID })
		}
	}
	if size, hasRoot := sizes[m.Root]; hasRoot {
		seen.Disk, seen.HasResources = size, true
	}
	for _, name := range slices.Sorted(maps.Keys(m.Disks)) {
		if size, exists := sizes[m.Disks[name]]; exists {
			if seen.Disks == nil {
				seen.Disks = map[string]int64{}
			}
			seen.Disks[name] = size
		}
		if s != nil && !slices.Contains(s.AttachedVolumes, servers.AttachedVolume{ID: seen.IDs.Volumes[m.Disks[name]]}) {
			seen.LostDisks = append(seen.LostDisks, name)
		}
	}
	if s != nil {
		for _, attached := range s.AttachedVolumes {
			if !slices.Contains(own, attached.ID) {
				seen.OtherDisks = append(seen.OtherDisks, attached.ID)
			}
		}
	}
	rootMissing := m.Root != "" && sizes[m.Root] == 0
	seen.ForeignDisk = rootMissing && slices.ContainsFunc(res.bases, func(image images.Image) bool { return image.Name == m.Root })
	for _, v := range res.volumes {
		switch {
		case v.ID == m.Server.BootVolume:
			if s != nil {
				seen.Disk = int64(v.Size) << 30
			}
		case slices.Contains(own, v.ID):
		case v.Metadata[slotKey] == m.Server.SlotID:
			originalLost := slices.Contains(volumeNames(m), v.Name) && sizes[v.Name] == 0 && hasVolumeMarks(m, v.Name, v)
			seen.Copies = append(seen.Copies, cloudplan.Copy{Kind: "volume", Name: v.Name, ID: v.ID, OriginalLost: originalLost})
		case m.Root != "" && v.Name == m.Root:
			seen.SameName = append(seen.SameName, cloudplan.Copy{Kind: "volume", Name: v.Name, ID: v.ID})
			seen.ForeignDisk = rootMissing
		}
	}
}

func (res *resources) observePorts(m *record.Machine, s *server, seen *observed) {
	for _, port := range res.ports {
		if !isOwnPort(m, port) {
			continue
		}
		if port.takesGroups() {
			seen.PortGroups = append(seen.PortGroups, sorted(port.SecurityGroups))
		}
		seen.HasResources = true
	}
	for i, nic := range m.NICs {
		found := filter(res.ports, func(port neutronPort) bool { return isPortOf(m, i, port) })
		seen.Addresses = append(seen.Addresses, addressesOf(found)...)
		seen.IDs.Ports = append(seen.IDs.Ports, soleID(found, func(port neutronPort) string { return port.ID }))
		if i > 0 && len(found) == 0 {
			seen.RemovedNICs = append(seen.RemovedNICs, i)
		}
		if s != nil && !slices.ContainsFunc(found, func(port neutronPort) bool { return port.DeviceID == s.ID }) {
			seen.LostNICs = append(seen.LostNICs, nic.MAC)
		}
	}
}

// needsCleanup reports whether Remove still has to detach a floating IP from a borrowed port, or delete an empty server group or a claim.
func (res *resources) needsCleanup(m *record.Machine) bool {
	claims := []string{portClaim(m), groupClaim(m.Server)}
	for _, name := range volumeNames(m) {
		claims = append(claims, volumeClaim(m, name))
	}
	return slices.ContainsFunc(res.floatingIPs, func(ip floatingips.FloatingIP) bool { return isAttachedByDrover(m, ip) }) ||
		slices.ContainsFunc(res.groups, func(g servergroups.ServerGroup) bool { return g.Name == m.Server.OwnServerGroup && len(g.Members) == 0 }) ||
		slices.ContainsFunc(res.locks, func(lock images.Image) bool {
			return slices.Contains(claims, strings.TrimPrefix(lock.Name, documentName(leaseTag, "")))
		})
}

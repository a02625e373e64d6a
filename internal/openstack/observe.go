package openstack

import (
	"maps"
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servergroups"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/images"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
)

func (h *holdings) observe(m *record.Machine) (seen provider.Observed, err error) {
	var s *server
	if i := slices.IndexFunc(h.servers, func(s *server) bool { return s.machine() == m.UUID }); i >= 0 {
		s = h.servers[i]
	}
	if seen.State, err = s.state(); err != nil {
		return seen, err
	}
	seen.Public, seen.Remains = publicAddress(m, h.floatingIPs), s != nil || h.hasLooseEnds(m)
	if seen.Power == provider.Absent {
		s = nil
	} else {
		seen.Flavor, seen.Disk = s.flavor().Name, s.flavor().Disk
	}
	if s != nil && s.Status == statusBuilding {
		s = nil // it has lost nothing that it has yet to get
	}
	h.observeVolumes(m, s, &seen)
	h.observePorts(m, s, &seen)
	return seen, nil
}

func (h *holdings) observeVolumes(m *record.Machine, s *server, seen *provider.Observed) {
	ids, hasRoot := map[string]string{}, false
	for _, v := range h.volumes {
		if v.ID == m.Server.BootVolume && s != nil || isRootOf(m, v) && v.Metadata[machineKey] == m.UUID {
			seen.Disk = int64(v.Size) << 30
		}
		hasRoot = hasRoot || isRootOf(m, v)
		for name, volume := range m.Disks {
			if v.Name == volume && v.Metadata[seatKey] == m.Server.Seat && (ids[name] == "" || len(v.Attachments) > 0) {
				if seen.Disks == nil {
					seen.Disks = map[string]int64{}
				}
				seen.Disks[name], ids[name] = int64(v.Size)<<30, v.ID
			}
		}
	}
	seen.Remains, seen.ForeignDisk = seen.Remains || hasRoot, m.Root != "" && !hasRoot && h.volumeNames()[m.Root]
	for _, name := range slices.Sorted(maps.Keys(m.Disks)) {
		if s != nil && !slices.Contains(s.AttachedVolumes, servers.AttachedVolume{ID: ids[name]}) {
			seen.LostDisks = append(seen.LostDisks, name)
		}
	}
}

func (h *holdings) observePorts(m *record.Machine, s *server, seen *provider.Observed) {
	for _, port := range h.ports {
		if port.Description != mark(m.Server.Seat) {
			continue
		}
		if groups := sorted(port.SecurityGroups); seen.SecurityGroups == nil || !slices.Equal(groups, m.Server.SecurityGroups) {
			seen.SecurityGroups = append([]string{}, groups...)
		}
		seen.Remains = true
	}
	for i, nic := range m.NICs {
		if s != nil && !slices.ContainsFunc(h.ports, func(port ports.Port) bool {
			return port.DeviceID == s.ID && (port.Name == portName(m, i) || i == 0 && port.ID == m.Server.Port)
		}) {
			seen.LostNICs = append(seen.LostNICs, nic.MAC)
		}
	}
}

// hasLooseEnds reports whether Remove would find a floating IP, a server group or a claim to deal with.
func (h *holdings) hasLooseEnds(m *record.Machine) bool {
	return slices.ContainsFunc(h.floatingIPs, func(ip floatingips.FloatingIP) bool { return ip.Description == mark(m.Server.Seat) || isLent(m, ip) }) ||
		slices.ContainsFunc(h.groups, func(g servergroups.ServerGroup) bool { return g.Name == m.Server.OwnGroup && len(g.Members) == 0 }) ||
		slices.ContainsFunc(h.locks, func(lock images.Image) bool {
			return lock.Name == documentName(leaseTag, portClaim(m)) || lock.Name == documentName(leaseTag, groupClaim(m.Server))
		})
}

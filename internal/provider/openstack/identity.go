package openstack

// This file distinguishes the stack's own objects from copies of them. If the record has an object's ID, the ID decides. Until
// the ID is recorded, the object's marks decide.

import (
	"cmp"
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/blockstorage/v3/volumes"
	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/images"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/routers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/networks"

	"github.com/drover-vm/drover/internal/provider/openstack/cloudplan"
	"github.com/drover-vm/drover/internal/record"
)

// These metadata keys hold UUIDs: the machine's own, and that of its slot, which the machine and all its replacements share. A
// server and its root volume have both. An extra disk has only the slot's, because it is kept when the machine is replaced.
const machineKey, slotKey = "drover:machine", "drover:seat"

// restoredKey is the metadata that Cinder adds to a volume into which it restores a backup.
const restoredKey = "src_backup_id"

// idMatches reports whether id is the recorded ID, or no ID is recorded yet.
func idMatches(recorded, id string) bool { return recorded == "" || recorded == id }

// soleID returns the ID of the object if there is exactly one, and otherwise "". If there are several, all but one are
// duplicates, and a later step removes them.
func soleID[T any](found []T, id func(T) string) string {
	if len(found) != 1 {
		return ""
	}
	return id(found[0])
}

// isServerOf reports whether s may be the machine's server.
func isServerOf(m *record.Machine, s *server) bool {
	return s.machine() == m.UUID && idMatches(m.Server.IDs.Server, s.ID)
}

// volumeNames lists the machine's volumes, the root volume first.
func volumeNames(m *record.Machine) (names []string) {
	for _, v := range m.Volumes() {
		names = append(names, v.Name)
	}
	return names
}

// hasVolumeMarks reports whether v has the marks that Drover gives to the machine's volume of that name.
func hasVolumeMarks(m *record.Machine, name string, v volumes.Volume) bool {
	if name == m.Root {
		return v.Metadata[slotKey] == m.Server.SlotID && v.Metadata[machineKey] == m.UUID
	}
	return v.Metadata[slotKey] == m.Server.SlotID && v.Name == name
}

// The reasons to accept a volume as the machine's, from the strongest to the weakest.
const (
	originalInUse = iota
	original
	adopted
	restoredInPlace
	notOurs
)

// pickVolume returns the machine's volume of that name, or nil. serverID is "" if the machine has no server.
func pickVolume(m *record.Machine, name, serverID string, among []volumes.Volume) *volumes.Volume {
	recorded := m.Server.IDs.Volumes[name]
	if i := slices.IndexFunc(among, func(v volumes.Volume) bool { return v.ID == recorded }); i >= 0 {
		return &among[i]
	}
	rank := func(v volumes.Volume) int {
		attached := serverID != "" && slices.ContainsFunc(v.Attachments, func(a volumes.Attachment) bool { return a.ServerID == serverID })
		copied := v.SourceVolID+v.SnapshotID+v.Metadata[restoredKey] != ""
		switch {
		case !hasVolumeMarks(m, name, v):
		case recorded == "" && !copied && attached:
			return originalInUse
		case recorded == "" && !copied && v.Name == name:
			return original
		case v.Metadata[cloudplan.AdoptKey] == v.ID:
			return adopted
		case recorded == "" && attached:
			return restoredInPlace
		}
		return notOurs
	}
	found := filter(among, func(v volumes.Volume) bool { return rank(v) != notOurs })
	if len(found) == 0 {
		return nil
	}
	// If the ranks are equal, choose the oldest: a copy is newer than its original.
	return new(slices.MinFunc(found, func(a, b volumes.Volume) int {
		return cmp.Or(rank(a)-rank(b), a.CreatedAt.Compare(b.CreatedAt), cmp.Compare(a.ID, b.ID))
	}))
}

// isPortOf reports whether a port may belong to the machine's interface with the index nic.
func isPortOf(m *record.Machine, nic int, port neutronPort) bool {
	switch recorded := m.Server.IDs.Port(nic); {
	case nic == 0 && m.Server.Port != "":
		return port.ID == m.Server.Port
	case recorded != "":
		return port.ID == recorded && port.Description == mark(m.Server.SlotID)
	}
	// The port of another interface may have this name, if an interface before it was removed.
	return port.Name == portName(m, nic) && port.Description == mark(m.Server.SlotID) && !slices.Contains(m.Server.IDs.Ports, port.ID)
}

// isOwnPort reports whether a port is one that Drover removes with the machine. Until the IDs of all the machine's ports are
// recorded, this includes the ports of the machine that it replaces.
func isOwnPort(m *record.Machine, port neutronPort) bool {
	ids := m.Server.IDs.Ports
	return port.Description == mark(m.Server.SlotID) && (slices.Contains(ids, port.ID) || len(ids) < len(m.NICs) || slices.Contains(ids, ""))
}

// isOwnFloatingIP reports whether Drover allocated ip for the machine.
func isOwnFloatingIP(m *record.Machine, ip floatingips.FloatingIP) bool {
	return ip.Description == mark(m.Server.SlotID) && ip.FloatingNetworkID == m.Server.FloatingNetwork && idMatches(m.Server.IDs.FloatingIP, ip.ID)
}

func isNetworkOf(n *record.Network, found networks.Network) bool {
	return found.Description == mark(n.UUID) && idMatches(n.NeutronID, found.ID)
}

func isRouterOf(n *record.Network, found routers.Router) bool {
	return found.Description == mark(n.UUID) && idMatches(n.RouterID, found.ID)
}

// isImageOf reports whether an image with Drover's tag may be the one that was uploaded for base.
func isImageOf(base record.Base, image images.Image) bool {
	return image.Name == base.Volume.Name && idMatches(base.GlanceID, image.ID)
}

package libvirt

// This file finds out what a plan must know about a machine before it can move.

import (
	"cmp"
	"slices"

	golibvirt "github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/provider/libvirt/hostplan"
	"github.com/drover-vm/drover/internal/record"
)

// observeNeeds returns nil if the machine's domain does not exist.
func (c *conn) observeNeeds(rec *record.Record, m *record.Machine, state provider.State) (*hostplan.Needs, error) {
	domain, defined, err := c.domainConfig(m)
	if err != nil {
		return nil, ignoreMissing(err)
	}
	var running *libvirtxml.Domain
	if isLive(domain) {
		if running, err = c.describeDomain(domain, 0); err != nil {
			return nil, ignoreMissing(err)
		}
	}
	needs := needsOf(provider.Placed{Machine: m, Record: rec}, defined, running)
	needs.Saved, needs.Asleep = state.Why == savedToDisk, state.Why == asleep
	for _, v := range m.Volumes() {
		if doc, err := c.describeVolume(v); err == nil {
			needs.Space += imageOf(doc).Bytes
		} else if !missing(err) {
			return nil, err
		}
	}
	handles, _, err := c.DomainListAllSnapshots(domain, 1, 0)
	if err != nil {
		return nil, ignoreMissing(err)
	}
	needs.Snapshots, err = describeAll(handles, func(handle golibvirt.DomainSnapshot) (hostplan.Snapshot, error) {
		doc, err := c.describeSnapshot(handle)
		if err != nil {
			return hostplan.Snapshot{}, err
		}
		return hostplan.Snapshot{Name: doc.Name, External: isExternal(doc), Processor: processorOf(cmp.Or(doc.Domain, defined))}, nil
	})
	return needs, err
}

// needsOf returns what a machine's definitions say about a move. running may be nil.
func needsOf(m provider.Placed, defined, running *libvirtxml.Domain) *hostplan.Needs {
	current := cmp.Or(running, defined)
	needs := &hostplan.Needs{
		Processor: processorOf(defined), Foreign: foreignFiles(m, defined, running),
		UEFI: nvramPath(defined) != "", TPM: tpmPath(defined) != "", Mounts: len(current.Devices.Filesystems) > 0,
		HostDevices: len(current.Devices.Hostdevs) > 0 ||
			slices.ContainsFunc(current.Devices.TPMs, func(tpm libvirtxml.DomainTPM) bool { return tpm.Backend.Emulator == nil }) ||
			slices.ContainsFunc(current.Devices.Interfaces, func(i libvirtxml.DomainInterface) bool { return i.Source != nil && i.Source.Hostdev != nil }),
		LongName: len(socketPath(m.Machine, defined.Name, diskStream)) > maxSocketPath,
	}
	if current.OS.Loader != nil {
		needs.Firmware = current.OS.Loader.Path
	}
	return needs
}

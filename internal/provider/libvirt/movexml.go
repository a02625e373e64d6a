package libvirt

// This file rewrites a machine's definitions for another host.

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"libvirt.org/go/libvirtxml"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/provider/libvirt/hostplan"
	"github.com/drover-vm/drover/internal/record"
)

// relocation has what differs between the two hosts of a move.
type relocation struct {
	from, to *hostplan.Guests
	// paths maps the name of each file that the machine uses on the source to its path on the target.
	paths map[string]string
}

// imagesOf returns the volumes of a machine's image, of the image's parent, and of its CD-ROM. Each that it lacks is the zero Volume.
func imagesOf(m provider.Placed) (images [3]record.Volume) {
	if base := m.Record.Base(m.Image); base != nil {
		if images[0] = base.Volume; base.Parent != nil {
			images[1] = base.Parent.Volume
		}
	}
	if iso := m.Record.Base(m.CDROM); iso != nil {
		images[2] = iso.Volume
	}
	return images
}

// pathsAfterMove returns relocation.paths. c is connected to the target, which must have the images.
func (c *conn) pathsAfterMove(from, to provider.Placed) (map[string]string, error) {
	handle, err := c.StoragePoolLookupByName(to.Pool)
	if err != nil {
		return nil, err
	}
	pool, err := c.describePool(handle)
	if err != nil {
		return nil, err
	}
	paths := map[string]string{}
	for _, v := range to.Volumes() {
		paths[v.Name] = path.Join(pool.Target.Path, v.Name)
	}
	// conn.start would also move the console log out of the pool, but not in the definition that a snapshot holds.
	if selinux, err := c.usesSELinux(); err != nil {
		return nil, err
	} else if selinux {
		paths[to.Console] = path.Join(logFolder, to.Console)
	}
	copies := imagesOf(to)
	for i, image := range imagesOf(from) {
		if (image.Name == "") != (copies[i].Name == "") {
			return nil, fmt.Errorf("%s would not have the same images on its new host", from.Hostname)
		}
		if image.Name != "" {
			if paths[image.Name], err = c.volumePath(copies[i]); err != nil {
				return nil, err
			}
		}
	}
	return paths, nil
}

// diskSources returns the source of a disk, and those of its backing images.
func diskSources(disk libvirtxml.DomainDisk) []*libvirtxml.DomainDiskSource {
	sources := []*libvirtxml.DomainDiskSource{disk.Source}
	for store := disk.BackingStore; store != nil && store.Format != nil; store = store.BackingStore { // an empty element ends the chain
		sources = append(sources, store.Source)
	}
	return slices.DeleteFunc(sources, func(s *libvirtxml.DomainDiskSource) bool { return s == nil || s.File != nil && s.File.File == "" })
}

// foreignFiles returns an error if a domain keeps data where a move would not copy it from. Some of docs may be nil.
func foreignFiles(m provider.Placed, docs ...*libvirtxml.Domain) error {
	images := imagesOf(m)
	ours := append(m.Volumes(), images[:]...)
	for _, doc := range slices.DeleteFunc(docs, func(doc *libvirtxml.Domain) bool { return doc == nil }) {
		for _, disk := range doc.Devices.Disks {
			for _, source := range diskSources(disk) {
				if source.File == nil || !slices.ContainsFunc(ours, func(v record.Volume) bool { return v.Name == path.Base(source.File.File) }) {
					return fault.Permanent("its disk %s uses %s, which Drover did not create", disk.Target.Dev, cmp.Or(sourcePath(source, nil), "storage")).
						Try("detach that disk first. If it is from an external snapshot, merge it with `virsh blockcommit`")
				}
			}
		}
		for _, tpm := range doc.Devices.TPMs {
			if emulator := tpm.Backend.Emulator; emulator != nil && (emulator.Encryption != nil || emulator.Source != nil) {
				return fault.Permanent("the state of its TPM is encrypted, or is not in libvirt's own folder").Try(hostplan.ReplaceInstead)
			}
		}
		if doc.OS.NVRam != nil && nvramPath(doc) == "" {
			return fault.Permanent("its UEFI variables are not in a file").Try(hostplan.ReplaceInstead)
		}
	}
	return nil
}

// apply changes what names the source's files and programs. The guest sees no difference.
func (r relocation) apply(doc *libvirtxml.Domain) {
	files := fwCfgFiles(doc)
	for _, disk := range doc.Devices.Disks {
		for _, source := range diskSources(disk) {
			if source.File != nil {
				files = append(files, &source.File.File)
			}
		}
	}
	for _, serial := range doc.Devices.Serials {
		files = append(files, &cmp.Or(serial.Log, &libvirtxml.DomainChardevLog{}).File)
	}
	for _, console := range doc.Devices.Consoles { // libvirt lists the first serial port again
		files = append(files, &cmp.Or(console.Log, &libvirtxml.DomainChardevLog{}).File)
	}
	for _, file := range files {
		name := path.Base(*file)
		if path.Dir(*file) == qemuLogFolder {
			name = strings.TrimSuffix(name, ".log")
		}
		*file = cmp.Or(r.paths[name], *file)
	}
	if doc.Devices.Emulator == r.from.Emulator {
		doc.Devices.Emulator = r.to.Emulator
	}
	// The target may have another security module, and makes its own labels.
	doc.SecLabel = slices.DeleteFunc(doc.SecLabel, func(label libvirtxml.DomainSecLabel) bool { return label.Type == "dynamic" })
	// Otherwise the target could choose another file, and start with new variables.
	if file := nvramPath(doc); file != "" && doc.OS.NVRam == nil {
		doc.OS.NVRam = &libvirtxml.DomainNVRam{NVRam: file}
	}
}

func (r relocation) applyToSnapshot(doc *libvirtxml.DomainSnapshot) {
	if doc.Domain != nil {
		r.apply(doc.Domain)
	}
	if doc.InactiveDomain != nil {
		r.apply(&doc.InactiveDomain.Domain)
	}
}

// adapt changes what the target could not start: the accelerator, the CPU and the machine type. It takes effect at the next start.
func (r relocation) adapt(doc *libvirtxml.Domain, m *record.Machine) {
	has := processorOf(doc)
	_, userXML := m.Inputs["xml"] // It may ask for emulation, because KVM is broken.
	kvm := r.to.Accelerated && (has.KVM || !r.from.Accelerated && !userXML)
	if kvm != has.KVM || has.Model != "" && r.to.LacksCPU(r.from, has) != "" {
		setCPU(doc, kvm, hostplan.CommonModel(r.to, []*hostplan.Guests{r.from}, false), r.to.Accelerated)
	}
	if !slices.Contains(r.to.MachineTypes, has.MachineType) {
		doc.OS.Type.Machine = hostplan.MachineFamily(strings.Contains(has.MachineType, "q35"))
	}
}

// isExternal reports whether a snapshot has files of its own.
func isExternal(doc *libvirtxml.DomainSnapshot) bool {
	const external = "external"
	return doc.Memory != nil && doc.Memory.Snapshot == external ||
		doc.Disks != nil && slices.ContainsFunc(doc.Disks.Disks, func(d libvirtxml.DomainSnapshotDisk) bool { return d.Snapshot == external })
}

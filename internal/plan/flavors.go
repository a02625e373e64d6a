package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
)

func flavorFor(profile *spec.Profile) string {
	return cmp.Or(profile.Server.Flavor, describeSize(profile.Size.CPUs, profile.Size.Memory, leastDisk(profile)))
}

func describeSize(cpus int, memory, disk int64) string {
	return fmt.Sprintf("%d CPU, %s of memory and %s of disk", cpus, bytes(memory), bytes(disk))
}

func leastDisk(profile *spec.Profile) int64 {
	if profile.Size.Disk > 0 || profile.Server.BootVolume != "" {
		return 0
	}
	return cmp.Or(profile.Server.LeastDisk, provider.SmallestDisk)
}

// flavor returns the one that the profile names, or else the smallest ordinary one that fits it and its borrowed image.
func (p *planner) flavor(profile *spec.Profile) record.Flavor {
	var image provider.CloudImage
	if i := slices.IndexFunc(p.Survey.Cloud.Images, func(c provider.CloudImage) bool {
		return profile.Image.Existing != "" && (c.ID == profile.Image.Existing || c.Name == profile.Image.Existing)
	}); i >= 0 {
		image = p.Survey.Cloud.Images[i]
	}
	disk := leastDisk(profile)
	if disk > 0 {
		disk = max(disk, image.Disk)
	}
	fits := func(f record.Flavor) bool {
		needs := p.Survey.Cloud.FlavorNeeds[f.ID]
		ordinary := !needs.Special && (needs.Architecture == "" || needs.Architecture == cmp.Or(image.Architecture, provider.DefaultArchitecture))
		return ordinary && f.CPUs >= profile.Size.CPUs && f.Memory >= max(profile.Size.Memory, image.Memory) && f.Disk >= disk
	}
	var fitting []record.Flavor
	var named []provider.Resource
	for _, f := range p.Survey.Cloud.Flavors {
		named = append(named, provider.Resource{ID: f.ID, Name: f.Name})
	}
	id := borrow(p, "flavor", profile.Server.Flavor, named).ID
	for _, f := range p.Survey.Cloud.Flavors {
		if f.ID == id || profile.Server.Flavor == "" && fits(f) {
			fitting = append(fitting, f)
		}
	}
	if len(fitting) > 0 {
		return slices.MinFunc(fitting, func(a, b record.Flavor) int {
			return cmp.Or(cmp.Compare(a.Memory, b.Memory), cmp.Compare(a.CPUs, b.CPUs), cmp.Compare(a.Disk, b.Disk), cmp.Compare(a.Name, b.Name))
		})
	}
	if profile.Server.Flavor == "" {
		p.refuseOnce(fault.Permanent("the cloud has no flavor with %s", describeSize(profile.Size.CPUs, max(profile.Size.Memory, image.Memory), disk)).
			Try("set openstack.flavor to one of `openstack flavor list`, or openstack.boot_volume to a size if they have no disk; " +
				"Drover never chooses a flavor for a GPU, bare metal or another architecture"))
	}
	return record.Flavor{}
}

// checkFit refuses what Nova would, before an old server has been removed for it.
func (p *planner) checkFit(image provider.CloudImage, flavor record.Flavor, profile *spec.Profile) {
	disk := cmp.Or(profile.Size.Disk, flavor.Disk)
	switch {
	case flavor.ID == "" || profile.Server.BootVolume != "":
	case disk == 0:
		p.refuseOnce(fault.Permanent("flavor %s has no disk, so its servers must boot from a volume", flavor.Name).
			Try("set openstack.boot_volume to a size, such as 20GiB, or choose a flavor with a disk"))
	case flavor.Memory < image.Memory || disk < image.Disk:
		p.refuseOnce(fault.Permanent("image %s needs %s of memory and %s of disk, and gets %s and %s",
			image.Name, bytes(image.Memory), bytes(image.Disk), bytes(flavor.Memory), bytes(disk)).Try("choose a larger flavor, or set openstack.boot_volume to a size that is large enough"))
	}
}

// CheckFlavor refuses a flavor whose disk cannot hold the stack's own image. The zero Flavor takes any.
func CheckFlavor(flavor record.Flavor, label string, imageSize int64) error {
	if flavor.ID == "" || flavor.Disk >= imageSize {
		return nil
	}
	return fault.Permanent("flavor %s has a disk of %s, but the image %s needs %s", flavor.Name, bytes(flavor.Disk), label, bytes(imageSize)).
		Try("set openstack.boot_volume to a size that is large enough, or choose a larger flavor with openstack.flavor or disk")
}

// checkBase checks the stack's own image for a server that is still to be made. Before the upload its size is not known, so the smallest flavor is noted.
func (p *planner) checkBase(m *record.Machine, base *record.Base, image spec.Image) {
	if p.Survey.Cloud.Bases[base.Volume.Name].Deactivated {
		p.refuseOnce(fault.Permanent("image %s is deactivated in Glance, so no server can be made from it", base.Volume.Name).
			Try("run `openstack image set --activate %s`, or delete it so that Drover uploads it again", base.Volume.Name))
	}
	if m.Root != "" {
		return
	}
	if err := CheckFlavor(m.Server.Flavor, base.Label, base.Size); err != nil {
		p.refuseOnce(err)
	}
	if smallest, noted := p.plan.SmallestFlavors[image]; !base.Complete && (!noted || m.Server.Flavor.Disk < smallest.Disk) {
		p.plan.SmallestFlavors[image] = m.Server.Flavor
	}
}

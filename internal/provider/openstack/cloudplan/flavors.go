package cloudplan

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
	return cmp.Or(profile.Server.Flavor, describeSize(profile.Size.CPUs, profile.Size.Memory, minDisk(profile)))
}

func describeSize(cpus int, memory, disk int64) string {
	return fmt.Sprintf("%d CPU, %s of memory and %s of disk", cpus, provider.FormatSize(memory), provider.FormatSize(disk))
}

func minDisk(profile *spec.Profile) int64 {
	if profile.Size.Disk > 0 || profile.Server.BootVolume != "" {
		return 0
	}
	return cmp.Or(profile.Server.LeastDisk, provider.SmallestDisk)
}

// flavor returns the flavor that the profile names. If it names none, flavor returns the smallest one that fits the profile and
// its borrowed image, and needs no special hardware.
func (p planner) flavor(profile *spec.Profile) record.Flavor {
	var image Image
	if i := slices.IndexFunc(p.cloud.Images, func(c Image) bool {
		return profile.Image.Existing != "" && (c.ID == profile.Image.Existing || c.Name == profile.Image.Existing)
	}); i >= 0 {
		image = p.cloud.Images[i]
	}
	disk := minDisk(profile)
	if disk > 0 {
		disk = max(disk, image.Disk)
	}
	fits := func(f record.Flavor) bool {
		needs := p.cloud.FlavorNeeds[f.ID]
		ordinary := !needs.Special && (needs.Architecture == "" || needs.Architecture == cmp.Or(image.Architecture, defaultArchitecture))
		return ordinary && f.CPUs >= profile.Size.CPUs && f.Memory >= max(profile.Size.Memory, image.Memory) && f.Disk >= disk
	}
	var fitting []record.Flavor
	var named []Resource
	for _, f := range p.cloud.Flavors {
		named = append(named, Resource{ID: f.ID, Name: f.Name})
	}
	id := borrow(p, "flavor", profile.Server.Flavor, named).ID
	for _, f := range p.cloud.Flavors {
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
		p.Refuse(fault.Permanent("the cloud has no flavor with %s", describeSize(profile.Size.CPUs, max(profile.Size.Memory, image.Memory), disk)).
			Try("set openstack.flavor to one of `openstack flavor list`, or openstack.boot_volume to a size if they have no disk; " +
				"Drover never chooses a flavor for a GPU, bare metal or another architecture"))
	}
	return record.Flavor{}
}

// checkFit refuses a flavor or disk that is too small for the image. Nova would refuse it too, but only after the run had
// removed the old server.
func (p planner) checkFit(image Image, flavor record.Flavor, profile *spec.Profile) {
	disk := cmp.Or(profile.Size.Disk, flavor.Disk)
	switch {
	case flavor.ID == "" || profile.Server.BootVolume != "":
	case disk == 0:
		p.Refuse(fault.Permanent("flavor %s has no disk, so its servers must boot from a volume", flavor.Name).
			Try("set openstack.boot_volume to a size, such as 20GiB, or choose a flavor with a disk"))
	case flavor.Memory < image.Memory || disk < image.Disk:
		p.Refuse(fault.Permanent("image %s needs %s of memory and %s of disk, and gets %s and %s",
			image.Name, provider.FormatSize(image.Memory), provider.FormatSize(image.Disk), provider.FormatSize(flavor.Memory), provider.FormatSize(disk)).Try("choose a larger flavor, or set openstack.boot_volume to a size that is large enough"))
	}
}

// checkBase checks that a new server can be created from the stack's own image. The image's size is not known before the
// upload, so checkBase also stores the smallest flavor's disk in ImageLimits, to be checked then.
func (p planner) checkBase(m *record.Machine, base *record.Base, image spec.Image) {
	if p.cloud.Bases[base.Volume.Name].Deactivated {
		p.Refuse(fault.Permanent("image %s is deactivated in Glance, so no server can be made from it", base.Volume.Name).
			Try("run `openstack image set --activate %s`, or delete it so that Drover uploads it again", base.Volume.Name))
	}
	if m.Root != "" {
		return
	}
	limit := provider.ImageLimit{
		Owner: "flavor " + m.Server.Flavor.Name, Size: m.Server.Flavor.Disk,
		Remedy: "set openstack.boot_volume to a size that is large enough, or choose a larger flavor with openstack.flavor or disk",
	}
	p.Refuse(limit.Check(base.Label, base.Size))
	if smallest, known := p.ImageLimits[image]; !base.Complete && (!known || limit.Size < smallest.Size) {
		p.ImageLimits[image] = limit
	}
}

// RootSize implements provider.RootSizer.
func (p planner) RootSize(profile *spec.Profile) int64 {
	return cmp.Or(profile.Size.Disk, p.flavor(profile).Disk)
}

package libvirt

// This file shares the hypervisor's folders with a guest: by virtiofs, or by 9p if the host has no virtiofsd.

import (
	"cmp"
	"slices"
	"strings"

	golibvirt "github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/provider/libvirt/hostplan"
	"github.com/drover-vm/drover/internal/spec"
)

// readOnlyAlias starts the alias of a read-only share. It is the only sign of that where libvirt does not allow <readonly/>.
const readOnlyAlias = "ua-readonly-"

// sharingFor finds out how the host can share folders, if the profile has any.
//
// No call reports whether virtiofsd is installed. So this asks libvirt for the QEMU command line of a domain with
// each kind of share. That makes the same checks as a start, and creates nothing.
func (c *conn) sharingFor(profile *spec.Profile) (sharing hostplan.Sharing, err error) {
	if len(profile.Hardware.Shares) == 0 {
		return sharing, nil
	}
	refuses := func(readOnly bool, as hostplan.Sharing, cause string) (bool, error) {
		doc := &libvirtxml.Domain{
			Type: "qemu", Name: "drover-probe", Memory: &libvirtxml.DomainMemory{Value: 1, Unit: "MiB"},
			OS: &libvirtxml.DomainOS{Type: &libvirtxml.DomainOSType{Type: "hvm", Arch: guestArch}}, Devices: &libvirtxml.DomainDeviceList{},
		}
		setShares(doc, []spec.Share{{Path: "/probe", Folder: "/", ReadOnly: readOnly}}, as)
		text, err := doc.Marshal()
		if err == nil {
			_, err = c.ConnectDomainXMLToNative("qemu-argv", text, 0)
		}
		return errorCode(err) != 0 && strings.Contains(err.Error(), cause), ignoreAnswer(err)
	}
	if sharing.NoVirtiofs, err = refuses(false, hostplan.Sharing{}, "virtiofs"); err != nil {
		return sharing, err
	}
	if sharing.NoVirtiofs {
		sharing.No9P, err = refuses(true, sharing, "")
	} else {
		sharing.NoReadOnlyVirtiofs, err = refuses(true, sharing, "read-only")
	}
	return sharing, err
}

// setShares replaces Drover's shares in a definition. The user's own <filesystem> elements stay.
func setShares(doc *libvirtxml.Domain, shares []spec.Share, host hostplan.Sharing) {
	doc.Devices.Filesystems = slices.DeleteFunc(doc.Devices.Filesystems, isShare)
	for _, share := range shares {
		tag := spec.ShareTag(share.Path)
		device := libvirtxml.DomainFilesystem{
			AccessMode: "passthrough", Driver: &libvirtxml.DomainFilesystemDriver{Type: "virtiofs"},
			Source: &libvirtxml.DomainFilesystemSource{Mount: &libvirtxml.DomainFilesystemSourceMount{Dir: share.Folder}},
			Target: &libvirtxml.DomainFilesystemTarget{Dir: tag},
		}
		if share.ReadOnly {
			device.Alias = &libvirtxml.DomainAlias{Name: readOnlyAlias + tag}
			if !host.NoReadOnlyVirtiofs {
				device.ReadOnly = &libvirtxml.DomainFilesystemReadOnly{}
			}
		}
		if host.NoVirtiofs && share.ReadOnly {
			device.Driver.Type = "path"
		} else {
			shareMemory(doc)
		}
		doc.Devices.Filesystems = append(doc.Devices.Filesystems, device)
	}
}

// shareMemory lets virtiofsd read and write the guest's memory. It keeps the user's own source of memory, such as huge pages.
func shareMemory(doc *libvirtxml.Domain) {
	backing := cmp.Or(doc.MemoryBacking, &libvirtxml.DomainMemoryBacking{})
	backing.MemoryAccess = &libvirtxml.DomainMemoryAccess{Mode: "shared"}
	backing.MemorySource = cmp.Or(backing.MemorySource, &libvirtxml.DomainMemorySource{Type: "memfd"})
	doc.MemoryBacking = backing
}

func isShare(device libvirtxml.DomainFilesystem) bool {
	return device.Target != nil && strings.HasPrefix(device.Target.Dir, spec.ShareTagPrefix) && device.Source != nil && device.Source.Mount != nil
}

func isReadOnlyShare(device libvirtxml.DomainFilesystem) bool {
	return device.Alias != nil && strings.HasPrefix(device.Alias.Name, readOnlyAlias)
}

// sharesOf returns Drover's shares in a definition, by tag.
func sharesOf(doc *libvirtxml.Domain) map[string]hostplan.SharedFolder {
	shares := map[string]hostplan.SharedFolder{}
	for _, device := range doc.Devices.Filesystems {
		if isShare(device) {
			shares[device.Target.Dir] = hostplan.SharedFolder{Folder: device.Source.Mount.Dir, ReadOnly: isReadOnlyShare(device)}
		}
	}
	return shares
}

// updateShares gives a stopped domain the profile's shares. It defines them anew at each start, in case virtiofsd has been installed since.
func (c *conn) updateShares(domain golibvirt.Domain, doc *libvirtxml.Domain, m provider.Machine) error {
	if m.Adopted != nil || len(sharesOf(doc))+len(m.Profile.Hardware.Shares) == 0 {
		return nil
	}
	sharing, err := c.sharingFor(m.Profile)
	if err != nil {
		return err
	}
	return c.redefine(m.Machine, domain, func(doc *libvirtxml.Domain) { setShares(doc, m.Profile.Hardware.Shares, sharing) })
}

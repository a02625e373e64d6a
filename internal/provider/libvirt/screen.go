package libvirt

import (
	"net/netip"

	"libvirt.org/go/libvirtxml"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
)

// screen returns a VNC screen that listens on a TCP address. With the zero address it listens nowhere, and a viewer
// must ask libvirt for a connection, as `virt-viewer --attach` does.
//
// A UNIX socket would be less safe: QEMU's group can open it, and on Ubuntu that group is kvm.
func screen(address netip.Addr) *libvirtxml.DomainGraphicVNC {
	if !address.IsValid() {
		return &libvirtxml.DomainGraphicVNC{Listeners: []libvirtxml.DomainGraphicListener{{}}} // written as <listen type="none"/>
	}
	return &libvirtxml.DomainGraphicVNC{AutoPort: "yes", Listen: address.String()}
}

// ownScreen returns the screen that Drover gave a domain, or nil. An imported machine has none, and the user's `xml` adds its
// graphics after Drover's own.
func ownScreen(doc *libvirtxml.Domain, m *record.Machine) *libvirtxml.DomainGraphicVNC {
	if m.Adopted != nil || len(doc.Devices.Graphics) == 0 {
		return nil
	}
	return doc.Devices.Graphics[0].VNC
}

// setScreen gives a stopped domain's definition the screen that the profile asks for.
func setScreen(doc *libvirtxml.Domain, m provider.Machine) (changed bool) {
	old, address := ownScreen(doc, m.Machine), m.Profile.Hardware.VNC
	if old == nil || listensOn(old, address) {
		return false
	}
	next := screen(address)
	next.Passwd, next.PasswdValidTo, next.Keymap = old.Passwd, old.PasswdValidTo, old.Keymap // someone set these with virsh
	*old = *next
	return true
}

// listensOn reports whether a screen listens on the address or, for the zero address, nowhere.
func listensOn(vnc *libvirtxml.DomainGraphicVNC, address netip.Addr) bool {
	if address.IsValid() {
		return vnc.Listen == address.String()
	}
	return len(vnc.Listeners) == 1 && vnc.Listeners[0] == libvirtxml.DomainGraphicListener{}
}

// screenAddress returns where a domain's screen listens, or nil if it has no screen of Drover's.
func screenAddress(doc *libvirtxml.Domain, m *record.Machine) *netip.Addr {
	vnc := ownScreen(doc, m)
	if vnc == nil {
		return nil
	}
	address, _ := netip.ParseAddr(vnc.Listen) // a screen with no TCP port gives the zero address
	return &address
}

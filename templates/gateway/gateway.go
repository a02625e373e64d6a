// Package gateway describes the guests that join a stack's own networks across its hosts. gateway.py shows what is inside one.
//
// A gateway's first interface is an ordinary one on the primary network, where Drover logs in. Then it has a port with no address on each
// of the stack's own networks. Its last interface, the uplink, is QEMU's user network, with one UDP port of the host forwarded to it.
// That needs no privilege on the host, and does not change when hosts come and go.
package gateway

import (
	"embed"
	"fmt"
	"time"

	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/templates/render"
)

const (
	// MTU is the largest MTU whose frames cross a wire of 1500 in one piece. VXLAN adds 50 bytes, and WireGuard with its UDP and IP adds 60.
	MTU = 1500 - 50 - 60
	// MaxMTU is the largest MTU that a gateway carries.
	MaxMTU = 9000
	// MaxNetworks is how many ports fit beside a gateway's other PCI devices.
	MaxNetworks = 16
	// Timeout is how long a gateway may take to boot.
	Timeout = 10 * time.Minute

	uplinkMAC, uplinkSubnet, uplinkRouter, uplinkAddress = "52:54:00:00:00:01", "169.254.64.0/24", "169.254.64.2", "169.254.64.15"

	// xmlRef has the form of a sealed text's, so that a fingerprint covers its content.
	xmlRef seal.Ref = "code:0000000000000001"
)

// Profile returns the settings of a stack's gateways, and the texts that they refer to. It has no image.
func Profile(tunnel *record.Tunnel) (*spec.Profile, seal.Texts) {
	profile := &spec.Profile{
		Size:      spec.Size{CPUs: 1, Memory: 512 << 20},
		Hardware:  spec.Hardware{Firmware: stack.BIOS, Autostart: true},
		FirstBoot: spec.FirstBoot{Guest: stack.CloudInit, Addressing: stack.DHCP, User: "drover"},
		Readiness: spec.Readiness{Wait: stack.WaitSSH, Timeout: Timeout},
		XML:       xmlRef, OnChange: stack.Replace,
	}
	if tunnel.Static {
		profile.FirstBoot.Addressing = stack.Static
	}
	return profile, seal.Texts{xmlRef: domainXML(tunnel)}
}

// domainXML adds the uplink. libvirt's own XML can forward a port only with passt, which many hosts lack.
// The PCI slot is a high one, because libvirt does not know of this device, and fills the slots from below.
// A change of this text replaces every gateway.
func domainXML(tunnel *record.Tunnel) string {
	kind := ""
	if tunnel.Emulated {
		kind = " type='qemu'"
	}
	return fmt.Sprintf(`<domain%s xmlns:qemu='http://libvirt.org/schemas/domain/qemu/1.0'>
<devices><controller type='usb' model='none'/></devices>
<qemu:commandline>
<qemu:arg value='-netdev'/><qemu:arg value='user,id=uplink,ipv4=on,ipv6=off,net=%s,hostfwd=udp::%d-%s:%[3]d'/>
<qemu:arg value='-device'/><qemu:arg value='virtio-net-pci,netdev=uplink,mac=%[5]s,addr=0x1e,romfile='/>
</qemu:commandline>
</domain>`, kind, uplinkSubnet, tunnel.Port, uplinkAddress, uplinkMAC)
}

//go:embed gateway.py drover-gateway.service
var embedded embed.FS

var guestFiles = render.Files{FS: embedded}

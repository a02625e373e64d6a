package libvirt

import (
	"strings"
	"unicode"

	"libvirt.org/go/libvirtxml"

	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/stack"
)

// NetworkXML returns the definition of a network that the stack owns.
func NetworkXML(rec *record.Record, n *record.Network) (string, error) {
	return networkDoc(rec, n).Marshal()
}

// networkDoc builds a network's definition. It has no dynamic DHCP range, so no other client can get a reserved address.
func networkDoc(rec *record.Record, n *record.Network) *libvirtxml.Network {
	// With STP on, a new port drops all traffic for its first few seconds.
	doc := &libvirtxml.Network{Name: n.Name, UUID: n.UUID, Bridge: &libvirtxml.NetworkBridge{STP: "off", Delay: "0"}}
	if n.MTU > 0 {
		doc.MTU = &libvirtxml.NetworkMTU{Size: uint(n.MTU)}
	}
	if !n.CIDR.IsValid() {
		return doc
	}
	if n.RouterMAC != "" {
		doc.MAC = &libvirtxml.NetworkMAC{Address: n.RouterMAC}
	}
	if n.Mode != stack.Isolated {
		doc.Forward = &libvirtxml.NetworkForward{Mode: string(n.Mode)}
	}
	if n.Domain != "" {
		doc.Domain = &libvirtxml.NetworkDomain{Name: n.Domain, LocalOnly: "yes"}
	}
	dhcp := &libvirtxml.NetworkDHCP{}
	doc.DNS = &libvirtxml.NetworkDNS{}
	// Ignore DHCP clients that have no reservation. libvirt's dnsmasq is authoritative, so it would otherwise
	// reject the leases that a DHCP server in a guest offers them.
	doc.DnsmasqOptions = &libvirtxml.NetworkDnsmasqOptions{Option: []libvirtxml.NetworkDnsmasqOption{{Value: "dhcp-ignore=tag:!known"}}}
	doc.IPs = []libvirtxml.NetworkIP{{Address: n.Gateway.String(), Prefix: uint(n.CIDR.Bits()), DHCP: dhcp}}
	for _, m := range rec.Machines {
		named := false
		for i, nic := range m.NICs {
			if nic.Network != n.Key || !nic.Address.IsValid() {
				continue
			}
			reservation := libvirtxml.NetworkDHCPHost{MAC: nic.MAC, IP: nic.Address.String()}
			if !named { // libvirt allows each name only once in a network
				named = true
				if strings.IndexFunc(m.Hostname, unicode.IsLetter) == 0 { // libvirt requires the name in a reservation to start with a letter
					reservation.Name = m.Hostname
				}
				doc.DNS.Host = append(doc.DNS.Host, libvirtxml.NetworkDNSHost{
					IP: reservation.IP, Hostnames: []libvirtxml.NetworkDNSHostHostname{{Hostname: m.Hostname}},
				})
			}
			if i > 0 || !m.PeerDHCP {
				dhcp.Hosts = append(dhcp.Hosts, reservation)
			}
		}
	}
	return doc
}

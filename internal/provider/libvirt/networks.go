package libvirt

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	golibvirt "github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/drover-vm/drover/internal/provider"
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

func (c *conn) network(n *record.Network) (golibvirt.Network, error) {
	id, err := parseUUID(n.UUID)
	if err != nil {
		return golibvirt.Network{}, err
	}
	return c.NetworkLookupByUUID(id)
}

func (c *conn) describeNetwork(network golibvirt.Network, flags golibvirt.NetworkXMLFlags) (*libvirtxml.Network, error) {
	text, err := c.NetworkGetXMLDesc(network, uint32(flags))
	if err != nil {
		return nil, err
	}
	doc := &libvirtxml.Network{}
	return doc, doc.Unmarshal(text)
}

// EnsureNetwork implements provider.Networks. It defines a network once and then updates it, because a new definition
// has no effect on a running network.
func (p *Provider) EnsureNetwork(ctx context.Context, rec *record.Record, n *record.Network) error {
	want := networkDoc(rec, n)
	return p.do(ctx, p.slowTimeout, func(c *conn) error {
		network, err := c.network(n)
		if missing(err) {
			network, err = c.defineNetwork(want)
		} else if err == nil {
			err = c.persistNetwork(network)
		}
		if err != nil {
			return err
		}
		reconcile := c.reconcile
		if n.Adopted {
			reconcile = c.addReservations
		}
		if err := reconcile(network, want, golibvirt.NetworkXMLInactive, golibvirt.NetworkUpdateAffectConfig); err != nil {
			return err
		}
		if err := c.NetworkSetAutostart(network, 1); err != nil {
			return err
		}
		active, err := c.NetworkIsActive(network)
		if err != nil {
			return err
		}
		if active == 1 {
			return reconcile(network, want, 0, golibvirt.NetworkUpdateAffectLive)
		}
		return c.startNetwork(network)
	})
}

// persistNetwork restores the definition of a network that was undefined while it was running.
func (c *conn) persistNetwork(network golibvirt.Network) error {
	if persistent, err := c.NetworkIsPersistent(network); err != nil || persistent == 1 {
		return err
	}
	text, err := c.NetworkGetXMLDesc(network, uint32(golibvirt.NetworkXMLInactive))
	if err == nil {
		_, err = c.NetworkDefineXML(text)
	}
	return err
}

func (c *conn) defineNetwork(doc *libvirtxml.Network) (golibvirt.Network, error) {
	if other, err := c.NetworkLookupByName(doc.Name); err == nil && uuidText(other.UUID) != doc.UUID {
		return other, provider.NotOwned("network", doc.Name)
	}
	text, err := doc.Marshal()
	if err != nil {
		return golibvirt.Network{}, err
	}
	return c.NetworkDefineXML(text)
}

func (c *conn) startNetwork(network golibvirt.Network) error {
	err := c.NetworkCreate(network)
	// If libvirtd dies while it starts a network, it leaves the bridge behind, and no libvirt call can remove it.
	if errorCode(err) != 0 && strings.Contains(err.Error(), "error creating bridge interface") && strings.Contains(err.Error(), "File exists") {
		if err = c.renameBridge(network); err == nil {
			err = c.NetworkCreate(network)
		}
	}
	if err != nil {
		return fmt.Errorf("start network %s: %w", network.Name, err)
	}
	return nil
}

// renameBridge makes libvirt choose a free name for a stopped network's bridge. The rest of the definition stays,
// because an imported network may have settings that Drover does not know.
func (c *conn) renameBridge(network golibvirt.Network) error {
	doc, err := c.describeNetwork(network, golibvirt.NetworkXMLInactive)
	if err != nil {
		return err
	}
	doc.Bridge.Name = ""
	_, err = c.defineNetwork(doc)
	return err
}

// entry is a DHCP reservation or a DNS name, as XML.
type entry struct {
	section golibvirt.NetworkUpdateSection
	xml     string
}

func entries(doc *libvirtxml.Network) (map[entry]bool, error) {
	all := map[entry]bool{}
	for _, ip := range doc.IPs {
		if ip.DHCP == nil {
			continue
		}
		for _, h := range ip.DHCP.Hosts {
			text, err := h.Marshal()
			if err != nil {
				return nil, err
			}
			all[entry{golibvirt.NetworkSectionIPDhcpHost, text}] = true
		}
	}
	if doc.DNS != nil {
		for _, h := range doc.DNS.Host {
			text, err := h.Marshal()
			if err != nil {
				return nil, err
			}
			all[entry{golibvirt.NetworkSectionDNSHost, text}] = true
		}
	}
	return all, nil
}

// reconcile updates a network's reservations and DNS names to match want. The flags select the live network or its
// stored definition. Each is reconciled separately, because they can differ after a crash.
func (c *conn) reconcile(network golibvirt.Network, want *libvirtxml.Network, read golibvirt.NetworkXMLFlags, write golibvirt.NetworkUpdateFlags) error {
	doc, err := c.describeNetwork(network, read)
	if err != nil {
		return err
	}
	has, err := entries(doc)
	if err != nil {
		return err
	}
	wanted, err := entries(want)
	if err != nil {
		return err
	}
	for _, step := range []struct {
		command      golibvirt.NetworkUpdateCommand
		each, unless map[entry]bool
	}{{golibvirt.NetworkUpdateCommandDelete, has, wanted}, {golibvirt.NetworkUpdateCommandAddLast, wanted, has}} {
		for _, e := range slices.SortedFunc(maps.Keys(step.each), func(a, b entry) int { return strings.Compare(a.xml, b.xml) }) {
			if step.unless[e] {
				continue
			}
			if err := c.NetworkUpdateCompat(network, step.command, e.section, -1, e.xml, write); err != nil {
				return fmt.Errorf("update network %s: %w", network.Name, err)
			}
		}
	}
	return nil
}

// RemoveNetwork implements provider.Networks.
func (p *Provider) RemoveNetwork(ctx context.Context, n *record.Network) error {
	return p.do(ctx, p.slowTimeout, func(c *conn) error {
		network, err := c.network(n)
		if err != nil {
			return ignoreMissing(err)
		}
		active, err := c.NetworkIsActive(network)
		if err != nil {
			return ignoreMissing(err)
		}
		if active == 1 {
			if err := c.checkUnused(network); err != nil {
				return err
			}
			if err := c.NetworkDestroy(network); err != nil {
				return ignoreMissing(err)
			}
		}
		return ignoreMissing(c.NetworkUndefine(network))
	})
}

// checkUnused returns an error if a running domain is on the network, because removing the network would disconnect it.
func (c *conn) checkUnused(network golibvirt.Network) error {
	ports, _, err := c.NetworkListAllPorts(network, 1, 0)
	if err != nil || len(ports) == 0 {
		return err
	}
	running, _, err := c.ConnectListAllDomains(1, golibvirt.ConnectListDomainsActive)
	if err != nil {
		return err
	}
	for _, port := range ports {
		text, err := c.NetworkPortGetXMLDesc(port, 0)
		if err != nil {
			return err
		}
		var doc libvirtxml.NetworkPort
		if err := doc.Unmarshal(text); err != nil {
			return err
		}
		i := slices.IndexFunc(running, func(d golibvirt.Domain) bool { return doc.Owner != nil && uuidText(d.UUID) == doc.Owner.UUID })
		if i < 0 {
			continue
		}
		if removed, err := c.wasRemoved(running[i], doc.MAC.Address); !removed {
			return cmp.Or(err, provider.NetworkInUse(network.Name, doc.Owner.Name))
		}
	}
	return nil
}

package libvirt

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	golibvirt "github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
)

func (c *conn) network(n *record.Network) (golibvirt.Network, error) {
	id, err := parseUUID(n.UUID)
	if err != nil {
		return golibvirt.Network{}, err
	}
	return c.NetworkLookupByUUID(id)
}

func (c *conn) describeNetwork(network golibvirt.Network, flags golibvirt.NetworkXMLFlags) (*libvirtxml.Network, error) {
	return parseXML[libvirtxml.Network](c.NetworkGetXMLDesc(network, uint32(flags)))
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
		doc, err := parseXML[libvirtxml.NetworkPort](c.NetworkPortGetXMLDesc(port, 0))
		if err != nil {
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

package libvirt

import (
	"fmt"
	"slices"
	"strings"

	golibvirt "github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"
)

func firstIPv4(doc *libvirtxml.Network) int {
	return slices.IndexFunc(doc.IPs, func(ip libvirtxml.NetworkIP) bool { return !strings.Contains(ip.Address, ":") })
}

// addReservations replaces reconcile for an imported network, where the DNS names and the other reservations belong to the user.
// It adds the wanted reservations, and removes only those that conflict with them. It does not turn DHCP on.
func (c *conn) addReservations(network golibvirt.Network, want *libvirtxml.Network, read golibvirt.NetworkXMLFlags, write golibvirt.NetworkUpdateFlags) error {
	doc, err := c.describeNetwork(network, read)
	if err != nil {
		return err
	}
	subnet := firstIPv4(doc)
	if subnet < 0 || doc.IPs[subnet].DHCP == nil || len(want.IPs) == 0 {
		return nil
	}
	update := func(command golibvirt.NetworkUpdateCommand, host libvirtxml.NetworkDHCPHost) error {
		text, err := host.Marshal()
		if err == nil {
			err = c.NetworkUpdateCompat(network, command, golibvirt.NetworkSectionIPDhcpHost, int32(subnet), text, write)
		}
		if err != nil {
			return fmt.Errorf("update network %s: %w", network.Name, err)
		}
		return nil
	}
	has := doc.IPs[subnet].DHCP.Hosts
	for _, wanted := range want.IPs[0].DHCP.Hosts {
		if slices.ContainsFunc(has, func(h libvirtxml.NetworkDHCPHost) bool {
			return h.IP == wanted.IP && strings.EqualFold(h.MAC, wanted.MAC)
		}) {
			continue
		}
		var kept []libvirtxml.NetworkDHCPHost
		for _, h := range has {
			if h.IP != wanted.IP && !strings.EqualFold(h.MAC, wanted.MAC) && (h.Name == "" || h.Name != wanted.Name) {
				kept = append(kept, h)
			} else if err := update(golibvirt.NetworkUpdateCommandDelete, h); err != nil {
				return err
			}
		}
		if err := update(golibvirt.NetworkUpdateCommandAddLast, wanted); err != nil {
			return err
		}
		has = kept
	}
	return nil
}

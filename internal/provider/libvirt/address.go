package libvirt

import (
	"context"
	"net/netip"
	"strings"

	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/drover-vm/drover/internal/record"
)

var addressSources = []golibvirt.DomainInterfaceAddressesSource{
	golibvirt.DomainInterfaceAddressesSrcLease, golibvirt.DomainInterfaceAddressesSrcAgent, golibvirt.DomainInterfaceAddressesSrcArp,
}

// FindAddress implements provider.Inspector. It asks libvirt's DHCP server, the guest agent, then the host's ARP table.
func (p *Provider) FindAddress(ctx context.Context, m *record.Machine) (netip.Addr, error) {
	return withConn(ctx, p, p.quickTimeout, func(c *conn) (netip.Addr, error) {
		domain, err := c.domain(m)
		if err != nil {
			return netip.Addr{}, err
		}
		for _, source := range addressSources {
			interfaces, err := c.DomainInterfaceAddresses(domain, uint32(source), 0)
			// An error from libvirt only means that this source knows nothing yet, for example because no agent is connected.
			if err != nil && errorCode(err) == 0 {
				return netip.Addr{}, err
			}
			if address := usableAddress(interfaces, m.NICs[0].MAC); address.IsValid() {
				return address, nil
			}
		}
		return netip.Addr{}, nil
	})
}

func usableAddress(interfaces []golibvirt.DomainInterface, mac string) netip.Addr {
	for _, nic := range interfaces {
		if len(nic.Hwaddr) == 0 || !strings.EqualFold(nic.Hwaddr[0], mac) {
			continue
		}
		for _, found := range nic.Addrs {
			if address, err := netip.ParseAddr(found.Addr); err == nil && address.Is4() && address.IsGlobalUnicast() {
				return address
			}
		}
	}
	return netip.Addr{}
}

package templates

import (
	"net/netip"

	"github.com/drover-vm/drover/templates/render"
)

// networkV1 is version 1 of cloud-init's network configuration. It is used for static addressing.
// Version 2 has two ways to set a gateway: one is deprecated, and the other does not work on ifupdown without net-tools.
type networkV1 struct {
	Version int       `yaml:"version"`
	Config  []entryV1 `yaml:"config"`
}

// entryV1 is an interface, or the name servers of the whole guest.
type entryV1 struct {
	Type    string        `yaml:"type"`
	Name    string        `yaml:"name,omitempty"`
	MAC     render.Text   `yaml:"mac_address,omitempty"`
	MTU     int           `yaml:"mtu,omitempty"`
	Subnets []subnetV1    `yaml:"subnets,omitempty"`
	DNS     []netip.Addr  `yaml:"address,omitempty"`
	Search  []render.Text `yaml:"search,omitempty"`
}

type subnetV1 struct {
	Type    string        `yaml:"type"`
	Address netip.Prefix  `yaml:"address"`
	Gateway string        `yaml:"gateway,omitempty"`
	DNS     []netip.Addr  `yaml:"dns_nameservers,omitempty"`
	Search  []render.Text `yaml:"dns_search,omitempty"`
}

// networkV2 is used for DHCP, because only version 2 can ignore the routes in a lease.
type networkV2 struct {
	Version   int                   `yaml:"version"`
	Ethernets map[string]ethernetV2 `yaml:"ethernets"`
}

type ethernetV2 struct {
	Match struct {
		MAC render.Text `yaml:"macaddress"`
	} `yaml:"match"`
	MTU        int            `yaml:"mtu,omitempty"`
	Optional   bool           `yaml:"optional,omitempty"`
	DHCP       bool           `yaml:"dhcp4"`
	Identifier string         `yaml:"dhcp-identifier,omitempty"`
	Overrides  *overridesV2   `yaml:"dhcp4-overrides,omitempty"`
	Addresses  []netip.Prefix `yaml:"addresses,omitempty"`
}

type overridesV2 struct {
	UseRoutes bool `yaml:"use-routes"`
	UseDNS    bool `yaml:"use-dns"`
	// Metric makes the primary interface's route win on guests that ignore UseRoutes.
	Metric int `yaml:"route-metric"`
}

// networkConfig returns cloud-init's network-config, or nil if the image's default is right.
func (m Machine) networkConfig() ([]byte, error) {
	if own := m.Texts[m.Profile.FirstBoot.NetworkConfig]; own != "" {
		return []byte(own), nil
	}
	links, err := m.links()
	switch {
	case len(links) == 0:
		return nil, err
	case m.static():
		return render.YAML(staticNetwork(links))
	}
	return render.YAML(dhcpNetwork(links))
}

func staticNetwork(links []link) networkV1 {
	var devices, resolvers []entryV1
	for _, l := range links {
		device := entryV1{Type: "physical", Name: l.Name, MAC: render.Text(l.MAC), MTU: l.MTU}
		if l.Address.IsValid() {
			subnet := subnetV1{Type: "static", Address: l.Address, DNS: l.DNS}
			if l.Gateway.IsValid() {
				subnet.Gateway = l.Gateway.String()
			}
			if l.Domain != "" {
				subnet.Search = []render.Text{render.Text(l.Domain)}
			}
			device.Subnets = []subnetV1{subnet}
			// The name servers are given twice: SUSE's wicked reads only this entry, and NetworkManager reads only the subnet's.
			if len(l.DNS) > 0 {
				resolvers = append(resolvers, entryV1{Type: "nameserver", DNS: subnet.DNS, Search: subnet.Search})
			}
		}
		devices = append(devices, device)
	}
	return networkV1{Version: 1, Config: append(devices, resolvers...)}
}

func dhcpNetwork(links []link) networkV2 {
	config := networkV2{Version: 2, Ethernets: map[string]ethernetV2{}}
	for _, l := range links {
		device := ethernetV2{MTU: l.MTU, Optional: !l.Primary, DHCP: l.DHCP}
		device.Match.MAC = render.Text(l.MAC)
		if l.Address.IsValid() {
			device.Addresses = []netip.Prefix{l.Address}
		}
		if l.DHCP {
			device.Identifier = "mac"
			if !l.Primary {
				device.Overrides = &overridesV2{Metric: 2000}
			}
		}
		config.Ethernets[l.Name] = device
	}
	return config
}

package templates

import (
	"net/netip"

	"github.com/drover-vm/drover/templates/render"
)

// cloudNetwork is version 2 of cloud-init's network configuration. Version 1 would rename the interfaces,
// which fails if the initramfs has already given one an address, as Ubuntu 26.04's does.
type cloudNetwork struct {
	Version int `yaml:"version"`
	// Ethernets are matched by MAC. Their keys are only labels.
	Ethernets map[string]ethernet `yaml:"ethernets"`
}

type ethernet struct {
	Match struct {
		MAC render.Text `yaml:"macaddress"`
	} `yaml:"match"`
	MTU        int            `yaml:"mtu,omitempty"`
	Optional   bool           `yaml:"optional,omitempty"`
	DHCP       bool           `yaml:"dhcp4"`
	Identifier string         `yaml:"dhcp-identifier,omitempty"`
	Overrides  *dhcpOverrides `yaml:"dhcp4-overrides,omitempty"`
	Addresses  []netip.Prefix `yaml:"addresses,omitempty"`
	// Routes holds the default route. The key gateway4 is deprecated, so `cloud-init status` would report an error.
	Routes      []route      `yaml:"routes,omitempty"`
	NameServers *nameServers `yaml:"nameservers,omitempty"`
}

type dhcpOverrides struct {
	UseRoutes bool `yaml:"use-routes"`
	UseDNS    bool `yaml:"use-dns"`
	// Metric makes the primary interface's route win on guests that ignore UseRoutes.
	Metric int `yaml:"route-metric"`
}

type route struct {
	To  string     `yaml:"to"`
	Via netip.Addr `yaml:"via"`
}

type nameServers struct {
	Addresses []netip.Addr  `yaml:"addresses"`
	Search    []render.Text `yaml:"search,omitempty"`
}

// networkConfig returns cloud-init's network-config, or nil if the image's default is right.
func (m Machine) networkConfig() ([]byte, error) {
	if own := m.Texts[m.Profile.FirstBoot.NetworkConfig]; own != "" {
		return []byte(own), nil
	}
	links, err := m.links()
	if len(links) == 0 {
		return nil, err
	}
	config := cloudNetwork{Version: 2, Ethernets: map[string]ethernet{}}
	for _, l := range links {
		config.Ethernets[l.Name] = l.ethernet()
	}
	return render.YAML(config)
}

func (l link) ethernet() ethernet {
	device := ethernet{MTU: l.MTU, Optional: !l.Primary, DHCP: l.DHCP}
	device.Match.MAC = render.Text(l.MAC)
	if l.DHCP {
		device.Identifier = "mac"
		if !l.Primary {
			device.Overrides = &dhcpOverrides{Metric: 2000}
		}
	}
	if l.Address.IsValid() {
		device.Addresses = []netip.Prefix{l.Address}
	}
	if l.Gateway.IsValid() {
		device.Routes = []route{{To: "0.0.0.0/0", Via: l.Gateway}} // Debian 12's cloud-init does not accept "default".
	}
	if len(l.DNS) > 0 { // cloud-init refuses a search domain with no server.
		device.NameServers = &nameServers{Addresses: l.DNS}
		if l.Domain != "" {
			device.NameServers.Search = []render.Text{render.Text(l.Domain)}
		}
	}
	return device
}

// completeNetwork makes the guest apply the parts of Drover's network-config that some of cloud-init's renderers drop.
func (m Machine) completeNetwork(b *firstBoot) error {
	if m.Texts[m.Profile.FirstBoot.NetworkConfig] != "" {
		return nil
	}
	links, err := m.links()
	for _, l := range links {
		if l.Gateway.IsValid() {
			b.early = append(b.early, render.Text(guestFiles.Script("firstboot/gateway.sh")))
		}
		if l.Primary || l.Address.IsValid() {
			continue
		}
		function := "take_no_address"
		if l.DHCP {
			function = "take_only_address"
		}
		b.setup.use(guestFiles.Script("firstboot/address.sh"))
		b.setup.use(guestFiles.Script("firstboot/nics.sh"))
		b.setup.step("nics", function, l.MAC)
	}
	return err
}

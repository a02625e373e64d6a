package templates

import (
	"cmp"
	"maps"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
)

// dnsmasqImage is the one that Matchbox publishes: dnsmasq has no official image.
const dnsmasqImage = "quay.io/poseidon/dnsmasq:v0.5.0-51-gc8a9de4"

// dnsmasqConfig fills dnsmasq.conf.tmpl.
type dnsmasqConfig struct {
	*record.Network
	Address     netip.Addr
	Forward     []netip.Addr
	Mark, Range string
	// OnPrimary says that it listens only on Address and loopback. Filter then lists the subnets that the firewall admits, unless all are.
	OnPrimary                      bool
	Filter                         []netip.Prefix
	Hosts, Wildcards, Reservations []dnsmasqHost
}

type dnsmasqHost struct {
	Name, MAC string
	Address   netip.Addr
}

// Numeric reports whether dnsmasq would take the name, without its domain, for an address or a time to live.
func (h dnsmasqHost) Numeric() bool { return strings.Trim(h.Name, "0123456789.") == "" }

// notAHostname matches what dnsmasq would take for a lease time or a keyword in a reservation.
var notAHostname = regexp.MustCompile(`^([0-9]+[smhdwSMHDW]?|infinite|ignore)$`)

func (m Machine) dnsmasq(role *spec.Dnsmasq) daemon {
	// AppArmor lets a packaged dnsmasq read only the first folder, and SELinux lets a container read only the second.
	path := "/etc/dnsmasq.d/drover.conf"
	if m.contained() {
		path = "/etc/drover/dnsmasq/dnsmasq.conf"
	}
	d := daemon{
		// Debian's package "dnsmasq" would start a server on every address, which systemd-resolved prevents.
		name: "dnsmasq", deb: "dnsmasq-base", unit: "dnsmasq.service", config: path,
		check:     []string{"--test", "--conf-file=" + path + ".new"},
		serve:     []string{"--keep-in-foreground", "--log-facility=-", "--pid-file=", "--conf-file=" + path},
		ports:     []string{"53/udp", "53/tcp"},
		container: role.Container, podman: []string{"--cap-add", "NET_ADMIN,NET_RAW"},
	}
	d.container.Image = cmp.Or(d.container.Image, dnsmasqImage)
	if len(role.DHCP) > 0 {
		d.ports = append(d.ports, "67/udp")
	}
	m.addDnsmasqFilter(&d, role)
	d.render = func(mark string) (string, error) {
		config := m.dnsmasqConfig(role)
		config.Mark = mark
		return execute("dnsmasq.conf", config)
	}
	return d
}

func (m Machine) dnsmasqConfig(role *spec.Dnsmasq) dnsmasqConfig {
	network := m.Record.Network("")
	config := dnsmasqConfig{Network: network, Address: m.Self.NICs[0].Address, Forward: m.upstream(network)}
	config.OnPrimary, config.Filter = m.dnsmasqOnPrimary(role), m.dnsmasqFilter(role)
	for _, peer := range m.Record.Machines {
		nic := peer.NICs[0]
		if !nic.Address.IsValid() {
			continue
		}
		host := dnsmasqHost{Name: peer.Hostname, MAC: nic.MAC, Address: nic.Address}
		config.Hosts = append(config.Hosts, host)
		if slices.Contains(role.DHCP, peer.Group) {
			if notAHostname.MatchString(host.Name) {
				host.Name = ""
			}
			config.Reservations = append(config.Reservations, host)
			// With no mask, dnsmasq takes that of the interface on the address's subnet.
			config.Range = nic.Address.String() + ",static"
		}
	}
	if cidr := network.CIDR; cidr.IsValid() {
		config.Range = cidr.Addr().String() + ",static," + net.IP(net.CIDRMask(cidr.Bits(), 32)).String()
	}
	for _, key := range slices.Sorted(maps.Keys(role.Records)) {
		name, wild := strings.CutPrefix(key, "*")
		name = strings.TrimPrefix(name, ".")
		for _, address := range m.resolve(role.Records[key]) {
			if host := (dnsmasqHost{Name: name, Address: address}); wild {
				config.Wildcards = append(config.Wildcards, host)
			} else {
				config.Hosts = append(config.Hosts, host)
			}
		}
	}
	return config
}

// resolve returns the addresses that a record's target stands for: itself, or those of a group.
func (m Machine) resolve(target string) []netip.Addr {
	if address, err := netip.ParseAddr(target); err == nil {
		return []netip.Addr{address.WithZone("")}
	}
	var addresses []netip.Addr
	for _, peer := range m.members(target) {
		if address := peer.NICs[0].Address; address.IsValid() {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

// Package dnsmasq is the role that makes a machine the DNS server of the primary network, and optionally its DHCP server.
package dnsmasq

import (
	"cmp"
	"embed"
	"maps"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/templates/render"
	"github.com/drover-vm/drover/templates/role"
)

// Role is the entry for the table of roles.
var Role = role.Define(compile, role.Options{AlwaysInPushed: true})

//go:embed *.sh *.tmpl
var embedded embed.FS

var files = render.Files{FS: embedded}

// defaultImage is published by the Matchbox project. dnsmasq has no official image.
const defaultImage = "quay.io/poseidon/dnsmasq:v0.5.0-51-gc8a9de4"

// templateData is the data for dnsmasq.conf.tmpl.
type templateData struct {
	*record.Network
	Address     netip.Addr
	Forward     []netip.Addr
	Mark, Range string
	// OnPrimary is true if dnsmasq listens only on Address and loopback. Filter then lists the allowed subnets, or is empty if all are allowed.
	OnPrimary                      bool
	Filter                         []netip.Prefix
	Hosts, Wildcards, Reservations []hostEntry
}

type hostEntry struct {
	Name, MAC string
	Address   netip.Addr
}

// Numeric reports whether dnsmasq would mistake the name, without its domain, for an address or a time to live.
func (h hostEntry) Numeric() bool { return strings.Trim(h.Name, "0123456789.") == "" }

// notAHostname matches the names that dnsmasq would mistake for a lease time or a keyword in a reservation.
var notAHostname = regexp.MustCompile(`^([0-9]+[smhdwSMHDW]?|infinite|ignore)$`)

// Setup installs dnsmasq. It starts with the first push.
func (c *Config) Setup(m role.Machine) (role.Setup, error) { return c.daemon(m).Setup(m) }

// Service implements role.Pushed.
func (c *Config) Service(m role.Machine) (role.Service, error) { return c.daemon(m).Service(m) }

func (c *Config) daemon(m role.Machine) role.Daemon {
	// AppArmor lets a packaged dnsmasq read only the first folder, and SELinux lets a container read only the second.
	path := "/etc/dnsmasq.d/drover.conf"
	if m.Ignition {
		path = "/etc/drover/dnsmasq/dnsmasq.conf"
	}
	d := role.Daemon{
		// Debian's package "dnsmasq" would start a server on every address, which systemd-resolved prevents.
		Name: "dnsmasq", Deb: "dnsmasq-base", Files: files, UnitFile: "dnsmasq.service", ConfigPath: path,
		CheckArgs: []string{"--test", "--conf-file=" + path + ".new"},
		ServeArgs: []string{"--keep-in-foreground", "--log-facility=-", "--pid-file=", "--conf-file=" + path},
		Ports:     []string{"53/udp", "53/tcp"},
		Container: c.Container, PodmanOptions: []string{"--cap-add", "NET_ADMIN,NET_RAW"},
	}
	d.Container.Image = cmp.Or(d.Container.Image, defaultImage)
	if len(c.DHCP) > 0 {
		d.Ports = append(d.Ports, "67/udp")
	}
	c.addFilter(m, &d)
	d.Render = func(mark string) (string, error) {
		config := c.templateData(m)
		config.Mark = mark
		return files.Execute("dnsmasq.conf", config)
	}
	return d
}

func (c *Config) templateData(m role.Machine) templateData {
	network := m.Record.Network("")
	config := templateData{Network: network, Address: m.Self.NICs[0].Address, Forward: m.Upstream(c.Forward)}
	config.OnPrimary, config.Filter = c.listensOnPrimary(m), c.allowedSubnets(m)
	for _, peer := range m.Record.Machines {
		nic := peer.NICs[0]
		if !nic.Address.IsValid() {
			continue
		}
		host := hostEntry{Name: peer.Hostname, MAC: nic.MAC, Address: nic.Address}
		config.Hosts = append(config.Hosts, host)
		if slices.Contains(c.DHCP, peer.Group) {
			if notAHostname.MatchString(host.Name) {
				host.Name = ""
			}
			config.Reservations = append(config.Reservations, host)
			// With no mask, dnsmasq uses the mask of its interface on the address's subnet.
			config.Range = nic.Address.String() + ",static"
		}
	}
	if cidr := network.CIDR; cidr.IsValid() {
		config.Range = cidr.Addr().String() + ",static," + net.IP(net.CIDRMask(cidr.Bits(), 32)).String()
	}
	for _, key := range slices.Sorted(maps.Keys(c.Records)) {
		name, wild := strings.CutPrefix(key, "*")
		name = strings.TrimPrefix(name, ".")
		for _, address := range resolve(m, c.Records[key]) {
			if host := (hostEntry{Name: name, Address: address}); wild {
				config.Wildcards = append(config.Wildcards, host)
			} else {
				config.Hosts = append(config.Hosts, host)
			}
		}
	}
	return config
}

// resolve returns the addresses of a record's target, which is an address or a group.
func resolve(m role.Machine, target string) []netip.Addr {
	if address, err := netip.ParseAddr(target); err == nil {
		return []netip.Addr{address.WithZone("")}
	}
	return m.Addresses(target)
}

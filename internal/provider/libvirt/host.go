package libvirt

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	golibvirt "github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider/libvirt/hostplan"
	"github.com/drover-vm/drover/internal/transport"
)

const guestArch = "x86_64"

type capabilities struct {
	// uuid is the host's own.
	uuid        string
	accelerated bool
	security    hostplan.Security
	// rhel is the major version of RHEL that QEMU was built for, or 0 on any other distribution.
	rhel     int
	machines []libvirtxml.CapsGuestMachine
	// qemuUser is the ID of the user that QEMU runs as.
	qemuUser string
}

// capabilities returns the host's capabilities. It caches them, because libvirt may have to probe QEMU to answer.
func (p *Provider) capabilities(c *conn) (*capabilities, error) {
	p.capsMu.Lock()
	defer p.capsMu.Unlock()
	if caps := p.caps.Load(); caps != nil {
		return caps, nil
	}
	text, err := c.ConnectGetCapabilities()
	if err != nil {
		return nil, err
	}
	caps, err := parseCapabilities(text)
	p.caps.Store(caps)
	return caps, err
}

func parseCapabilities(text string) (*capabilities, error) {
	var doc libvirtxml.Caps
	if err := doc.Unmarshal(text); err != nil {
		return nil, err
	}
	for _, guest := range doc.Guests {
		if guest.OSType == "hvm" && guest.Arch.Name == guestArch {
			return &capabilities{
				uuid:        doc.Host.UUID,
				accelerated: slices.ContainsFunc(guest.Arch.Domains, func(d libvirtxml.CapsGuestDomain) bool { return d.Type == "kvm" }),
				security:    securityOf(doc.Host.SecModel), rhel: rhelOf(guest.Arch.Machines),
				machines: guest.Arch.Machines, qemuUser: qemuUserOf(doc.Host.SecModel),
			}, nil
		}
	}
	return nil, fault.Permanent("the hypervisor cannot run %s guests", guestArch).
		Try("on the hypervisor, run `sudo apt install qemu-system-x86`, or `sudo dnf install qemu-kvm`")
}

func securityOf(models []libvirtxml.CapsHostSecModel) hostplan.Security {
	for _, model := range models {
		if security := hostplan.Security(model.Name); security == hostplan.SELinux || security == hostplan.AppArmor {
			return security
		}
	}
	return ""
}

// qemuUserOf reads the user from a label such as "+107:+107".
func qemuUserOf(models []libvirtxml.CapsHostSecModel) string {
	for _, model := range models {
		if model.Name == "dac" && len(model.Labels) > 0 {
			user, _, _ := strings.Cut(strings.TrimPrefix(model.Labels[0].Value, "+"), ":")
			return user
		}
	}
	return "0"
}

// rhelOf reads RHEL's version from the newest of its machine types, such as "pc-q35-rhel9.6.0".
func rhelOf(machines []libvirtxml.CapsGuestMachine) (newest int) {
	for _, machine := range machines {
		var version int
		if _, err := fmt.Sscanf(machine.Name, "pc-q35-rhel%d", &version); err == nil {
			newest = max(newest, version)
		}
	}
	return newest
}

func (p *Provider) host(c *conn) (hostplan.Host, error) {
	caps, err := p.capabilities(c)
	if err != nil {
		return hostplan.Host{}, err
	}
	version, err := c.ConnectGetLibVersion()
	if err != nil {
		return hostplan.Host{}, err
	}
	_, memory, cpus, _, _, _, _, _, err := c.NodeGetInfo()
	if err != nil {
		return hostplan.Host{}, err
	}
	host := hostplan.Host{
		Virsh:       c.virsh,
		UUID:        caps.uuid,
		Version:     versionText(version),
		Accelerated: caps.accelerated, Security: caps.security, CPUs: int(cpus), Memory: int64(memory) << 10,
	}
	if p.link.Unencrypted() {
		host.Access = hostplan.TCP
	} else if !p.link.HasShell() {
		host.Access = hostplan.TLS
	}
	if host.FreeMemory, err = c.freeMemory(); err != nil {
		return host, err
	}
	if transport.IsLocal(p.uri) {
		host.Subnets, err = localSubnets()
		return host, err
	}
	host.Subnets = c.remoteSubnets()
	return host, nil
}

func versionText(version uint64) string {
	return fmt.Sprintf("libvirt %d.%d.%d", version/1000000, version/1000%1000, version%1000)
}

// freeMemory returns the host's free memory in bytes, including buffers and caches.
// The first call gets the number of fields, because libvirt must be asked for exactly as many as its version has.
func (c *conn) freeMemory() (free int64, err error) {
	_, fields, err := c.NodeGetMemoryStats(0, int32(golibvirt.NodeMemoryStatsAllCells), 0)
	if err != nil {
		return 0, err
	}
	stats, _, err := c.NodeGetMemoryStats(fields, int32(golibvirt.NodeMemoryStatsAllCells), 0)
	for _, stat := range stats {
		switch stat.Field {
		case golibvirt.NodeMemoryStatsFree, golibvirt.NodeMemoryStatsBuffers, golibvirt.NodeMemoryStatsCached:
			free += int64(stat.Value) << 10
		}
	}
	return free, err
}

func localSubnets() (map[netip.Prefix]string, error) {
	interfaces, err := net.Interfaces()
	if err != nil {
		return nil, err
	}
	subnets := map[netip.Prefix]string{}
	for _, nic := range interfaces {
		addresses, _ := nic.Addrs() // a guest's tap device may have been removed since it was listed
		for _, address := range addresses {
			if prefix, err := netip.ParsePrefix(address.String()); err == nil && prefix.Addr().Is4() {
				subnets[prefix.Masked()] = nic.Name
			}
		}
	}
	return subnets, nil
}

// remoteSubnets returns the subnets that libvirt's interface driver reports. The result is often empty:
// many hosts do not have that driver, or it reports no addresses.
func (c *conn) remoteSubnets() map[netip.Prefix]string {
	subnets := map[netip.Prefix]string{}
	interfaces, _, _ := c.ConnectListAllInterfaces(1, golibvirt.ConnectListInterfacesActive)
	for _, nic := range interfaces {
		doc, err := parseXML[libvirtxml.Interface](c.InterfaceGetXMLDesc(nic, 0))
		if err != nil {
			continue
		}
		for _, protocol := range doc.Protocol {
			for _, ip := range protocol.IPs {
				if address, err := netip.ParseAddr(ip.Address); err == nil && address.Is4() {
					subnets[netip.PrefixFrom(address, int(ip.Prefix)).Masked()] = nic.Name
				}
			}
		}
	}
	return subnets
}

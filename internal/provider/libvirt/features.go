package libvirt

// This file asks libvirt about the optional parts of a host. A question that libvirt cannot answer never fails a survey.

import (
	"net"
	"os"
	"regexp"
	"slices"

	golibvirt "github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/drover-vm/drover/internal/provider/libvirt/hostplan"
	"github.com/drover-vm/drover/internal/transport"
)

const (
	// nftablesSince is the first libvirt that has the nftables back end, 10.4.0.
	nftablesSince = 10_004_000
	// udevInterfacesSince is libvirt 9.0.0. An older one may be built with netcf, which lists only the interfaces in its own files.
	udevInterfacesSince = 9_000_000
	networkConf         = "/etc/libvirt/network.conf"
)

// features returns nil if libvirt cannot tell. It caches nothing, so that it sees a package that the user has just installed.
func (c *conn) features(accelerated bool) (*hostplan.Features, error) {
	doc, err := c.domainCapabilities(accelerated)
	if err != nil {
		return nil, ignoreAnswer(err)
	}
	return c.featuresFrom(doc, accelerated)
}

func virtType(accelerated bool) golibvirt.OptString {
	if accelerated {
		return golibvirt.OptString{"kvm"}
	}
	return golibvirt.OptString{"qemu"}
}

func (c *conn) domainCapabilities(accelerated bool) (*libvirtxml.DomainCaps, error) {
	return parseXML[libvirtxml.DomainCaps](c.ConnectGetDomainCapabilities(nil, golibvirt.OptString{guestArch}, golibvirt.OptString{"q35"}, virtType(accelerated), 0))
}

func (c *conn) featuresFrom(doc *libvirtxml.DomainCaps, accelerated bool) (*hostplan.Features, error) {
	features := &hostplan.Features{UEFI: doc.OS == nil || allows(doc.OS.Enums, "firmware", "efi"), TPM: true}
	if doc.Devices != nil && doc.Devices.TPM != nil {
		features.TPM = allows(doc.Devices.TPM.Enums, "backendModel", "emulator")
	}
	model := hostModel(doc)
	if model == nil {
		return features, nil
	}
	text, err := model.Marshal()
	if err != nil {
		return nil, err
	}
	// The baseline of one CPU is that CPU. This call is the only one that lists the flags which its model implies.
	text, err = c.ConnectBaselineHypervisorCPU(nil, golibvirt.OptString{guestArch}, nil, virtType(accelerated), []string{text}, uint32(golibvirt.ConnectBaselineCPUExpandFeatures))
	if err != nil {
		return features, ignoreAnswer(err)
	}
	var expanded libvirtxml.DomainCPU
	if err := expanded.Unmarshal(text); err != nil {
		return nil, err
	}
	features.CPU = map[string]bool{}
	for _, flag := range expanded.Features {
		features.CPU[flag.Name] = flag.Policy == "require"
	}
	return features, nil
}

// allows reports whether the named enum has a value. If libvirt is too old to report that enum, the answer is yes.
func allows(enums []libvirtxml.DomainCapsEnum, name, value string) bool {
	return !slices.ContainsFunc(enums, func(e libvirtxml.DomainCapsEnum) bool { return e.Name == name && !slices.Contains(e.Values, value) })
}

// hostModel returns the best CPU that the host can give to a guest, or nil.
func hostModel(doc *libvirtxml.DomainCaps) *libvirtxml.DomainCPU {
	if doc.CPU == nil {
		return nil
	}
	for _, mode := range doc.CPU.Modes {
		if mode.Name == "host-model" && len(mode.Models) > 0 {
			cpu := &libvirtxml.DomainCPU{Mode: "custom", Model: &libvirtxml.DomainCPUModel{Value: mode.Models[0].Name}, Vendor: mode.Vendor}
			for _, flag := range mode.Features {
				cpu.Features = append(cpu.Features, libvirtxml.DomainCPUFeature(flag))
			}
			return cpu
		}
	}
	return nil
}

// findInterface says whether the host has a network interface. version is libvirt's.
func (p *Provider) findInterface(c *conn, name string, version uint64) (hostplan.Presence, error) {
	_, err := c.InterfaceLookupByName(name)
	switch code := errorCode(err); {
	case err == nil:
		return hostplan.Present, nil
	case code == 0:
		return hostplan.Unknown, err
	case code == golibvirt.ErrNoInterface && version >= udevInterfacesSince:
		return hostplan.Missing, nil
	case transport.IsLocal(p.uri):
		// libvirt's interface driver is optional. This process sees the same interfaces, unless it runs in a container.
		if _, err := net.InterfaceByName(name); err == nil {
			return hostplan.Present, nil
		}
		return hostplan.Unseen, nil
	case code == golibvirt.ErrNoInterface:
		return hostplan.Unseen, nil
	}
	return hostplan.Unknown, nil
}

// nftables says which back end libvirt's networks use. No call reports it.
func (p *Provider) nftables(caps *capabilities, version uint64) hostplan.Nftables {
	if version < nftablesSince {
		return hostplan.NftablesOff
	}
	var conf []byte
	if transport.IsLocal(p.uri) {
		conf, _ = os.ReadFile(networkConf) // on Fedora, only root can read it
	}
	return nftablesFrom(conf, caps)
}

// The stock network.conf has the build's default in a comment: #firewall_backend = "nftables".
var (
	backendSetting = regexp.MustCompile(`(?m)^\s*firewall_backend\s*=\s*["'](\w+)`)
	backendDefault = regexp.MustCompile(`(?m)^#firewall_backend = "(\w+)`)
)

// nftablesFrom reads the back end from network.conf. Without that file, it goes by the distribution: Fedora and RHEL 10
// default to nftables, and Debian and RHEL 9 to iptables.
func nftablesFrom(conf []byte, caps *capabilities) hostplan.Nftables {
	for _, pattern := range []*regexp.Regexp{backendSetting, backendDefault} {
		switch match := pattern.FindSubmatch(conf); {
		case match == nil:
		case string(match[1]) == "nftables":
			return hostplan.NftablesOn
		default:
			return hostplan.NftablesOff
		}
	}
	if caps.security == hostplan.SELinux && (caps.rhel == 0 || caps.rhel >= 10) {
		return hostplan.NftablesByDefault
	}
	return hostplan.NftablesOff
}

// surveyFeatures adds to a survey what a plan for the stack needs to know about the optional parts of the host.
func (p *Provider) surveyFeatures(c *conn, host *hostplan.Host, bridges []string, needsFeatures bool) error {
	caps, err := p.capabilities(c)
	if err != nil {
		return err
	}
	version, err := c.ConnectGetLibVersion()
	if err != nil {
		return err
	}
	if needsFeatures {
		if host.Features, err = c.features(caps.accelerated); err != nil {
			return err
		}
	}
	if host.Nftables = p.nftables(caps, version); host.Nftables != hostplan.NftablesOff {
		bridges = append(bridges, hostplan.DockerBridge)
	}
	host.Interfaces = map[string]hostplan.Presence{}
	for _, name := range bridges {
		if host.Interfaces[name], err = p.findInterface(c, name, version); err != nil {
			return err
		}
	}
	return nil
}

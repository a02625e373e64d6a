package stack

import "cmp"

// Libvirt names the hypervisor, or several of them. For a stack on OpenStack, URI is empty.
type Libvirt struct {
	// URI and Pool are those of the first host, if there are Hosts.
	URI   string          `yaml:"uri" is:"text"`
	Pool  string          `yaml:"pool" is:"object" default:"default"`
	Hosts map[string]Host `yaml:"hosts" keys:"name"`
	// HostNames lists the keys of Hosts in the order of the file.
	HostNames []string `yaml:"-"`
	// Gateway is set only if there are Hosts.
	Gateway Gateway `yaml:"gateway"`
}

// Host is one of several hypervisors. As a short form, the file may give only the URI.
type Host struct {
	URI  string `yaml:"uri" is:"text" need:"alone"`
	Pool string `yaml:"pool" is:"object"`
	// Address is where the other hosts reach this one.
	Address string `yaml:"address" is:"host"`
}

// Gateway is the settings of the guests that join the stack's own networks across its hosts.
type Gateway struct {
	Image Image `yaml:"image"`
	// Port is the UDP port of the tunnels. If it is 0, Drover chooses one. QEMU does not run as root, so it cannot use a lower port.
	Port int `yaml:"port" range:"1024 65535"`
}

// Placement says how the hosts of a group's machines are chosen.
type Placement string

// The placements.
const (
	Spread Placement = "spread"
	Pack   Placement = "pack"
)

const (
	// MaxHosts is the largest number of hypervisors in a stack.
	MaxHosts     = 64
	gatewayImage = "debian-13"
)

// libvirt decodes the key `libvirt`. With --uri, the stack has only that hypervisor.
func (l *loader) libvirt(root *node) Libvirt {
	n := root.at("libvirt")
	uri, hosts := n.at("uri"), n.at("hosts")
	overridden := uri != nil && uri.source.name == "--uri"
	if hosts == nil {
		l.refuseKeys(n, needsHosts, "gateway")
	}
	if hosts == nil || overridden {
		dropKey(n, "gateway") // Its image is not needed.
	}
	out := decode[Libvirt](l, n)
	switch {
	case hosts == nil:
		return out
	case overridden:
		for _, entry := range hosts.entries() {
			if host := out.Hosts[entry.name]; host.URI == out.URI {
				out.Pool = cmp.Or(host.Pool, out.Pool)
			}
		}
		return Libvirt{URI: out.URI, Pool: out.Pool}
	case uri != nil:
		l.problem(uri, "a stack cannot have both uri and hosts: remove one, or set it to null")
	}
	l.finishHosts(&out, hosts)
	if image := n.at("gateway", "image"); image == nil {
		out.Gateway.Image = Image{Source: gatewayImage, Written: gatewayImage}
	} else if out.Gateway.Image.None {
		l.problem(image, "must be an image that has cloud-init: remove the key to use %s", gatewayImage)
	}
	return out
}

// finishHosts checks the hosts, and fills in their defaults.
func (l *loader) finishHosts(out *Libvirt, hosts *node) {
	entries := hosts.entries()
	if len(entries) == 0 {
		l.problem(hosts, "%s", needsAHost)
		return
	}
	if len(entries) > MaxHosts {
		l.problem(hosts, "exceeds the limit of %d hosts", MaxHosts)
	}
	owners := map[string]string{}
	for _, entry := range entries {
		host := out.Hosts[entry.name]
		host.Pool = cmp.Or(host.Pool, out.Pool)
		out.Hosts[entry.name], out.HostNames = host, append(out.HostNames, entry.name)
		_, isCloud := ParseOpenStackURI(host.URI)
		switch uri := entry.at("uri"); {
		case uri == nil:
		case isCloud:
			l.problem(uri, "names a cloud: each host must be a libvirt hypervisor")
		case owners[host.URI] != "":
			l.problem(uri, "is also the URI of %s: list each hypervisor once", owners[host.URI])
		default:
			owners[host.URI] = entry.name
			l.checkURI(uri, host.URI)
		}
	}
	first := out.Hosts[out.HostNames[0]]
	out.URI, out.Pool = first.URI, first.Pool
}

const needsAHost = "needs a host, such as `kvm1: {uri: qemu+ssh://kvm1/system}`"

const needsHosts = "applies only to a stack on several hypervisors: list them under `libvirt.hosts`, or set this key to null"

// checkPlacement checks `host` against the hosts of the file, even if --uri overrides them.
func (c *checker) checkPlacement(ms machineSet) {
	hosts := c.root.at("libvirt", "hosts")
	if hosts == nil {
		c.refuseKeys(ms.node, needsHosts, "host", "placement")
		return
	}
	if host := ms.node.at("host"); ms.settings.Host != "" && hosts.valid() && !hosts.has(host.text()) {
		var names []string
		for _, entry := range hosts.entries() {
			names = append(names, entry.name)
		}
		c.problem(host, "there is no host %q under libvirt.hosts%s", host.text(), suggest(host.text(), names))
	}
}

// urisFor lists the hypervisors on which a machine may be placed.
func (v Libvirt) urisFor(s Settings) (uris []string) {
	if len(v.Hosts) == 0 {
		return []string{v.URI}
	}
	for _, name := range v.HostNames {
		if s.Host == "" || s.Host == name {
			uris = append(uris, v.Hosts[name].URI)
		}
	}
	return uris
}

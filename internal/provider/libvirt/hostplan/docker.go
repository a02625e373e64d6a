package hostplan

// When Docker turns IP forwarding on, it sets the policy of iptables' FORWARD chain to DROP. libvirt's iptables back end
// accepts the guests' traffic in that same chain. Its nftables back end has a table of its own, which cannot overrule the drop.

import (
	"slices"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/stack"
)

// DockerBridge is the interface that shows that Docker has run on a host.
const DockerBridge = "docker0"

// Nftables says whether libvirt's networks use the nftables back end.
type Nftables int

// The answers.
const (
	NftablesOff Nftables = iota
	// NftablesByDefault means that it is the distribution's default, and that Drover cannot read the host's own setting.
	NftablesByDefault
	NftablesOn
)

const useIptables = "on the hypervisor, run `sudo sed -i 's/^#*firewall_backend *=.*/firewall_backend = \"iptables\"/' /etc/libvirt/network.conf`, " +
	"and then `sudo systemctl try-restart virtnetworkd libvirtd`"

// dockerConflict describes the conflict with Docker, or returns "" if the host does not have it.
func (h *Host) dockerConflict() string {
	if h.Interfaces[DockerBridge] != Present || h.Nftables == NftablesOff {
		return ""
	}
	text := "Docker's firewall rules can cut guests off from the internet, because libvirt uses nftables"
	if h.Nftables == NftablesByDefault {
		text += " on this kind of host, unless you have changed that"
	}
	return text
}

// warnAboutDocker warns when the plan creates a network that needs forwarding.
func (p planner) warnAboutDocker() {
	forwards := func(n record.Network) bool {
		return !n.Borrowed() && n.Mode != stack.Isolated && p.Survey.Networks[n.Name].UUID == ""
	}
	if conflict := p.host.dockerConflict(); conflict != "" && slices.ContainsFunc(p.Next.Networks, forwards) {
		p.Warn("%s: %s", conflict, useIptables)
	}
}

func (h *Host) dockerFindings() []provider.Finding {
	if conflict := h.dockerConflict(); conflict != "" {
		return []provider.Finding{{Check: "firewall", Level: provider.Warning, Detail: conflict, Remedy: useIptables}}
	}
	return nil
}

package plan

// A layer is baked by a temporary stack with one machine: its builder. The builder has its own record, keys and network.
// So it gets nothing secret of the stack that needs the layer, and it can run before that stack is changed.

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"strings"

	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/stack"
)

const (
	// BuilderGroup is the group of a builder's machine.
	BuilderGroup = "builder"
	// BuilderUser is the account with which Drover logs in to it. It is removed from the layer.
	BuilderUser = "drover-bake"

	emulatedRef seal.Ref = "code:emulated"
)

var emulated = regexp.MustCompile(`<domain\s[^>]*\btype\s*=\s*["']qemu["']`)

// BuilderName returns the name of the stack that bakes those steps. Two runs that need the same layer wait for the same stack's lock.
func BuilderName(owner, steps string) string {
	return fmt.Sprintf("bake-%.5x", sha256.Sum256([]byte(owner+"\x00"+steps)))
}

// BuilderStack returns the builder of one of a stack's layers, and the texts that it refers to.
func BuilderStack(s *spec.Stack, texts seal.Texts, bake Bake) (*spec.Stack, seal.Texts) {
	from, name := &s.Profiles[bake.Profile], BuilderName(s.Owner, bake.Steps)
	profile := spec.Profile{
		Image: from.Image, Size: from.Size, FirstBoot: from.Bake.FirstBoot(), OnChange: stack.Provision,
		Hardware:  spec.Hardware{Firmware: from.Hardware.Firmware},
		Readiness: spec.Readiness{Wait: stack.WaitProvisioned, Timeout: from.Readiness.Timeout},
	}
	profile.FirstBoot.Guest, profile.FirstBoot.Addressing, profile.FirstBoot.User = stack.CloudInit, stack.DHCP, BuilderUser
	// The rest of `xml` may give a machine devices that only one can have. This part is needed on a host whose KVM does not work.
	if emulated.MatchString(texts[from.XML]) {
		texts = maps.Clone(texts)
		profile.XML, texts[emulatedRef] = emulatedRef, "<domain type='qemu'/>"
	}
	network := s.Networks[0]
	if from.Server != nil {
		profile.Server, network = builderServer(s, *from.Server)
	}
	if !network.Borrowed() || from.Server == nil && !hasOutsideDHCP(s, bake) {
		network = spec.Network{Mode: cmp.Or(network.Mode, stack.NAT), MTU: network.MTU, DNS: network.DNS, External: network.External}
	}
	return &spec.Stack{
		Version: s.Version, Name: name, Target: BuilderTarget(s.Target, bake), Owner: s.Owner, SSHFrom: s.SSHFrom, Sealed: s.Sealed,
		Networks: []spec.Network{network}, Groups: []string{BuilderGroup}, Profiles: []spec.Profile{profile},
		Machines: []spec.Machine{{Hostname: name + "-" + BuilderGroup, Group: BuilderGroup, NICs: []spec.NIC{{}}}},
	}, texts
}

// BuilderTarget returns the hypervisor on which a layer is baked.
func BuilderTarget(target spec.Target, bake Bake) spec.Target {
	if bake.Host.Name != "" {
		return target.On(bake.Host)
	}
	return target
}

// hasOutsideDHCP reports whether the machine that needs a layer gets its address from a DHCP server that is not in its stack.
func hasOutsideDHCP(s *spec.Stack, bake Bake) bool {
	group, _, _ := strings.Cut(strings.TrimSuffix(bake.Name, "@"+bake.Host.Name), ".")
	boot := s.Profiles[bake.Profile].FirstBoot
	return boot.Addressing == stack.DHCP && boot.NetworkConfig == "" && len(findDHCPServers(s)[group]) == 0
}

// builderServer returns a builder's settings on OpenStack, and the network that its own is modelled on. It leaves out what only one
// server can have at a time, and the keypair.
func builderServer(s *spec.Stack, server spec.Server) (*spec.Server, spec.Network) {
	network, floating := s.Networks[0], floatingNetwork(&server)
	if server.Port != "" {
		network = spec.Network{Existing: spec.NetworkOfPort + server.Port}
	}
	// A route or a jump host that leads to the stack's own network does not lead to the builder's. Only a floating IP does.
	if !network.Borrowed() && network.Mode != stack.Isolated {
		floating = cmp.Or(floating, network.External)
		for _, other := range s.Profiles {
			floating = cmp.Or(floating, floatingNetwork(other.Server))
		}
		floating = cmp.Or(floating, spec.OnlyExternalNetwork)
	}
	server.FloatingNetwork, server.FloatingAddress = floating, netip.Addr{}
	server.Keypair, server.Port, server.Group, server.Policy = "", "", "", ""
	return &server, network
}

// floatingNetwork names the network of a server's floating IP, or returns "" if it has none.
func floatingNetwork(server *spec.Server) string {
	if server.FloatingAddress.IsValid() {
		return spec.NetworkOfAddress + server.FloatingAddress.String()
	}
	return server.FloatingNetwork
}

// removeBuilders plans the removal of the builders that earlier runs have left. They hold nothing of the user's, so that needs no consent.
func (p *planner) removeBuilders() {
	for _, other := range p.Others {
		if other.Builder != nil && other.Builder.For == p.Name {
			p.change(Change{Action: Remove, Kind: Builder, Name: other.Stack, Host: other.Here, Reasons: []string{"left by a bake that did not finish"}})
		}
	}
}

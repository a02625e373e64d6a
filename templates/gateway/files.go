package gateway

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/netip"
	"slices"

	"github.com/drover-vm/drover/internal/ipv4"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/shell"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/templates"
	"github.com/drover-vm/drover/templates/role"
)

const (
	programPath = "/usr/local/sbin/drover-gateway"
	configPath  = "/etc/drover/gateway.json"
	unit        = "drover-gateway.service"

	// Apply is the command that puts the Files to use, now and at each boot.
	Apply = "{ test -L /etc/systemd/system/multi-user.target.wants/" + unit + " || systemctl enable --quiet " + unit + "; } && sync && " +
		programPath + " apply " + configPath
)

// insideSubnet has the gateways' addresses inside WireGuard.
var insideSubnet = netip.MustParsePrefix("169.254.128.0/17")

// config is what gateway.py reads.
type config struct {
	PrivateKey string       `json:"privateKey"`
	Port       int          `json:"port"`
	Inside     netip.Prefix `json:"inside"`
	Uplink     uplink       `json:"uplink"`
	Networks   []network    `json:"networks"`
	Peers      []peer       `json:"peers"`
}

type uplink struct {
	MAC     string `json:"mac"`
	Address string `json:"address"`
	Router  string `json:"router"`
}

type network struct {
	// ID is the VXLAN's. MAC is that of the gateway's port.
	ID        int        `json:"id"`
	MAC       string     `json:"mac"`
	MTU       int        `json:"mtu"`
	Router    netip.Addr `json:"router,omitzero"`
	RouterMAC string     `json:"routerMAC,omitempty"`
}

type peer struct {
	Host      string     `json:"host"`
	PublicKey string     `json:"publicKey"`
	Outside   netip.Addr `json:"outside"`
	Inside    netip.Addr `json:"inside"`
	// Guest is the address of the peer's first interface, if that is on Networks[0]. A ping to it takes the same way as the guests' packets.
	Guest netip.Addr `json:"guest,omitzero"`
}

// Files returns the files of one of a record's gateways. With a lost secret, as in an offline stack, the keys are masked.
func Files(rec *record.Record, self *record.Machine, secret record.Secret) []role.File {
	key := func(bytes []byte) string {
		if secret.Lost() {
			return seal.Mask
		}
		return base64.StdEncoding.EncodeToString(bytes)
	}
	c := config{
		PrivateKey: key(secret.TunnelKey(self.Host()).Bytes()), Port: rec.Tunnel.Port, Inside: netip.PrefixFrom(inside(self), insideSubnet.Bits()),
		Uplink: uplink{MAC: uplinkMAC, Address: uplinkAddress + "/24", Router: uplinkRouter}, Peers: []peer{},
	}
	for _, port := range self.NICs[1:] {
		n := rec.Network(port.Network)
		// The ID must not depend on the other networks, since a gateway that is out of reach keeps its old files.
		sum := sha256.Sum256([]byte(n.UUID))
		c.Networks = append(c.Networks, network{
			ID: int(sum[0])<<16 | int(sum[1])<<8 | int(sum[2]), MAC: port.MAC, MTU: cmp.Or(n.MTU, 1500), Router: n.Gateway, RouterMAC: n.RouterMAC,
		})
	}
	for i := range rec.Gateways {
		other := &rec.Gateways[i]
		if other.Host() == self.Host() {
			continue
		}
		p := peer{
			Host: other.Host(), PublicKey: key(secret.TunnelKey(other.Host()).PublicKey().Bytes()), Outside: rec.Tunnel.Addresses[other.Host()], Inside: inside(other),
		}
		if !rec.Network("").Borrowed() {
			p.Guest = other.NICs[0].Address
		}
		c.Peers = append(c.Peers, p)
	}
	text, _ := json.MarshalIndent(c, "", "  ") // JSON can encode every value of these types.
	return []role.File{
		{Path: programPath, Mode: 0o755, Content: guestFiles.Text("gateway.py")},
		{Path: "/etc/systemd/system/" + unit, Mode: 0o644, Content: guestFiles.Text(unit)},
		{Path: configPath, Mode: 0o600, Content: string(text) + "\n"},
	}
}

func inside(m *record.Machine) netip.Addr { return ipv4.Add(insideSubnet.Addr(), m.Index+1) }

// ForSeed returns what a gateway's seed is rendered from. The seed has the files, so that a new gateway works even before Drover logs in.
// It names no other machine, and leaves the ports to gateway.py.
func ForSeed(m templates.Machine, files []role.File) templates.Machine {
	m.Self, m.Profile, m.Texts, m.PeerVariables = new(*m.Self), new(*m.Profile), maps.Clone(m.Texts), new("")
	m.Self.NICs = m.Self.NICs[:1]
	boot := &m.Profile.FirstBoot
	for _, f := range files {
		ref := seal.Ref("code:" + f.Path)
		m.Texts[ref], boot.Files = f.Content, append(slices.Clip(boot.Files), spec.File{Path: f.Path, Mode: f.Mode, Content: ref})
	}
	const start seal.Ref = "code:start"
	m.Texts[start], boot.Run = Apply, []seal.Ref{start}
	return m
}

// Path says how far a gateway's packets get towards another gateway.
type Path string

// The paths.
const (
	Open Path = "open"
	// Closed means that nothing passes. With OnlySmall, packets of the networks' full size do not.
	Closed    Path = "closed"
	OnlySmall Path = "only-small"
	// NotBridged means that the tunnel works, but frames do not get from the stack's network into it, or out of it.
	NotBridged Path = "not-bridged"
)

// Check returns the command that tries the paths to those hosts. It prints a JSON object with the Path of each.
func Check(hosts []string) string {
	return shell.Join(append([]string{programPath, "check", configPath}, hosts...)...)
}

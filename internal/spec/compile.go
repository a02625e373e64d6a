package spec

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/stack"
)

// Locate returns a spec that only says where the stack lives, which is all that removing it needs.
func Locate(s *stack.Stack) *Stack {
	return &Stack{
		Version: Version,
		Name:    s.Name,
		Target:  Target{URI: uri(s), Pool: s.Libvirt.Pool, Jump: s.SSH.Jump, JumpKey: s.SSH.Key},
		Sealed:  seal.NewBox(),
	}
}

// Compile turns a loaded stack file into a spec, sealing its secrets with key.
func Compile(s *stack.Stack, key seal.Key) *Stack {
	c := compiler{source: s, out: Locate(s), key: key, refs: map[sealedText]seal.Ref{}, profiles: map[string]int{}}
	c.out.OwnKeys, c.out.TTL = s.OwnKeys, s.TTL
	for _, from := range s.SSH.From {
		c.out.SSHFrom = append(c.out.SSHFrom, from.Subnet)
	}
	c.out.Networks = append(c.out.Networks, network("", s.Network))
	for _, name := range sortedKeys(s.Networks) {
		c.out.Networks = append(c.out.Networks, network(name, s.Networks[name]))
	}
	for _, group := range s.Groups {
		c.out.Groups = append(c.out.Groups, group.Name)
		for _, m := range group.Machines {
			c.out.Machines = append(c.out.Machines, c.machine(group, m))
		}
	}
	c.out.Inventory = Inventory{
		Path: s.Inventory.Path, Format: s.Inventory.Format, Vars: c.vars(s.Inventory.Vars), Groups: s.Inventory.Groups,
	}
	return c.out
}

// Digest is equal for two specs that ask for the same machines, whoever compiled them with the same key.
func (s *Stack) Digest() string {
	shared := *s
	shared.OwnKeys, shared.Inventory.Path, shared.Target.JumpKey = nil, "", ""
	shared.Sealed = seal.Box{} // each Ref already stands for its text
	sum := sha256.Sum256(marshal(shared))
	return hex.EncodeToString(sum[:12])
}

type sealedText struct {
	class seal.Class
	text  string
}

type compiler struct {
	source   *stack.Stack
	out      *Stack
	key      seal.Key
	refs     map[sealedText]seal.Ref
	profiles map[string]int
}

func (c *compiler) seal(class seal.Class, text string) seal.Ref {
	ref, ok := c.refs[sealedText{class, text}]
	if !ok {
		ref = c.out.Sealed.Put(c.key, class, text)
		c.refs[sealedText{class, text}] = ref
	}
	return ref
}

func (c *compiler) secret(s stack.Secret) seal.Ref  { return c.seal(seal.Secret, s.Reveal()) }
func (c *compiler) content(s stack.Secret) seal.Ref { return c.seal(seal.Content, s.Reveal()) }
func (c *compiler) code(text string) seal.Ref       { return c.seal(seal.Code, text) }

func (c *compiler) vars(vars stack.Vars) seal.Ref {
	if len(vars) == 0 {
		return ""
	}
	return c.seal(seal.Content, string(marshal(vars)))
}

func network(key string, n stack.Network) Network {
	out := Network{
		Key: key, Mode: n.Mode, CIDR: n.CIDR, Domain: n.Domain, MTU: n.MTU,
		Existing: n.Existing, Bridge: n.Bridge, Gateway: n.Gateway, DNS: n.DNS, External: n.External,
	}
	for _, r := range n.Reserved {
		out.Reserved = append(out.Reserved, Range(r))
	}
	return out
}

func (c *compiler) machine(group stack.Group, m stack.Machine) Machine {
	out := Machine{
		Hostname: m.Hostname, Group: group.Name, Index: m.Index, Suffix: m.Name, Vars: c.vars(m.Vars),
		NICs: []NIC{{MAC: string(m.MAC), Address: m.Address, Offset: m.AddressOffset}},
	}
	if group.Counted {
		out.Suffix = strconv.Itoa(m.Index)
	}
	for _, nic := range m.NICs {
		out.NICs = append(out.NICs, NIC{
			Network: nic.Network, MAC: string(nic.MAC), Address: nic.Address, Offset: nic.AddressOffset, Model: nic.Model,
		})
	}
	profile := c.profile(m.Settings)
	if c.source.OpenStack != nil {
		profile.addServer(m.OpenStack)
	}
	text := string(marshal(profile))
	index, seen := c.profiles[text]
	if !seen {
		index = len(c.out.Profiles)
		c.profiles[text] = index
		c.out.Profiles = append(c.out.Profiles, profile)
	}
	out.Profile = index
	return out
}

func (c *compiler) profile(s stack.Settings) Profile {
	hardware := Hardware{Boot: s.Boot, Firmware: s.Firmware, TPM: s.TPM, VNC: s.VNC, Autostart: s.Autostart}
	for _, name := range sortedKeys(s.Disks) {
		hardware.Disks = append(hardware.Disks, Disk{Name: name, Size: int64(s.Disks[name].Size), Bus: s.Disks[name].Bus})
	}
	return Profile{
		Image:     c.image(s.Image),
		CDROM:     c.image(s.CDROM),
		Size:      Size{CPUs: s.CPUs, Memory: int64(s.Memory), Disk: int64(s.Disk)},
		Hardware:  hardware,
		FirstBoot: c.firstBoot(s),
		Roles:     c.roles(s.Roles),
		Readiness: c.readiness(s),
		XML:       c.code(s.XML),
		OnChange:  s.OnChange,
	}
}

func (c *compiler) image(i stack.Image) Image {
	if i.Existing != "" {
		return Image{Label: i.Existing, Existing: i.Existing}
	}
	out := Image{Label: i.Written, Source: c.code(i.Source), Local: filepath.IsAbs(i.Source), SHA256: i.SHA256}
	if u, err := url.Parse(i.Source); err == nil && u.Host != "" {
		out.Label = (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}).String()
	}
	return out
}

func (c *compiler) firstBoot(s stack.Settings) FirstBoot {
	out := FirstBoot{Guest: s.Guest, Addressing: s.Addressing}
	if s.Guest == stack.NoGuest {
		return out
	}
	out.User, out.Password, out.SSHPassword = s.User, c.secret(s.Password), s.SSHPassword
	out.AuthorizedKeys, out.OwnKeys = s.AuthorizedKeys, s.AuthorizedKeys == nil
	out.Packages = s.Packages
	out.NetworkConfig = c.code(s.NetworkConfig.Text)
	out.Ignition = c.code(s.Ignition.Text)
	for _, part := range s.CloudInit {
		out.CloudInit = append(out.CloudInit, c.code(part.Text))
	}
	if len(s.Env) > 0 {
		out.Env = map[string]seal.Ref{}
	}
	for name, value := range s.Env {
		out.Env[name] = c.content(value)
	}
	for _, path := range sortedKeys(s.Files) {
		f := s.Files[path]
		out.Files = append(out.Files, File{Path: path, Content: c.content(f.Content), Mode: uint32(f.Mode), Owner: f.Owner})
	}
	for _, command := range s.Run {
		out.Run = append(out.Run, c.code(command))
	}
	return out
}

func (c *compiler) readiness(s stack.Settings) Readiness {
	out := Readiness{After: s.After, Wait: s.Wait, Timeout: s.Timeout, Settle: s.Settle, Reboot: s.Reboot}
	for _, name := range sortedKeys(s.Probes) {
		p := s.Probes[name]
		out.Probes = append(out.Probes, Probe{
			Name: name, Port: p.Port, Path: c.code(p.HTTP + p.HTTPS), TLS: p.HTTPS != "", Verify: p.Verify, Status: p.Status,
			Command: c.code(p.Command),
		})
	}
	return out
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

// marshal encodes one of this package's own types, which cannot fail.
func marshal[T Stack | Profile | stack.Vars](value T) []byte {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return text
}

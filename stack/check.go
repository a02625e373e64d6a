package stack

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// checker finds the problems that involve more than one key, such as two machines with the same address.
type checker struct {
	*loader
	stack       *Stack
	root        *node
	machineSets []machineSet
	// groups holds each group's machines. groupNames lists the groups in the order of the file.
	groups     map[string][]Machine
	groupNames []string
	// unaddressed maps a group to the hostname of one of its machines whose address is unknown until it boots.
	// A group with no such machine has no entry.
	unaddressed map[string]string
	// summed has the lists of `cloud_init` entries that were already added up.
	summed map[string]bool
}

func newChecker(l *loader, s *Stack, root *node, machineSets []machineSet) *checker {
	c := &checker{loader: l, stack: s, root: root, machineSets: machineSets, groups: map[string][]Machine{}, unaddressed: map[string]string{}, summed: map[string]bool{}}
	for _, g := range s.Groups {
		c.groups[g.Name] = g.Machines
		c.groupNames = append(c.groupNames, g.Name)
		for _, m := range g.Machines {
			configured := len(m.Configured) > 0 && m.Configured[0].Address.IsValid()
			if s.Network.Borrowed() && !configured && !m.Address.IsValid() && m.AddressOffset == 0 && m.Addressing != Static {
				c.unaddressed[g.Name] = m.Hostname
			}
		}
	}
	return c
}

func (c *checker) isGroup(name string) bool {
	_, ok := c.groups[name]
	return ok
}

// checkGroups checks that each name in a list is a group of the stack.
func (c *checker) checkGroups(names *node) {
	for _, n := range names.entries() {
		if now := c.root.at("moved", n.text()).text(); !n.bad && !c.isGroup(n.text()) && c.isGroup(now) {
			c.reject(n, "the group %s is now named %s: change it here too", n.text(), now)
		} else if !n.bad && !c.isGroup(n.text()) {
			c.reject(n, "there is no group %q%s", truncate(n.text()), suggest(n.text(), c.groupNames))
		}
	}
}

func (c *checker) checkSettings(ms machineSet) {
	n, s := ms.node, ms.settings
	if !n.has("image") && s.OpenStack.BootVolume.Existing == "" && len(ms.machines) > 0 {
		c.problem(n, "needs an image: a path, a URL, a catalog name such as debian-12, or none")
	}
	if guest := n.at("guest"); guest == nil || !guest.bad {
		c.checkGuest(ms)
	}
	if s.SSHPassword && !n.has("password") {
		c.problem(n.at("ssh_password"), "is true, but %s has no password: set `password`, or set `ssh_password: false`", ms.describe())
	}
	c.checkGroups(n.at("after"))
	if s.Addressing == Static {
		c.refuseKeys(n, "replaces the network settings that `addressing: static` writes: set only one of the two", "network_config")
	}
	for i, item := range n.at("boot").entries() {
		if slices.Index(s.Boot, s.Boot[i]) < i {
			c.problem(item, "%s is listed twice", s.Boot[i])
		} else if s.Boot[i] == BootCDROM && (!n.has("cdrom") || s.CDROM.None) && s.XML == "" {
			c.problem(item, "%s has no cdrom to boot from", ms.describe())
		}
	}
	c.checkFiles(ms)
	c.checkBake(ms)
	c.checkPlacement(ms)
	c.checkMounts(ms)
	c.checkProvisioning(ms)
	for _, probe := range n.at("probes").entries() {
		c.checkProbe(ms, probe)
	}
}

// checkGuest refuses the keys that the guest would silently ignore.
func (c *checker) checkGuest(ms machineSet) {
	n, s := ms.node, ms.settings
	because := func(why string) string {
		return fmt.Sprintf("does not apply to %s, whose guest is %s: %s; if the key is inherited, set it to null", ms.describe(), s.Guest, why)
	}
	switch s.Guest {
	case CloudInit:
		c.refuseKeys(n, because("only Ignition reads it"), "ignition")
		c.checkUserData(ms)
	case Ignition:
		c.checkIgnitionOverrides(ms)
		c.refuseKeys(n, because("Ignition installs no packages"), "packages")
		c.refuseKeys(n, because("Ignition runs only once for each disk, so it would not configure a machine that starts from a layer"), "bake")
		c.refuseKeys(n, because("only cloud-init reads it"), "cloud_init", "network_config")
		for _, r := range ms.roles() {
			if r.needsCloudInit {
				c.problem(r.node, "%s", because("the role needs cloud-init"))
			}
		}
	case NoGuest:
		// `user` and `authorized_keys` are allowed. They may come from defaults that other groups need, and they request no action.
		why := because("Drover does not configure it")
		c.refuseKeys(n, why, "password", "packages", "cloud_init", "network_config", "ignition", "env", "files", "run", "outputs", "mounts", "bake")
		for _, role := range n.at("roles").entries() {
			c.problem(role, "%s", why)
		}
		if s.Addressing == Static {
			c.problem(n.at("addressing"), "%s", why)
		}
		if s.Reboot {
			c.problem(n.at("reboot"), "%s", because("Drover cannot log in to it"))
		}
		if s.Wait == WaitSSH || s.Wait == WaitProvisioned {
			c.problem(n.at("wait"), "Drover cannot log in to %s, whose guest is none: set `wait` to started or address, and probe a port", ms.describe())
		}
	}
}

func (c *checker) checkProbe(ms machineSet, n *node) {
	switch {
	case n.has("command"):
		c.refuseKeys(n, "cannot be used with command", "port", "http", "https", "status", "verify")
		if command := n.at("command"); strings.TrimSpace(command.text()) == "" {
			c.problem(command, "is empty")
		} else if ms.settings.Guest == NoGuest {
			c.problem(command, "Drover cannot log in to %s, whose guest is none: probe a port", ms.describe())
		}
	case !n.has("port"):
		c.problem(n, "needs a port or a command")
	default:
		c.checkRequest(n, "verify")
	}
}

// checkRequest checks the HTTP keys that probes and health checks share. tlsKey is a key that is allowed only with https.
func (c *checker) checkRequest(n *node, tlsKey string) {
	if n.has("https") {
		c.refuseKeys(n, "give either http or https", "http")
		return
	}
	c.refuseKeys(n, "applies only with https", tlsKey)
	if !n.has("http") {
		c.refuseKeys(n, "applies only with http or https", "status")
	}
}

// ansibleGroups are the groups that every inventory already has.
var ansibleGroups = []string{"all", "ungrouped"}

func (c *checker) checkNames() {
	owners := map[string]string{}
	for _, ms := range c.machineSets {
		for _, m := range ms.machines {
			if owner, taken := owners[m.Hostname]; taken {
				c.problem(ms.node, "the hostname %s is taken by a machine of group %s", m.Hostname, owner)
			} else if len(m.Hostname) > maxLabel && m.Name == "" {
				c.problem(ms.node, "the hostname %s is longer than %d characters: shorten the stack's name or the group's", truncate(m.Hostname), maxLabel)
			}
			owners[m.Hostname] = ms.group
		}
	}
	for _, group := range c.root.at("groups").entries() {
		if slices.Contains(ansibleGroups, group.name) {
			c.problem(group, "is one of Ansible's own groups: choose another name")
		}
	}
}

func (c *checker) checkInventory() {
	inventory := &c.stack.Inventory
	if n := c.root.at("inventory", "path"); n.valid() {
		c.checkInventoryPath(n)
	}
	hosts := map[string]bool{}
	for _, machines := range c.groups {
		for _, m := range machines {
			hosts[m.Hostname] = true
		}
	}
	choices := slices.Concat(c.groupNames, slices.Sorted(maps.Keys(inventory.Groups)), slices.Sorted(maps.Keys(hosts)))
	nesting := graph{}
	for _, group := range c.root.at("inventory", "groups").entries() {
		if c.isGroup(group.name) || slices.Contains(ansibleGroups, group.name) {
			c.problem(group, "is already a group: choose another name")
			continue
		}
		for i, n := range group.entries() {
			member := n.text()
			_, isExtraGroup := inventory.Groups[member]
			switch full := c.stack.Name + "-" + member; {
			case c.isGroup(member):
			case isExtraGroup:
				nesting.link(group.name, member, n)
			case hosts[member]:
			case hosts[full]:
				inventory.Groups[group.name][i] = full
			default:
				c.problem(n, "there is no group or machine %q%s", truncate(member), suggest(member, choices))
			}
		}
	}
	nesting.cycles(func(at *node, cycle string) { c.problem(at, "the groups contain each other in a cycle: %s", cycle) })
}

func (c *checker) checkInventoryPath(n *node) {
	inventory := c.stack.Inventory
	extension := strings.ToLower(filepath.Ext(inventory.Path))
	switch info, err := os.Stat(inventory.Path); {
	case err == nil && info.IsDir() || strings.HasSuffix(n.text(), "/"):
		c.problem(n, "is a folder: name a file in it")
	case err == nil && info.Mode()&os.ModeNamedPipe != 0:
		c.problem(n, "is a pipe: name a file")
	case slices.Contains(c.stackFiles, inventory.Path):
		c.problem(n, "is the stack file, which the inventory would overwrite")
	case extension == ".toml" || extension != "" && (inventory.Format == INI) != (formats[extension] == ""):
		c.problem(n, "Ansible does not read %s from a %s file: end the name in .%[1]s", inventory.Format, extension)
	}
}

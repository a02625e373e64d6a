package stack

import (
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// checker finds the faults that lie between keys.
type checker struct {
	*loader
	stack *Stack
	root  *node
	units []unit
	// groups holds each group's machines, and groupNames their names in the order of the file.
	groups     map[string][]Machine
	groupNames []string
	// unaddressed names, for each group that has one, a machine whose address is known only once it boots.
	unaddressed map[string]string
}

func newChecker(l *loader, s *Stack, root *node, units []unit) *checker {
	c := &checker{loader: l, stack: s, root: root, units: units, groups: map[string][]Machine{}, unaddressed: map[string]string{}}
	for _, g := range s.Groups {
		c.groups[g.Name] = g.Machines
		c.groupNames = append(c.groupNames, g.Name)
		for _, m := range g.Machines {
			if s.Network.Borrowed() && !m.Address.IsValid() && m.AddressOffset == 0 && m.Addressing != Static {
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

// checkGroups checks a list of groups' names.
func (c *checker) checkGroups(names *node) {
	for _, n := range names.entries() {
		if !n.bad && !c.isGroup(n.text()) {
			c.reject(n, "there is no group %q%s", clip(n.text()), suggest(n.text(), c.groupNames))
		}
	}
}

func (c *checker) checkSettings(u unit) {
	n, s := u.node, u.settings
	if !n.has("image") && s.OpenStack.BootVolume.Existing == "" && len(u.machines) > 0 {
		c.problem(n, "needs an image: a path, a URL, a catalog name such as debian-12, or none")
	}
	if guest := n.at("guest"); guest == nil || !guest.bad {
		c.checkGuest(u)
	}
	if s.SSHPassword && !n.has("password") {
		c.problem(n.at("ssh_password"), "is true, but %s has no password: set `password`, or set `ssh_password: false`", u.who())
	}
	c.checkGroups(n.at("after"))
	if s.Addressing == Static {
		c.refuseKeys(n, "replaces the network settings that `addressing: static` writes: give one of them", "network_config")
	}
	for i, item := range n.at("boot").entries() {
		if slices.Index(s.Boot, s.Boot[i]) < i {
			c.problem(item, "%s is listed twice", s.Boot[i])
		} else if s.Boot[i] == BootCDROM && (!n.has("cdrom") || s.CDROM.None) && s.XML == "" {
			c.problem(item, "%s has no cdrom to boot from", u.who())
		}
	}
	for _, file := range n.at("files").entries() {
		if file.name == "/etc/drover/env" {
			c.problem(file, "is Drover's own file: add to it with env")
		}
		for dir := path.Dir(file.name); len(dir) > 1; dir = path.Dir(dir) {
			if _, ok := s.Files[dir]; ok {
				c.problem(file, "is inside %s, which is a file too", dir)
			}
		}
	}
	for _, probe := range n.at("probes").entries() {
		c.checkProbe(u, probe)
	}
}

// checkGuest refuses the keys that the guest would silently ignore.
func (c *checker) checkGuest(u unit) {
	n, s := u.node, u.settings
	because := func(why string) string {
		return fmt.Sprintf("does not apply to %s, whose guest is %s: %s; null removes an inherited key", u.who(), s.Guest, why)
	}
	switch s.Guest {
	case CloudInit:
		c.refuseKeys(n, because("only Ignition reads it"), "ignition")
	case Ignition:
		c.refuseKeys(n, because("Ignition installs no packages"), "packages")
		c.refuseKeys(n, because("only cloud-init reads it"), "cloud_init", "network_config")
		for _, r := range u.roles() {
			if r.needsCloudInit {
				c.problem(r.node, "%s", because("the role needs cloud-init"))
			}
		}
	case NoGuest:
		// `user` and the keys may come from defaults that other groups need, and ask for nothing to be done.
		why := because("nothing is put into it")
		c.refuseKeys(n, why, "password", "packages", "cloud_init", "network_config", "ignition", "env", "files", "run")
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
			c.problem(n.at("wait"), "Drover cannot log in to %s, whose guest is none: wait for started or address, and probe a port", u.who())
		}
	}
}

func (c *checker) checkProbe(u unit, n *node) {
	switch {
	case n.has("command"):
		c.refuseKeys(n, "does not go with command", "port", "http", "https", "status", "verify")
		if command := n.at("command"); strings.TrimSpace(command.text()) == "" {
			c.problem(command, "is empty")
		} else if u.settings.Guest == NoGuest {
			c.problem(command, "Drover cannot log in to %s, whose guest is none: probe a port", u.who())
		}
	case !n.has("port"):
		c.problem(n, "needs a port or a command")
	default:
		c.checkRequest(n, "verify")
	}
}

// checkRequest checks the keys that probes and health checks share. tlsKey needs https.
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
	for _, u := range c.units {
		for _, m := range u.machines {
			if owner, taken := owners[m.Hostname]; taken {
				c.problem(u.node, "the hostname %s is taken by a machine of group %s", m.Hostname, owner)
			} else if len(m.Hostname) > maxLabel && m.Name == "" {
				c.problem(u.node, "the hostname %s is longer than %d characters: shorten the stack's name or the group's", clip(m.Hostname), maxLabel)
			}
			owners[m.Hostname] = u.group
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
	if n := c.root.at("inventory", "path"); n.sound() {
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
			_, further := inventory.Groups[member]
			switch full := c.stack.Name + "-" + member; {
			case c.isGroup(member):
			case further:
				nesting.link(group.name, member, n)
			case hosts[member]:
			case hosts[full]:
				inventory.Groups[group.name][i] = full
			default:
				c.problem(n, "there is no group or machine %q%s", clip(member), suggest(member, choices))
			}
		}
	}
	nesting.cycles(func(at *node, cycle string) { c.problem(at, "the groups hold each other in a cycle: %s", cycle) })
}

func (c *checker) checkInventoryPath(n *node) {
	inventory := c.stack.Inventory
	extension := strings.ToLower(filepath.Ext(inventory.Path))
	if info, err := os.Stat(inventory.Path); err == nil && info.IsDir() || strings.HasSuffix(n.text(), "/") {
		c.problem(n, "is a folder: name a file in it")
	} else if slices.Contains(c.stackFiles, inventory.Path) {
		c.problem(n, "is the stack file, which the inventory would overwrite")
	} else if extension == ".toml" || extension != "" && (inventory.Format == INI) != (formats[extension] == "") {
		c.problem(n, "Ansible does not read %s from a %s file: end the name in .%[1]s", inventory.Format, extension)
	}
}

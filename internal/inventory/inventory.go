// Package inventory writes a stack's machines as an Ansible inventory, with the known_hosts file that goes with it.
package inventory

import (
	"cmp"
	"fmt"
	"net/netip"
	"strings"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/templates/render"
)

// Host is one machine.
type Host struct {
	Name, Group string
	// Index is the machine's position in its group.
	Index int
	// Address is unset while it is not known.
	Address netip.Addr
	// HostKey is "TYPE BASE64". It is empty for a guest that Drover did not configure. User may then be empty too.
	User, HostKey string
	Vars          stack.Vars
	// ProxyCommand is for a stack on several hypervisors, where each guest is reached through its own. It overrides Inventory.ProxyCommand.
	ProxyCommand string
}

// Inventory holds everything that goes into the inventory file.
type Inventory struct {
	// Groups lists the stack's groups in the order of the stack file, including empty ones.
	Groups []string
	Hosts  []Host
	// Extra holds additional groups, whose members are groups or hostnames. If a group and a host have the same name, the group is
	// meant.
	Extra map[string][]string
	// Vars apply to every host.
	Vars stack.Vars
	// KeyFile and KnownHostsFile are absolute paths on the host where Ansible runs.
	KeyFile, KnownHostsFile string
	// ProxyCommand has the syntax of ssh_config. It is empty if guests are reached directly.
	ProxyCommand string
}

func (inv Inventory) proxyOf(h Host) string { return cmp.Or(h.ProxyCommand, inv.ProxyCommand) }

// Render returns the inventory file in the given format. The JSON has the same structure as the YAML, because Ansible accepts the
// structure of `ansible-inventory --list` only from an inventory script.
func (inv Inventory) Render(format stack.InventoryFormat) ([]byte, error) {
	l, err := inv.layout()
	if err != nil {
		return nil, fmt.Errorf("inventory: %w", err)
	}
	switch format {
	case stack.INI, "":
		return l.ini(), nil
	case stack.YAML:
		return render.YAML(l.tree())
	case stack.JSON:
		return l.json()
	}
	return nil, fault.Permanent("inventory: unknown format %q", format).Try("use ini, yaml or json")
}

// KnownHosts returns the contents of KnownHostsFile: each known host key, under the machine's name and address.
func (inv Inventory) KnownHosts() []byte {
	var lines []byte
	for _, h := range inv.Hosts {
		key := strings.Fields(h.HostKey)
		if len(key) < 2 {
			continue
		}
		names := h.Name
		if h.Address.IsValid() {
			names += "," + h.Address.String()
		}
		lines = fmt.Appendln(lines, names, key[0], key[1])
	}
	return lines
}

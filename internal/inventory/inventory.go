// Package inventory writes a stack's machines as an Ansible inventory, with the known_hosts file that goes with it.
package inventory

import (
	"fmt"
	"net/netip"
	"strings"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/stack"
)

// Host is one machine.
type Host struct {
	Name, Group string
	// Index counts within the group.
	Index int
	// Address is unset while it is not known.
	Address netip.Addr
	// HostKey is "TYPE BASE64". It is empty, as User may be, for a guest into which Drover put nothing.
	User, HostKey string
	Vars          stack.Vars
}

// Inventory is everything that Ansible is told.
type Inventory struct {
	// Groups lists the stack's groups in the order of its file, empty ones too.
	Groups []string
	Hosts  []Host
	// Extra holds further groups, whose members are groups or hostnames. A name that is both means the group.
	Extra map[string][]string
	// Vars apply to every host.
	Vars stack.Vars
	// KeyFile and KnownHostsFile are absolute paths on the host where Ansible runs.
	KeyFile, KnownHostsFile string
	// ProxyCommand is as ssh_config takes it, or empty when guests are reached directly.
	ProxyCommand string
}

// Render returns the inventory as a file that Ansible reads. JSON has the same shape as YAML, since Ansible
// reads the shape of `ansible-inventory --list` only from a program.
func (inv Inventory) Render(format stack.InventoryFormat) ([]byte, error) {
	l, err := inv.layout()
	if err != nil {
		return nil, fmt.Errorf("inventory: %w", err)
	}
	switch format {
	case stack.INI, "":
		return l.ini(), nil
	case stack.YAML:
		return l.yaml()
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

package inventory

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/shell"
	"github.com/drover-vm/drover/internal/transport"
)

// login holds the facts that decide a machine's connection settings. pinned is true if its host key is known.
type login struct {
	user, proxy string
	pinned      bool
}

func (inv Inventory) loginOf(h Host) login {
	return login{user: h.User, proxy: inv.proxyOf(h), pinned: h.HostKey != ""}
}

// logins builds the variables that Ansible uses to log in.
type logins struct {
	Inventory
	controlPath string
}

func (inv Inventory) logins() logins {
	// By default, Ansible names a shared SSH connection by its address and user, not by its host key. It could then reuse a
	// connection to a machine that was replaced, or to a guest with the same address on another hypervisor, without checking the
	// host key. So add a hash of the host keys and the proxy to the name.
	route := append(inv.KnownHosts(), inv.ProxyCommand...)
	for _, h := range inv.Hosts {
		route = append(route, h.ProxyCommand...)
	}
	tag := sha256.Sum256(route)
	return logins{inv, fmt.Sprintf("%%(directory)s/%x-%%%%h-%%%%p-%%%%r", tag[:4])}
}

func (l logins) vars(who login) []field {
	var args []string
	option := func(lines ...string) {
		for _, line := range lines {
			args = append(args, "-o", line)
		}
	}
	// ssh uses the first value that it gets for an option, and ansible_ssh_args comes before anything in ansible.cfg. But that
	// variable replaces Ansible's default options for connection sharing, so they are repeated here.
	argsName := "ansible_ssh_common_args"
	if who.pinned && l.KnownHostsFile != "" {
		argsName, args = "ansible_ssh_args", []string{"-F", "/dev/null"}
		option("ControlMaster=auto", "ControlPersist=60s", "StrictHostKeyChecking=yes", "GlobalKnownHostsFile=/dev/null",
			transport.PathOption("UserKnownHostsFile", l.KnownHostsFile))
	}
	// Ansible hands ansible_ssh_private_key_file to ssh without escaping its quotes and percent signs.
	if who.pinned && l.KeyFile != "" {
		option("IdentitiesOnly=yes", transport.PathOption("IdentityFile", l.KeyFile))
	}
	if who.proxy != "" {
		option("ProxyCommand=" + who.proxy)
	}

	var fields []field
	if who.user != "" {
		fields = append(fields, field{"ansible_user", text(escapeJinja(who.user))})
	}
	if len(args) > 0 {
		fields = append(fields, field{argsName, text(escapeJinja(shell.JoinArgs(args...)))}, field{"ansible_control_path", text(l.controlPath)})
	}
	return fields
}

// escapeJinja escapes s, so that Ansible does not expand it as a Jinja template.
func escapeJinja(s string) string { return strings.ReplaceAll(s, "{", "{{ '{' }}") }

// checkSSHValues refuses values that cannot be passed in an ssh option, however they are quoted.
func checkSSHValues(values ...string) error {
	for _, s := range values {
		if strings.Contains(s, "${") || strings.ContainsFunc(s, unicode.IsControl) || !utf8.ValidString(s) {
			return fault.Permanent("%q cannot be used in an ssh option", s).Try("use a path in UTF-8, without control characters or ${")
		}
	}
	return nil
}

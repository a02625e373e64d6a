package inventory

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/transport"
)

// login is what decides a machine's connection settings.
type login struct {
	user   string
	pinned bool
}

func loginOf(h Host) login { return login{user: h.User, pinned: h.HostKey != ""} }

// logins makes the variables by which Ansible logs in.
type logins struct {
	Inventory
	controlPath string
}

func (inv Inventory) logins() logins {
	// Ansible names a shared connection by address and user alone, so it would take one to a machine that has
	// since been replaced, or to another hypervisor's guest of the same address, and check no host key.
	tag := sha256.Sum256(append(inv.KnownHosts(), inv.ProxyCommand...))
	return logins{inv, fmt.Sprintf("%%(directory)s/%x-%%%%h-%%%%p-%%%%r", tag[:4])}
}

func (l logins) vars(who login) []field {
	var args []string
	option := func(lines ...string) {
		for _, line := range lines {
			args = append(args, "-o", line)
		}
	}
	// ssh keeps the first value that it is given. ansible_ssh_args comes first, ahead of anything in ansible.cfg,
	// but it replaces Ansible's default, which shares connections.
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
	if l.ProxyCommand != "" {
		option("ProxyCommand=" + l.ProxyCommand)
	}

	var fields []field
	if who.user != "" {
		fields = append(fields, field{"ansible_user", text(untemplated(who.user))})
	}
	if len(args) > 0 {
		fields = append(fields, field{argsName, text(untemplated(transport.ShellJoin(args...)))}, field{"ansible_control_path", text(l.controlPath)})
	}
	return fields
}

// untemplated returns the Jinja template that expands to s.
func untemplated(s string) string { return strings.ReplaceAll(s, "{", "{{ '{' }}") }

// checkLogin refuses what no quoting can carry through ssh's options.
func (inv Inventory) checkLogin() error {
	for _, s := range []string{inv.KeyFile, inv.KnownHostsFile, inv.ProxyCommand} {
		if strings.Contains(s, "${") || strings.ContainsFunc(s, unicode.IsControl) || !utf8.ValidString(s) {
			return fault.Permanent("ssh cannot be given %q", s).Try("use a path in UTF-8, without control characters or ${")
		}
	}
	return nil
}

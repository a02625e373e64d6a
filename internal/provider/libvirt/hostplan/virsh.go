package hostplan

import (
	"strings"

	"github.com/drover-vm/drover/internal/shell"
)

// Virsh writes virsh commands for remedies. Its value is the hypervisor's URI.
//
// Every command names the URI, even qemu:///system: for a user who is not root, virsh's own default is qemu:///session.
type Virsh string

// Command returns the command line for one virsh command, in backquotes.
func (v Virsh) Command(args ...string) string {
	return "`virsh -c " + shell.JoinArgs(append([]string{strings.TrimSpace(string(v))}, args...)...) + "`"
}

// Script is like Command, for several commands. virsh runs each of them, even if an earlier one fails.
func (v Virsh) Script(commands ...[]string) string {
	if len(commands) == 1 {
		return v.Command(commands[0]...)
	}
	var lines []string
	for _, args := range commands {
		lines = append(lines, shell.JoinArgs(args...)) // virsh splits and unquotes words as a shell does
	}
	return v.Command(strings.Join(lines, "; "))
}

// DefinePool returns the command line that creates and starts a pool in a folder.
func (v Virsh) DefinePool(name, folder string) string {
	return v.Script([]string{"pool-define-as", name, "dir", "--target", folder}, []string{"pool-autostart", name}, []string{"pool-start", "--build", name})
}

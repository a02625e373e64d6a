//go:build lab && slow

package e2e

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/drover-vm/drover/internal/shell"
	"github.com/drover-vm/drover/test/check"
)

const stockURI = "qemu+ssh://stock/system"

// stockHost is the hypervisor that test/lab/stock boots.
type stockHost struct {
	t *testing.T
}

func hasSELinux() bool { return os.Getenv("LAB_STOCK") == "selinux" }

func (h stockHost) run(account, script string) result {
	h.t.Helper()
	return launch(h.t, exec.Command("ssh", account+"@stock", shell.Join("bash", "-ec", script))).wait()
}

// member runs a script on the hypervisor, as a user whose only privilege is the libvirt group.
func (h stockHost) member(script string) result {
	h.t.Helper()
	return h.run("member", script)
}

// root runs a script on the hypervisor, checks that it succeeds, and returns its output.
func (h stockHost) root(script string) string {
	h.t.Helper()
	return strings.TrimSpace(h.run("root", script).expect(0).stdout)
}

// copy copies files to a folder of the hypervisor.
func (h stockHost) copy(folder, pattern string) {
	h.t.Helper()
	files := check.Must(filepath.Glob(pattern))(h.t)
	tool(h.t, "scp", slices.Concat([]string{"-q"}, files, []string{"root@stock:" + folder})...)
}

// wantNothingLeft checks that the hypervisor has no more objects or files than when it was new, except for its lasting pools.
func (h stockHost) wantNothingLeft() {
	h.t.Helper()
	check.Equal(h.t, "what is left on the hypervisor", h.root(`
		virsh -q 'list --all --name; net-list --all --name; secret-list; pool-list --transient --name' | grep -vx -e default -e ''  || true
		find /var/lib/libvirt/{images,qemu/nvram,qemu/snapshot,swtpm} /vms -type f
		find /run/libvirt /var/log/libvirt -name '*console*'`), "")
}

// wantConfinedUnderKVM checks that a running domain uses KVM, and that the security module enforces its policy on QEMU.
func (h stockHost) wantConfinedUnderKVM(domain string) {
	h.t.Helper()
	label := "(enforce)"
	if hasSELinux() {
		label = ":svirt_t:"
	}
	h.run("root", `virsh qemu-monitor-command --hmp `+domain+` info kvm; cat /proc/$(</run/libvirt/qemu/`+domain+`.pid)/attr/current`).
		expect(0, "kvm support: enabled", label)
}

var (
	selinuxDenial  = regexp.MustCompile(`denied +(\{.*?\}).* scontext=\w+:\w+:(\w+)\S* tcontext=\w+:\w+:(\w+)\S* tclass=(\w+)`)
	appArmorDenial = regexp.MustCompile(`apparmor="DENIED" operation="(\w+)".* profile="([^"]*)"(?: name="([^"]*)")?`)
	// serials are the UUIDs and process ids that differ between two denials of the same kind.
	serials = regexp.MustCompile(`[0-9a-f-]{36}|\b\d+\b`)
)

// swtpmDenial comes from any TPM, but only once a guest uses its cryptography, which the plain domain does not. swtpm works without the file.
const swtpmDenial = `comm="swtpm" name="openssl.cnf"`

// denials returns the audit log's denials so far. The key is the kind of denial, and the value is one line of that kind.
func (h stockHost) denials() map[string]string {
	h.t.Helper()
	kinds := map[string]string{}
	for line := range strings.Lines(h.root(`grep -ahi denied /var/log/audit/audit.log* || true`)) {
		kind := line
		for _, pattern := range []*regexp.Regexp{selinuxDenial, appArmorDenial} {
			if match := pattern.FindStringSubmatch(line); match != nil {
				kind = serials.ReplaceAllString(strings.Join(match[1:], " "), "N")
			}
		}
		kinds[kind] = line
	}
	return kinds
}

// denialsBesides returns a line of the audit log for each kind of denial that is not among the known ones.
func (h stockHost) denialsBesides(known map[string]string) string {
	h.t.Helper()
	found := h.denials()
	maps.DeleteFunc(found, func(kind, line string) bool { return known[kind] != "" || strings.Contains(line, swtpmDenial) })
	return strings.Join(slices.Sorted(maps.Values(found)), "")
}

// pasteRemedy runs, as root, the command that a failure gives for the hypervisor.
func (h stockHost) pasteRemedy(failure result) {
	h.t.Helper()
	match := regexp.MustCompile("next: .*on the hypervisor, run `(.*)`").FindStringSubmatch(failure.stderr)
	if match == nil {
		h.t.Fatalf("the failure has no command for the hypervisor: %s", failure)
	}
	h.root(match[1])
}

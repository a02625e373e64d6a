// Package labhosts gives a test in the lab several hypervisors. test/lab/hosts describes them.
package labhosts

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// Host is the name of a hypervisor, such as kvm1.
type Host string

// Start runs the hosts kvm1 to kvmN until the test ends. Only one test at a time can have hosts.
func Start(t *testing.T, n int) []Host {
	t.Helper()
	t.Cleanup(func() { run(t, script("stop")) })
	run(t, script("start", strconv.Itoa(n)))
	hosts := make([]Host, n)
	for i := range hosts {
		hosts[i] = Host("kvm" + strconv.Itoa(i+1))
	}
	return hosts
}

// Bridge makes a bridge with this name on every host. Together they are the segment 203.0.113.0/24.
// kvmN has the address N there, and the router has 254.
func Bridge(t *testing.T, name string) {
	t.Helper()
	run(t, script("bridge", name))
}

// URI logs in as a user whose only privilege is the libvirt group.
func (h Host) URI() string { return "qemu+ssh://" + string(h) + "/system" }

// Pool is the folder of the host's pool "default".
func (h Host) Pool() string { return "/var/lib/libvirt/pool-" + string(h) }

// Command returns a command that runs as root on the host.
func (h Host) Command(program string, args ...string) *exec.Cmd {
	return script(append([]string{"on", string(h), program}, args...)...)
}

// Run runs a program as root on the host, checks that it succeeds, and returns its stdout.
// It works while the host's link is cut.
func (h Host) Run(t *testing.T, program string, args ...string) string {
	t.Helper()
	return run(t, h.Command(program, args...))
}

// Beside returns a command that has the lab's files and keys, and runs in the host's network.
func (h Host) Beside(program string, args ...string) *exec.Cmd {
	return script(append([]string{"beside", string(h), program}, args...)...)
}

// Libvirtd controls the host's libvirtd. The action is start, kill, pause or resume.
func (h Host) Libvirtd(t *testing.T, action string) {
	t.Helper()
	run(t, script("libvirtd", string(h), action))
}

// Cut drops every packet to and from the host, with no error for the sender.
func (h Host) Cut(t *testing.T) {
	t.Helper()
	run(t, script("cut", string(h)))
}

// Mend undoes Cut.
func (h Host) Mend(t *testing.T) {
	t.Helper()
	run(t, script("mend", string(h)))
}

// listing prints one line for each object on a host.
const listing = `virsh -q list --all --name
echo =network; virsh -q net-list --all --name
echo =secret; virsh -q secret-list
echo =file
find /var/lib/libvirt -type f \( -path '*/pool-*' -o -path '*/nvram/*' -o -path '*/swtpm/*' -o -path '*/save/*' -o -path '*/snapshot/*' \) -printf '%f\n'`

// Objects lists what the host has, as "domain NAME", "network NAME", "secret USAGE" and "file NAME".
// It uses virsh and find, not Drover. A new host has none.
func (h Host) Objects(t *testing.T) []string {
	t.Helper()
	var all []string
	kind := "domain"
	for line := range strings.Lines(h.Run(t, "sh", "-ec", listing)) {
		switch fields := strings.Fields(line); {
		case len(fields) == 0:
		case strings.HasPrefix(line, "="):
			kind = fields[0][1:]
		default:
			all = append(all, kind+" "+fields[len(fields)-1])
		}
	}
	slices.Sort(all)
	return all
}

func script(args ...string) *exec.Cmd {
	return exec.Command(filepath.Join(os.Getenv("LAB_SCRIPTS"), "hosts"), args...)
}

func run(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%q: %v\n%s%s", cmd.Args, err, out, &stderr)
	}
	return string(out)
}

//go:build lab

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/drover-vm/drover/internal/shell"
	"github.com/drover-vm/drover/test/check"
)

// useRemoteClient makes the test run drover, ssh and other clients as if on another computer. They run in a network
// namespace that reaches the hypervisor's SSH server, but has no route to any guest and no libvirt socket.
func useRemoteClient(t *testing.T) {
	t.Helper()
	client := launch(t, exec.Command("unshare", "--net", "--mount", "sh", "-ec", "mount -t tmpfs none /run/libvirt; echo moved >&2; exec sleep infinity"))
	client.await("moved")
	pid := strconv.Itoa(client.cmd.Process.Pid)
	tool(t, "sh", "-ec", `
		ip link add client type veth peer name cable netns "$0"
		ip address add 198.18.1.1/30 dev client
		ip link set client up
		nsenter --target "$0" --net sh -ec 'ip address add 198.18.1.2/30 dev cable; ip link set cable up; ip link set lo up'`, pid)
	t.Cleanup(func() { tool(t, "ip", "link", "delete", "client") })

	bin := scratch(t)
	t.Setenv("PATH", serveSSH(t, "198.18.1.1"))
	for _, program := range []string{os.Getenv("DROVER_BIN"), "ansible", "socat", "ssh", "scp", "rsync", "curl"} {
		path, err := exec.LookPath(program)
		check.NoError(t, err)
		script := fmt.Sprintf("#!/bin/sh\nexec nsenter --target %s --net --mount --wd=. %s \"$@\"\n", pid, shell.Quote(path))
		check.NoError(t, os.WriteFile(filepath.Join(bin, filepath.Base(program)), []byte(script), 0o755))
	}
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	t.Setenv("DROVER_BIN", filepath.Join(bin, filepath.Base(os.Getenv("DROVER_BIN"))))
}

func TestAHypervisorInAnotherNetwork(t *testing.T) {
	before := objects(t)
	useRemoteClient(t)
	u := newUser(t, `
name: far
libvirt: {uri: "`+remoteURI+`"}
groups:
  box: {count: 2, image: $LAB_IMAGES/blank.qcow2, guest: none, memory: 64MiB}
`)
	u.run("status", "--uri", "qemu:///system").expect(1, "no libvirt socket")
	u.run("up").expect(0, "Stack far is ready")
	check.Equal(t, "the state in libvirt", tool(t, "virsh", "domstate", "far-box-domain-1"), "running\n\n")
	u.run("up").expect(0, "No changes.")
	u.run("ssh-config").expect(0, "ProxyCommand ssh -o BatchMode=yes -W '[%h]:%p' kvm1\n")
	testEachEndOfAConsole(t, u, "box-0", "far-box-domain-0")
	u.run("down", "--yes").expect(0, "Stack far is gone")
	wantObjects(t, before)
}

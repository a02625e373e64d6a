//go:build lab

package e2e

import (
	"strings"
	"testing"

	"github.com/drover-vm/drover/test/check"
)

// screenListeners returns the TCP addresses, and the VNC sockets, on which any guest's QEMU listens.
func screenListeners(t *testing.T) string {
	t.Helper()
	return strings.TrimSpace(tool(t, "sh", "-c", `ss -Hltnp | awk '/qemu/ { print $4 }'; ss -Hlx | awk '/vnc/ { print $5 }'`))
}

func TestTheScreenIsReachableOnlyThroughLibvirt(t *testing.T) {
	u := newUser(t, "{name: view, groups: {box: {image: $LAB_IMAGES/blank.qcow2, guest: none, memory: 64MiB}}}")
	u.must("up")
	check.Equal(t, "QEMU's ports and VNC sockets", screenListeners(t), "")
	check.Equal(t, "the greeting through libvirt", tool(t, "/usr/bin/python3", "testdata/screen.py", "view-box-domain"), "RFB 003.008\n")
	tool(t, "virsh", "screenshot", "view-box-domain", u.dir+"/screenshot")
}

//go:build lab

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/drover-vm/drover/test/check"
)

// usesKVM reports whether the lab runs its guests under KVM.
func usesKVM() bool { return os.Getenv("LAB_ACCEL") == "kvm" }

func TestTheLabHasKVMOnlyIfAGuestRunsUnderIt(t *testing.T) {
	probe := func(args ...string) result {
		return launch(t, exec.Command(filepath.Join(os.Getenv("LAB_SCRIPTS"), "probe"), args...)).wait()
	}
	probe("tcg").expect(0)
	probe("tcg", "-S").expect(1) // -S pauses the guest, as a broken KVM does

	check.Equal(t, "a guest runs under KVM in the lab", probe("kvm").status == 0, usesKVM())
	check.Equal(t, "libvirt offers KVM", strings.Contains(tool(t, "virsh", "capabilities"), "<domain type='kvm'/>"), usesKVM())
}

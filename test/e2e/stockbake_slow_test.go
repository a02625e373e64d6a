//go:build lab && slow

package e2e

import (
	"os"
	"testing"
	"time"

	"github.com/drover-vm/drover/test/check"
)

// Its pool is in a folder where AppArmor's helper may not read, so the guest starts only if its definition names the whole chain.
const stockBake = `
name: oven
libvirt: {uri: "` + stockURI + `", pool: ovens}
groups:
  box: {image: $LAB_IMAGES/cloud.qcow2, memory: 512MiB, timeout: 45m, bake: {run: [echo baked >/opt/note]}}
`

// TestStockLayers runs on the same hypervisor as TestStockHost, or alone.
func TestStockLayers(t *testing.T) {
	if os.Getenv("LAB_STOCK") == "" {
		t.Fatal("this test needs the stock hypervisor: use `make test-stock`")
	}
	h := stockHost{t}
	if hasSELinux() && h.root("grep -c '^namespaces' /etc/libvirt/qemu.conf || true") == "0" {
		testStockNamespaces(t)
	}
	h.root("mkdir -p /vms/ovens; virsh 'pool-define-as ovens dir --target /vms/ovens; pool-start ovens'")
	if hasSELinux() {
		h.root("chcon --recursive --type virt_image_t /vms")
	}
	h.root(testdata(t, "stock/control.sh"))
	usual := h.denials()

	u := newUser(t, stockBake)
	t.Log(u.start("up").waitFor(time.Hour).expect(0, "bake:box: baked"))
	h.wantConfinedUnderKVM("oven-box-domain")
	check.Equal(t, "the baked file", u.ssh("box", "cat /opt/note"), "baked")
	check.Equal(t, "the layer's state while it is in use", u.images("layer")[0].State, "ready")

	// Two machines read the layer at once. The first keeps its access when the second is gone.
	second := []string{"--name", "second", "--set", "groups.box.wait=started", "--set", "groups.box.memory=128MiB"}
	u.must(append([]string{"up"}, second...)...)
	h.wantConfinedUnderKVM("second-box-domain")
	u.must("down", "--name", "second", "--yes")
	check.Equal(t, "the baked file, read from the disk again", u.ssh("box", "echo 3 | sudo tee /proc/sys/vm/drop_caches >/dev/null; cat /opt/note"), "baked")

	u.run("down", "--yes").expect(0, "stays cached")
	u.run("images", "prune").expect(0, "Removed 2 images")
	h.root("virsh 'pool-destroy ovens; pool-undefine ovens'")
	h.wantNothingLeft()
	if ours := h.denialsBesides(usual); ours != "" {
		t.Errorf("a plain domain does not cause these denials:\n%s", ours)
	}
}

//go:build lab && slow

package e2e

import (
	"path/filepath"
	"testing"

	"github.com/drover-vm/drover/test/check"
)

func TestSlowAnExportedLayerBoots(t *testing.T) {
	before := objects(t)
	u := newUser(t, `
name: oven
groups:
  web: {image: $LAB_IMAGES/cloud.qcow2, memory: 512MiB, wait: started, bake: {files: {/etc/baked: {content: fresh bread}}}}
`)
	u.must("up")
	u.must("down", "--yes")
	u.must("images", "export", "web", "-o", "web.qcow2")
	u.run("images", "prune").expect(0, "Removed 2 images")
	wantObjects(t, before)

	other := newUser(t, "{name: table, groups: {m: {memory: 512MiB, image: "+filepath.Join(u.dir, "web.qcow2")+"}}}")
	other.must("up")
	check.Equal(t, "the guest", other.ssh("m", "hostname; cat /etc/baked"), "table-m\nfresh bread")
	other.must("down", "--yes")
	wantObjects(t, before)
}

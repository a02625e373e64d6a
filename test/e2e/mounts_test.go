//go:build lab

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/drover-vm/drover/test/check"
)

const sharingStack = `
name: share
groups:
  box: {image: $LAB_IMAGES/blank.qcow2, memory: 64MiB, timeout: 1s, mounts: {/src: {folder: .}}}
`

// hideVirtiofsd makes the lab a host without that program. The lab has its own mounts, so nothing outside it changes.
func hideVirtiofsd(t *testing.T) {
	const descriptions = "/usr/share/qemu/vhost-user"
	tool(t, "mount", "-t", "tmpfs", "none", descriptions)
	t.Cleanup(func() { tool(t, "umount", descriptions) })
}

// No guest boots here, so each `up` fails once the machine has started. TestSlowAGuestInDailyUse has a guest that mounts.
func TestAFolderIsSharedAsTheHostAllows(t *testing.T) {
	u := newUser(t, sharingStack)
	const readOnly = "groups.box.mounts./src.readonly=true"
	wantShared := func(texts ...string) {
		t.Helper()
		definition := tool(t, "virsh", "dumpxml", "share-box-domain")
		for _, text := range texts {
			check.Equal(t, "the domain has "+text, strings.Contains(definition, text), true)
		}
	}
	u.run("up", "--set", "groups.box.mounts./src.folder=none").expect(1, "there is no folder "+filepath.Join(u.dir, "none"))
	u.run("up").expect(1, "the stack cannot have snapshots", "not done after 1s")
	wantShared("<driver type='virtiofs'/>", "<source dir='"+u.dir+"'/>")
	check.Equal(t, "a second plan warns", strings.Contains(u.run("plan").expect(0).stderr, "snapshots"), false)
	u.run("plan", "--set", readOnly).expect(0, "needs a restart", "/src becomes read-only")
	u.run("plan", "--set", "groups.box.mounts=null").expect(0, "needs a restart", "no longer shares "+u.dir)
	u.must("stop", "--force", "--timeout", "0")

	hideVirtiofsd(t)
	u.run("plan", "--name", "other").expect(1, "the mount /src needs virtiofsd", "apt install virtiofsd")
	check.NoError(t, os.Mkdir(filepath.Join(u.dir, "private"), 0o700))
	u.run("up", "--set", readOnly, "--set", "groups.box.mounts./src.folder=private").expect(1, "QEMU's own user must be able to read")
	u.run("up", "--set", readOnly).expect(1, "is shared by 9p", "not done after 1s")
	wantShared("<driver type='path'/>", "<readonly/>")
	u.must("down", "--yes")
}

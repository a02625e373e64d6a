//go:build lab

package e2e

import (
	"syscall"
	"testing"

	"github.com/drover-vm/drover/test/check"
)

const neverBoots = `
name: mute
groups:
  box: {image: $LAB_IMAGES/blank.qcow2, memory: 64MiB}
`

func TestAGuestThatNeverBootsFailsAtItsDeadline(t *testing.T) {
	u := newUser(t, neverBoots)
	u.run("up", "--set", "groups.box.timeout=2s").expect(1,
		"drover: mute-box: wait for cloud-init: not done after 2s: no answer on SSH", "did not boot, or a firewall",
		"next: `drover up --set groups.box.timeout=2s` waits again; raise `timeout`")
	recordHistories(u, "mute", "deadline")
	check.Equal(t, "the inventory exists", u.exists("mute.inventory.ini"), false)
	check.Equal(t, "power", u.machines()["mute-box"].Power, "running")

	t.Run("a machine that stops fails at once", func(t *testing.T) {
		up := u.in(t).start("up")
		up.await("mute-box: wait for cloud-init")
		tool(t, "virsh", "destroy", "mute-box-domain")
		up.wait().expect(1, "mute-box: wait for cloud-init: the machine is stopped")
	})
}

func TestInterruptions(t *testing.T) {
	u := newUser(t, neverBoots)

	first := u.start("up")
	first.await("mute-box: wait for cloud-init")
	check.NoError(t, first.cmd.Process.Signal(syscall.SIGHUP))
	first.wait()
	u.run("status").expect(0, "running, not ready", "In progress: `drover up`")
	u.run("down", "--yes").expect(1, "stack mute is busy with `drover up`", "drover cancel")
	u.run("up", "--set", "groups.box.cpus=2").expect(1, "from another version of the stack file")

	second := u.start("up")
	second.await("Joining `drover up`")
	second.await("mute-box: wait for cloud-init")
	held := objects(t)
	check.NoError(t, second.cmd.Process.Signal(syscall.SIGINT))
	second.wait().expect(130, "mute-box: cancelled", "`drover up` continues from here")
	recordHistories(u, "mute", "cancelled")
	check.Equal(t, "objects, without the lock", len(objects(t)), len(held)-1)

	u.run("up", "--detach").expect(0, "The run continues in the background")
	third := u.start("up")
	third.await("mute-box: wait for cloud-init")
	u.must("engine", "stop")
	third.wait().expect(1, "the engine has stopped")
	u.run("cancel").expect(0, "The run has stopped")
	u.run("cancel").expect(0, "no run in progress")
	check.Equal(t, "objects, without the lock", len(objects(t)), len(held)-1)
}

//go:build lab && slow

package e2e

import (
	"strconv"
	"testing"
	"time"

	"github.com/drover-vm/drover/test/check"
)

const oneGuest = `
name: grow
networks: {back: {cidr: 10.97.0.0/24, mode: isolated}}
groups:
  box: {image: $LAB_IMAGES/cloud.qcow2, memory: 512MiB, timeout: 30m}
`

const larger = `
groups:
  box: {memory: 768MiB, cpus: 2, disk: 14GiB, disks: {data: 1GiB}, nics: [back]}
`

func (u *user) number(command string) int64 {
	u.t.Helper()
	n, err := strconv.ParseInt(u.ssh("box", command), 10, 64)
	check.NoError(u.t, err)
	return n
}

func TestSlowAGuestGrowsInPlace(t *testing.T) {
	u := newUser(t, oneGuest)
	u.write("larger.yaml", larger)
	both := func(args ...string) []string { return append(args, "-f", "stack.yaml", "-f", "larger.yaml") }
	u.must("up")
	u.ssh("box", "echo before >note")
	const bootID = "cat /proc/sys/kernel/random/boot_id"
	was, boot, state := u.machines()["grow-box"], u.ssh("box", bootID), hostState(t)

	u.run(both("up")...).expect(1, "memory: 512MiB -> 768MiB; disk: 10GiB -> 14GiB", "needs a restart", "--allow restart")
	check.Equal(t, "the hypervisor, after a refusal", hostState(t), state)
	check.Equal(t, "the boot, after a refusal", u.ssh("box", bootID), boot)

	t.Log(u.run(both("up", "--allow", "restart")...).expect(0))
	check.Equal(t, "the machine", u.machines()["grow-box"], was)
	check.Equal(t, "the file", u.ssh("box", "cat note"), "before")
	check.Equal(t, "CPUs", u.number("nproc"), 2)
	check.Equal(t, "more than 640 MiB of memory", u.number("awk '/MemTotal/ { print $2 }' /proc/meminfo") > 640<<10, true)
	check.Equal(t, "a file system of more than 13 GiB", u.number("df --output=size / | tail -n 1") > 13<<20, true)
	check.Equal(t, "the new disk", u.number("lsblk --bytes --noheadings --output SIZE /dev/disk/by-id/virtio-data"), 1<<30)
	check.Equal(t, "the new interface", listens("10.97.0.2:22"), true)
	check.Equal(t, "default routes", u.number("ip route show default | wc -l"), 1)
	u.run(both("plan", "--detailed-exitcode")...).expect(0)

	t.Run("a snapshot holds memory and disk", func(t *testing.T) {
		u := u.in(t)
		u.ssh("box", "echo saved >/dev/shm/note")
		boot := u.ssh("box", bootID)
		u.must("snapshot", "save")
		u.ssh("box", "rm note /dev/shm/note; sync; sleep 15")
		t.Log(u.run("snapshot", "restore", "--yes").expect(0))
		recordHistories(u, "grow", "restore-guest")
		began := time.Now().Unix()
		if clock := u.number("date +%s"); clock < began-2 || clock > time.Now().Unix()+2 {
			t.Errorf("the guest's clock is off by %d s", clock-began)
		}
		check.Equal(t, "the guest", u.ssh("box", "cat note /dev/shm/note; "+bootID), "before\nsaved\n"+boot)
	})
	t.Run("stop and start", func(t *testing.T) {
		u := u.in(t)
		u.must("stop")
		check.Equal(t, "the state in libvirt", tool(t, "virsh", "domstate", "--reason", was.Domain), "shut off (shutdown)\n\n")
		u.must(both("start")...)
		check.Equal(t, "the added interface", listens("10.97.0.2:22"), true)
	})
	t.Run("a paused guest that gets a new address first writes its data to the disk that stays", func(t *testing.T) {
		u := u.in(t)
		// With these settings, only a clean shutdown writes the file within the hour.
		u.ssh("box", `sudo sh -ec 'sysctl vm.dirty_writeback_centisecs=0; mkfs.ext4 -q /dev/disk/by-id/virtio-data
			mount -o commit=3600 /dev/disk/by-id/virtio-data /mnt; echo only in memory >/mnt/note'`)
		tool(t, "virsh", "suspend", was.Domain)
		u.run(both("up", "--yes", "--set", "groups.box.address_offset=50")...).expect(0, "keeps disks.data", "grow-box: shut down")
		check.Equal(t, "the file", u.ssh("box", "sudo sh -c 'mount /dev/disk/by-id/virtio-data /mnt && cat /mnt/note'"), "only in memory")
	})
}

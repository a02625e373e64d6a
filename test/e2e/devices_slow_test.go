//go:build lab && slow

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/drover-vm/drover/test/check"
)

// awkwardFolder and awkwardMount have what a shell, XML or systemd could take for something else.
const awkwardFolder, awkwardMount = `it's "my" <dossier> é`, `/srv/it's "ro" $HOME %h é`

const workbench = `
name: bench
networks:
  a: {cidr: 10.97.0.0/24, mode: isolated}
  b: {cidr: 10.98.0.0/24, mode: isolated}
groups:
  box:
    image: $LAB_IMAGES/cloud.qcow2
    memory: 512MiB
    timeout: 30m
    nics: [a, b]
    disks: {data: {size: 1GiB, bus: scsi}}
    mounts:
      /src: project
      /raw: {folder: project, keep_owners: true}
      '/srv/it''s "ro" $HOME %h é': {folder: 'it''s "my" <dossier> é', readonly: true}
    run: [mkdir /src/built && echo by root >/src/built/out]
`

const rewired = `
networks:
  a: null
  c: {cidr: 10.99.0.0/24, mode: isolated}
groups:
  box:
    disk: 14GiB
    nics: [b, c]
    disks: {data: {size: 2GiB}, logs: 1GiB}
`

// TestSlowAGuestInDailyUse shares folders with a guest, changes its devices and renames it, all in one boot. Then it restarts the guest.
func TestSlowAGuestInDailyUse(t *testing.T) {
	const owner, bootID = 4321, "cat /proc/sys/kernel/random/boot_id"
	u := newUser(t, workbench)
	project := filepath.Join(u.dir, "project")
	check.NoError(t, os.Mkdir(project, 0o700))
	check.NoError(t, os.Chown(project, owner, owner))
	check.NoError(t, os.Mkdir(filepath.Join(u.dir, awkwardFolder), 0o755))
	u.write(awkwardFolder+"/note", "read me")
	ownerOf := func(name string) uint32 {
		return check.Must(os.Stat(filepath.Join(project, name)))(t).Sys().(*syscall.Stat_t).Uid
	}
	both := func(args ...string) []string { return append(args, "-f", "stack.yaml", "-f", "rewired.yaml") }

	u.run("up").expect(0, "group box has mounts, so the stack cannot have snapshots")
	was, boot := u.machines()["bench-box"], u.ssh("box", bootID)
	wantMounts := func(t *testing.T, machine string) {
		u := u.in(t)
		u.ssh(machine, "echo by the user >/src/"+machine)
		check.Equal(t, "the guest's file", u.read("project/"+machine), "by the user\n")
		check.Equal(t, "its owner", ownerOf(machine), owner)
		u.write("project/"+machine, "edited")
		eventually(t, time.Minute, "the edit in the guest", func() bool { return u.ssh(machine, "cat /src/"+machine) == "edited" })
		check.Equal(t, "its owner in the guest", u.ssh(machine, "sudo stat -c '%U %u' /src/"+machine+" /raw/"+machine), "drover 1000\nUNKNOWN 4321")
		check.Equal(t, "the read-only folder", u.ssh(machine, "cat /srv/it*/note; ls -d /srv/it*"), "read me"+awkwardMount)
		u.run("ssh", machine, "--", "sudo touch /srv/it*/note").expect(1, "Read-only file system")
	}
	t.Run("mounts", func(t *testing.T) {
		check.Equal(t, "the owners of what root made", []uint32{ownerOf("built"), ownerOf("built/out")}, []uint32{owner, owner})
		wantMounts(t, "box")
		u.in(t).run("snapshot", "save").expect(1, "shared folder")
	})
	wantDevices := func(t *testing.T, machine string) {
		u := u.in(t)
		check.Equal(t, "the addresses", u.ssh(machine, "hostname -I | cut -d' ' -f2- | xargs"), "10.98.0.2 10.99.0.2")
		check.Equal(t, "the new interface", listens("10.99.0.2:22"), true)
		check.Equal(t, "the disks", u.ssh(machine, "lsblk -dno SERIAL,SIZE | grep -E '^(data|logs)' | sort | xargs"), "data 2G logs 1G")
		check.Equal(t, "the root file system", u.ssh(machine, "df --block-size=1G --output=size / | tail -n 1 | xargs"), "14")
	}
	t.Run("devices change while it runs", func(t *testing.T) {
		u := u.in(t)
		u.write("rewired.yaml", rewired)
		t.Log(u.run(both("up")...).expect(0, "bench-box/1", "disk: 10GiB -> 14GiB"))
		recordHistories(u, "bench", "devices")
		wantDevices(t, "box")
		u.run(both("plan", "--detailed-exitcode")...).expect(0)
	})
	t.Run("moved renames it", func(t *testing.T) {
		u := u.in(t)
		for _, file := range []string{"stack.yaml", "rewired.yaml"} {
			u.write(file, strings.Replace(u.read(file), "  box:", "  dev:", 1))
		}
		u.run(both("up")...).expect(1, "add `moved: {box: dev}`")
		u.write("stack.yaml", u.read("stack.yaml")+"moved: {box: dev}\n")
		t.Log(u.run(both("up")...).expect(0, "was bench-box of group box"))
		recordHistories(u, "bench", "moved")
		check.Equal(t, "the guest", u.ssh("dev", `hostname; sudo sh -c '. /etc/drover/env; echo $DROVER_GROUP'; `+bootID), "bench-dev\ndev\n"+boot)
		check.Equal(t, "its address in DNS", u.ssh("dev", "getent ahostsv4 bench-dev.bench.internal | awk 'NR == 1 { print $1 }'"), was.Address)
		u.run(both("plan", "--detailed-exitcode")...).expect(0)
	})
	t.Run("all of it survives a restart", func(t *testing.T) {
		u := u.in(t)
		u.must("restart", "dev", "--yes")
		check.Equal(t, "the guest", u.ssh("dev", "hostname; systemctl is-system-running --wait || systemctl --failed"), "bench-dev\nrunning")
		wantMounts(t, "dev")
		wantDevices(t, "dev")
	})
	t.Run("down leaves the shared folder", func(t *testing.T) {
		u := u.in(t)
		u.must("down", "--yes")
		check.Equal(t, "the file", u.read("project/built/out"), "by root\n")
	})
}

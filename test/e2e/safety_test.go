//go:build lab

package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/drover-vm/drover/test/check"
)

// keepStack has one machine with no operating system, which never answers a request to shut down.
const keepStack = `
name: keep
network: {cidr: 10.77.0.0/24}
groups:
  m: {image: $LAB_IMAGES/blank.qcow2, guest: none, memory: 64MiB, disks: {data: 1GiB}}
`

const (
	keepDomain   = "keep-m-domain"
	keepDataDisk = "/var/lib/libvirt/images/keep-m-disk-data"
)

// dataDisk identifies the file of keepStack's extra disk. The result changes if the disk is created again.
func dataDisk(t *testing.T) string {
	t.Helper()
	return tool(t, "stat", "-c", "%i %w", keepDataDisk)
}

// keepDomainID returns the ID of keepStack's domain, which changes each time that the domain starts.
func keepDomainID(t *testing.T) string {
	t.Helper()
	return tool(t, "virsh", "domid", keepDomain)
}

func TestAnUpRenewsAnOverdueTTL(t *testing.T) {
	u := newUser(t, keepStack)
	u.run("up", "--set", "ttl=1h").expect(0, "ttl: none -> 1h")
	disk := dataDisk(t)
	expire := func() {
		u.run("up", "--set", "ttl=8s").expect(0, "ttl: 1h -> 8s")
		u.must("engine", "stop")
		eventually(t, time.Minute, "the ttl runs out", func() bool { return strings.Contains(u.must("list"), "overdue") })
		u.run("plan").expect(0, "the stack's ttl has run out")
	}
	hoursLeft := func() time.Duration {
		return time.Until(jsonOf[struct{ Expires time.Time }](u, "status").Expires).Round(time.Hour)
	}
	wantRenewed := func() {
		t.Helper()
		check.Equal(t, "hours left", hoursLeft(), time.Hour)
		check.Equal(t, "the data disk", dataDisk(t), disk)
	}
	expire()
	u.run("up", "--set", "ttl=1h").expect(0, "ttl: 8s -> 1h")
	wantRenewed()

	// This `up` also starts the engine, but is refused before it starts a run.
	expire()
	u.run("up", "--set", "ttl=1h", "--set", "groups.m.cpus=2").expect(1, "--allow restart", "The stack's ttl is renewed.")
	recordHistories(u, "keep", "only-renew")
	u.run("up", "--set", "ttl=1h", "--uri", "qemu+unix:///system?socket=/nowhere").expect(1, "ttl may not have been renewed")
	wantRenewed()

	// Another run starts while this `up` asks for consent. The test uses `stop`, because the timer's own run ends too quickly.
	asking, keyboard := u.onTerminal("up", "--set", "ttl=2h", "--set", "groups.m.cpus=2")
	asking.await("Continue? [y/N]")
	stop := u.start("stop", "--timeout=10m")
	stop.await("shut down")
	u.run("up", "--set", "ttl=2h").expect(1, "is busy", "ttl may not have been renewed")
	press(t, keyboard, "n\n")
	time.Sleep(2 * time.Second)
	check.Equal(t, "the refused up waits for that run", asking.running(), true)
	u.must("cancel")
	stop.wait().expect(1, "the run was cancelled")
	asking.wait().expect(1, "The stack's ttl is renewed.", "nothing was changed")
	check.Equal(t, "hours left", hoursLeft(), 2*time.Hour)
}

func TestASecondUserIsToldWhoseStackItIs(t *testing.T) {
	one, two := newUser(t, keepStack), newUser(t, keepStack)
	one.env, two.env = append(one.env, "DROVER_OWNER=one"), append(two.env, "DROVER_OWNER=two")
	one.must("up")
	two.run("plan").expect(0, "belongs to one, and you are two")
	for _, args := range [][]string{{"up", "--set", "ttl=1s"}, {"up", "--allow", "restart"}, {"start"}, {"stop", "--force", "--timeout=0"}, {"snapshot", "save"}, {"down"}} {
		two.run(args...).expect(1, "belongs to one", "on qemu:///system", "nothing was changed", "--yes")
	}
	// On one Temporal, the second user can neither join the first user's run nor cancel it without --yes.
	held := []string{"up", "--set", "groups.m.wait=started", "--set", "groups.m.probes.web.port=80"}
	one.must(append(held, "--detach")...)
	teammate := *one
	teammate.env = append(slices.Clone(one.env), "DROVER_OWNER=two")
	teammate.run(held...).expect(1, "is busy", "for the owner one")
	teammate.run("cancel").expect(1, "for the owner one", "--yes")
	teammate.must("cancel", "--yes")
	one.must("up") // otherwise `start` would wait for the probe that the cancelled run has recorded

	two.run("stop", "--force", "--timeout=0", "--yes").expect(0, "belongs to one")
	two.run("start", "--yes").expect(0, "belongs to one")

	type stack struct {
		Owner            string
		Created, Expires time.Time
	}
	for _, shown := range []stack{jsonOf[stack](two, "status"), jsonOf[[]stack](two, "list")[0]} {
		if shown.Owner != "one" || time.Since(shown.Created) > time.Hour || !shown.Expires.IsZero() {
			t.Errorf("got %+v", shown)
		}
	}
}

func TestPowerIsCutOnDataThatStaysOnlyWhenForced(t *testing.T) {
	before := objects(t)
	u := newUser(t, keepStack)
	u.must("up")
	disk, running := dataDisk(t), keepDomainID(t)
	refused := func(args ...string) {
		t.Helper()
		u.run(append(args, "--yes", "--timeout=1s")...).expect(1, "keep-m: shut down: not done after 1s", "--force")
		check.Equal(t, "the domain", keepDomainID(t), running)
	}
	refused("up", "--set", "groups.m.address=10.77.0.50")
	refused("up", "--set", "groups.m.cpus=2")
	refused("replace", "m")
	tool(t, "virsh", "suspend", keepDomain)
	refused("replace", "m")
	u.run("up", "--timeout=0").expect(1, "leaves the guests no time")

	u.run("up", "--set", "groups.m.address=10.77.0.50", "--yes", "--timeout=1s", "--force").expect(0, "keeps disks.data").
		wantInOrder("keep-m: shut down", "keep-m: cut the power", "keep-m: removed", "keep-m: ready")
	recordHistories(u, "keep", "stop-before-removal")
	check.Equal(t, "the data disk", dataDisk(t), disk)
	u.run("up", "--set", "groups.m.count=0").expect(1, "removes disks.data")

	// A disk that is attached by hand outlives `down`.
	tool(t, "virsh", "vol-create-as default theirs 1M; attach-disk "+keepDomain+" /var/lib/libvirt/images/theirs vdz --live")
	running = keepDomainID(t)
	refused("down")
	u.run("down", "--yes", "--force", "--timeout=0").expect(0, "Stack keep is gone from qemu:///system")
	tool(t, "virsh", "vol-delete", "--pool", "default", "theirs")
	u.run("down").expect(0, "nothing to remove on qemu:///system")
	wantObjects(t, before)
}

func TestAFailedRestoreLeavesEveryMachinePaused(t *testing.T) {
	u := newUser(t, raceStack)
	u.must("up")
	u.must("snapshot", "save")
	u.must("snapshot", "save", "other")
	u.must("snapshot", "save", "other", "--yes")
	recordHistories(u, "race", "save-over")
	u.run("plan", "--set", "groups.box.cpus=2").expect(0, "snapshot default can then no longer be restored", "snapshot other can")

	tool(t, "virsh", "qemu-monitor-command", "race-box-domain-1", "--hmp", "delvm drover-default")
	u.run("snapshot", "restore", "--yes").expect(1, "race-box-1: restore", "no machine was resumed")
	recordHistories(u, "race", "restore-failed")
	u.run("up").expect(1, "the restore of snapshot default did not finish", "--yes")
	u.run("status").expect(0, "The restore of snapshot default did not finish")
	check.Equal(t, "what runs", strings.TrimSpace(tool(t, "virsh", "list", "--state-running", "--name")), "")

	u.must("snapshot", "restore", "other", "--yes")
	recordHistories(u, "race", "restore-whole")
	u.run("plan", "--detailed-exitcode").expect(0)
}

func TestAFailedCommandPrintsItsFailuresAsJSON(t *testing.T) {
	u := newUser(t, keepStack)
	type failure struct{ Machine, Step, Cause, Remedy string }
	failureOf := func(args ...string) failure {
		t.Helper()
		var report struct{ Failures []failure }
		check.NoError(t, json.Unmarshal([]byte(u.run(append(args, "--json")...).expect(1).stdout), &report))
		return report.Failures[0]
	}
	probe := failureOf("up", "--set", "groups.m.timeout=1s", "--set", "groups.m.wait=started", "--set", "groups.m.probes.web.port=80")
	recordHistories(u, "keep", "failure-recorded")
	if probe.Machine != "keep-m" || probe.Step == "" || !strings.Contains(probe.Cause, "not done after 1s") || probe.Remedy == "" {
		t.Errorf("got %+v", probe)
	}
	check.Equal(t, "the failure in status", u.machines()["keep-m"].Failure, probe.Step+": "+probe.Cause)
	u.must("up")
	check.Equal(t, "the failure once it is ready", u.machines()["keep-m"].Failure, "")

	for want, args := range map[string][]string{
		"no terminal to ask on": {"down"}, "no stack named none": {"status", "--name", "none"}, "unknown flag": {"list", "--colour"},
		"cpus": {"plan", "--set", "groups.m.cpus=many"}, "memory": {"validate", "--set", "groups.m.memory=lots"}, "no snapshot": {"snapshot", "restore"},
	} {
		if got := failureOf(args...); !strings.Contains(got.Cause, want) {
			t.Errorf("%q: got %+v, want %q", args, got, want)
		}
	}
}

// newPool creates a transient pool on a file system of that size.
func newPool(t *testing.T, name, size string) (folder string) {
	t.Helper()
	folder = filepath.Join(scratch(t), name)
	check.NoError(t, os.Mkdir(folder, 0o755))
	tool(t, "mount", "-t", "tmpfs", "-o", "mode=755,size="+size, name, folder)
	tool(t, "virsh", "pool-create-as", name, "dir", "--target", folder)
	t.Cleanup(func() {
		tool(t, "virsh", "pool-destroy", name)
		tool(t, "umount", "--lazy", folder)
	})
	return folder
}

// fill uses all of a folder's free space, until free is called.
func fill(t *testing.T, folder string) (free func()) {
	t.Helper()
	file, err := os.OpenFile(filepath.Join(folder, "fill"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	check.NoError(t, err)
	defer file.Close()
	for block := make([]byte, 64<<10); err == nil; {
		_, err = file.Write(block)
	}
	return func() { check.NoError(t, os.Remove(file.Name())) }
}

func TestAFullPoolIsNamedAsTheCause(t *testing.T) {
	folder := newPool(t, "small", "64m")
	u := newUser(t, keepStack+"libvirt: {pool: small}\n")
	const full = `storage pool "small" is full`
	u.must("up")
	u.must("snapshot", "save")
	saved := u.must("snapshot", "list")

	free := fill(t, folder)
	u.run("snapshot", "save", "--yes").expect(1, full)
	check.Equal(t, "the snapshots", u.must("snapshot", "list"), saved)
	u.run("up", "--set", "groups.m.count=2", "--yes").expect(1, "pool small is too full")
	free()
	u.must("snapshot", "restore", "--yes")

	free = fill(t, folder)
	u.run("up", "--set", "groups.m.disks.more=1GiB").expect(1, "keep-m: plug devices: "+full)
	free()
	u.run("up", "--set", "groups.m.disks.more=1GiB").expect(0)
}

// diskFiller returns a disk whose boot sector writes one sector in every 64 KiB of the disk, for ever.
func diskFiller() []byte {
	disk := make([]byte, 1<<20)
	copy(disk, []byte{
		0x31, 0xc0, 0x8e, 0xd8, // xor ax, ax; mov ds, ax
		0xbe, 0x20, 0x7c, 0xb8, 0x00, 0x43, 0xb2, 0x80, 0xcd, 0x13, // ask the BIOS to write what the request at 0x7c20 says
		0x66, 0x81, 0x06, 0x28, 0x7c, 0x80, 0x00, 0x00, 0x00, // add 128 to the request's sector number
		0xeb, 0xeb, // jump back to the write
	})
	copy(disk[0x20:], []byte{0x10, 0, 1, 0, 0x00, 0x7c, 0, 0, 0x00, 0x08}) // one sector from 0x7c00, to sector 2048
	copy(disk[510:], []byte{0x55, 0xaa})
	return disk
}

func TestAGuestThatFillsItsPoolIsReportedAsSuch(t *testing.T) {
	newPool(t, "tiny", "24m")
	u := newUser(t, "{name: pen, libvirt: {pool: tiny}, groups: {m: {image: ./pen.raw, memory: 64MiB}}}")
	check.NoError(t, os.WriteFile(filepath.Join(u.dir, "pen.raw"), diskFiller(), 0o644))
	const full = `storage pool "tiny" is full`
	u.run("up").expect(1, "drover: pen-m: ", full, "next: free some space")
	check.Equal(t, "the failure in status", u.machines()["pen-m"].Failure, "it is paused because "+full)
	u.run("up").expect(1, "drover: plan: "+full)
}

func TestDownDoesNotSayGoneOfVolumesThatItCannotSee(t *testing.T) {
	folder, elsewhere := newPool(t, "away", "64m"), scratch(t)
	before := objects(t)
	u, neighbour := newUser(t, keepStack+"libvirt: {pool: away}\n"), newUser(t, raceStack)
	u.must("up")
	tool(t, "virsh", "pool-destroy", "away")
	for _, command := range []string{"down", "up"} {
		u.run(command, "--yes").expect(1, `storage pool "away", which holds the stack's volumes, is not defined`, "--target "+folder)
	}
	neighbour.run("list").expect(0, "warning: stack keep: storage pool")

	tool(t, "virsh", "pool-create-as", "away", "dir", "--target", elsewhere)
	u.run("down", "--yes").expect(1, "now points to "+elsewhere)
	tool(t, "virsh", "pool-destroy away; pool-create-as away dir --target "+folder)
	u.run("down", "--yes").expect(0, "is gone")
	check.Equal(t, "the pool's files", tool(t, "ls", folder), "")
	wantObjects(t, before)
}

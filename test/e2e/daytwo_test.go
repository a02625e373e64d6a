//go:build lab

package e2e

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/drover-vm/drover/test/check"
)

const blankTiers = `
name: tiers
defaults: {image: $LAB_IMAGES/blank.qcow2, guest: none, memory: 64MiB}
groups:
  db: {disks: {data: 1GiB}}
  web: {count: 2, after: [db]}
`

// wantInOrder checks that each text first appears after the one before.
func (r result) wantInOrder(texts ...string) {
	r.t.Helper()
	last := -1
	for _, text := range texts {
		at := strings.Index(r.stderr, text)
		if at <= last {
			r.t.Fatalf("%q is missing or out of order: %s", text, r)
		}
		last = at
	}
}

// TestDayTwo checks stop, start, snapshots and replace on blank machines. Each step depends on the steps before it.
func TestDayTwo(t *testing.T) {
	before := objects(t)
	u := newUser(t, blankTiers)
	u.must("up")
	made, first := objects(t), u.machines()

	u.run("stop", "--timeout", "1s").expect(1, "tiers-web-0: shut down: not done after 1s", "tiers-db: not stopped", "the same command with --force")
	u.run("stop", "--timeout", "0", "--force").expect(0, "Stack tiers is stopped").wantInOrder("tiers-web-1: stopped", "tiers-db: cut the power")
	recordHistories(u, "tiers", "stop-marked")
	check.Equal(t, "what runs", strings.TrimSpace(tool(t, "virsh", "list", "--name")), "")
	u.run("snapshot", "save").expect(1, "tiers-db is not ready")
	u.run("start", "--set", "groups.web.count=3").expect(0).wantInOrder("tiers-db: ready", "tiers-web-0: power on")
	recordHistories(u, "tiers", "start-from-record")
	wantObjects(t, made)

	// A disk that is detached by hand is drift.
	tool(t, "virsh", "destroy tiers-db-domain; detach-disk tiers-db-domain vdb --config")
	u.run("plan").expect(0, "it is stopped; disks.data: detached -> attached")
	u.must("up")
	u.run("plan", "--detailed-exitcode").expect(0)

	u.must("snapshot", "save", "clean")
	recordHistories(u, "tiers", "save")
	u.run("snapshot", "save", "clean").expect(1, "deletes 1 snapshot", "--yes")
	u.run("snapshot", "save", "a b").expect(1, "is not a valid snapshot name")
	u.run("snapshot", "restor").expect(1, "restor")
	u.run("snapshot", "restore", "dirty", "--yes").expect(1, `no snapshot "dirty"`)
	u.run("snapshot", "restore", "clean").expect(1, "destroys the data of 3 machines", "--yes")
	tool(t, "virsh", "destroy", "tiers-web-domain-1")
	u.must("snapshot", "restore", "clean", "--yes")
	recordHistories(u, "tiers", "restore")
	u.run("plan", "--detailed-exitcode").expect(0)

	data := func() string { return tool(t, "stat", "-c", "%i %w", "/var/lib/libvirt/images/tiers-db-disk-data") }
	disk := data()
	u.run("replace", "wbe").expect(1, `no machine or group "wbe"`)
	u.run("replace", "db", "web").expect(1, "keeps disks.data", "destroys the data of 3 machines")
	u.run("replace", "db", "web", "--yes", "--force", "--timeout=1s").expect(0).
		wantInOrder("tiers-db: ready", "tiers-web-0: remove the old machine", "tiers-web-0: ready", "tiers-web-1: remove the old machine")
	recordHistories(u, "tiers", "replace")
	wantObjects(t, made)
	check.Equal(t, "the extra disk", data(), disk)
	check.Equal(t, "snapshots left in it", tool(t, "qemu-img", "snapshot", "-l", "-U", "/var/lib/libvirt/images/tiers-db-disk-data"), "")
	for name, m := range u.machines() {
		check.Equal(t, name+" is the same", m.UUID == first[name].UUID, false)
		check.Equal(t, name+"'s address and MAC", m.Address+m.MAC, first[name].Address+first[name].MAC)
	}

	u.run("snapshot", "list").expect(0, "no: tiers-db was replaced")
	u.run("snapshot", "restore", "clean", "--yes").expect(1, "cannot be restored: tiers-db was replaced")
	u.must("snapshot", "delete", "clean", "--yes")
	recordHistories(u, "tiers", "delete-snapshot")
	check.Equal(t, "snapshots", u.must("snapshot", "list", "--json"), "[]\n")

	u.must("up", "--set", "groups.efi.firmware=uefi")
	u.run("snapshot", "save").expect(1, "tiers-efi cannot have a snapshot", "UEFI")
	u.must("down", "--yes")
	wantObjects(t, before)
}

func TestATTLThatRanOutWhileTheEngineWasOff(t *testing.T) {
	before := objects(t)
	u := newUser(t, raceStack)
	u.must("up", "--set", "ttl=1h")
	for _, command := range []string{"status", "list"} {
		if shown := u.must(command); !regexp.MustCompile(` (1h0m0s|5\dm\d+s)\s`).MatchString(shown) {
			t.Errorf("%s does not show about an hour left:\n%s", command, shown)
		}
	}
	u.must("down", "--yes")
	eventually(t, time.Minute, "down cancels the timer", func() bool { return u.engine().OpenWorkflows == 0 })

	u.must("up", "--set", "ttl=1h")
	u.must("up", "--set", "ttl=12s")
	u.must("engine", "stop")
	eventually(t, time.Minute, "the ttl runs out", func() bool { return strings.Contains(u.must("list"), "overdue") })
	check.Equal(t, "power", u.machines()["race-box-0"].Power, "running")
	u.must("ui", "--print")
	eventually(t, time.Minute, "the expiry ends", func() bool { return len(objects(t)) == len(before) && u.engine().OpenWorkflows == 0 })
	recordRun(u, "race@local+ttl", "expiry")
	check.Equal(t, "the inventory exists", u.exists("race.inventory.ini"), false)
}

//go:build lab && slow

package e2e

import (
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/drover-vm/drover/test/check"
)

// releasedBinary is beside DROVER_BIN. `scripts/build-commit c87202d` builds it.
const releasedBinary = "drover-c87202d"

// keptStack keeps running during the whole upgrade.
const keptStack = `
name: kept
ttl: 8h
network: {cidr: 10.94.0.0/24}
groups:
  guest:
    image: $LAB_IMAGES/cloud.qcow2
    memory: 512MiB
    address: 10.94.0.2
    password: correct-horse
    disks: {data: 16MiB}
    roles: {dnsmasq: {}}
    on_change: replace
  blank: {image: $LAB_HTTP/blank.qcow2, guest: none, memory: 64MiB, on_change: replace}
`

// heldStack's run waits until the test answers the probe instead of the guest.
const heldStack = `
name: held
network: {cidr: 10.95.0.0/24}
defaults: {image: $LAB_IMAGES/blank.qcow2, guest: none, memory: 64MiB}
groups:
  first: {address: 10.95.0.2, probes: {gate: {port: 8099}}}
  second: {after: first, disks: {data: 16MiB}}
`

// briefStack's ttl runs out after the upgrade.
const briefStack = `
name: brief
ttl: 2m
groups:
  box: {image: ./brief.raw, guest: none, memory: 64MiB}
`

// released runs a command of the released Drover, in the user's own folders.
func (u *user) released(args ...string) result {
	u.t.Helper()
	return launch(u.t, u.command(filepath.Join(filepath.Dir(os.Getenv("DROVER_BIN")), releasedBinary), args...)).wait()
}

// qemuProcesses returns the domain ID and the process ID of each domain. Both change when a domain restarts.
func qemuProcesses(t *testing.T, domains ...string) (ids string) {
	t.Helper()
	for _, domain := range domains {
		ids += strings.TrimSpace(tool(t, "virsh", "domid", domain)) + ":" + tool(t, "cat", "/run/libvirt/qemu/"+domain+".pid") + " "
	}
	return ids
}

// wantEmptyPlan checks that a plan has no change and no stale machine.
func (u *user) wantEmptyPlan(args ...string) {
	u.t.Helper()
	args = append([]string{"plan"}, args...)
	shown := u.run(append(args, "--detailed-exitcode")...).expect(0, "No changes.")
	if stale := jsonOf[struct{ Stale []struct{ Machine string } }](u, args...).Stale; len(stale) > 0 {
		u.t.Errorf("%v are stale: %s", stale, shown)
	}
}

// TestSlowUpgradeFromTheRelease lets the released Drover store three stacks, and leaves its engine running.
// This build then takes over, in the same home. Each step depends on the steps before it.
func TestSlowUpgradeFromTheRelease(t *testing.T) {
	before, outsider := objects(t), os.Getenv("LAB_ADDRESS")
	u := newUser(t, keptStack)
	for name, text := range map[string]string{"held.yaml": heldStack, "brief.yaml": briefStack} {
		u.write(name, text)
		t.Cleanup(func() {
			u.run("cancel", "-f", name)
			u.run("down", "--yes", "-f", name)
		})
	}
	const readMarks = "cat mark; sudo head -c 5 /dev/disk/by-id/virtio-data"
	writeMarks := func(word string) string {
		return "printf " + word + " | tee mark | sudo dd of=/dev/disk/by-id/virtio-data status=none; sync"
	}

	u.released("up").expect(0)
	u.released("ssh", "guest", "--", writeMarks("saved")).expect(0)
	u.released("snapshot", "save", "old").expect(0)
	u.released("ssh", "guest", "--", writeMarks("later")).expect(0)
	wantDNSClients(t, "10.94.0.2", map[string]bool{outsider: true})
	u.released("up", "--detach", "-f", "held.yaml").expect(0)
	eventually(t, time.Minute, "the held run starts its first machine", func() bool {
		return strings.Contains(tool(t, "virsh", "list", "--name"), "held-first-domain")
	})
	buildImage := func(fill byte) {
		check.NoError(t, os.WriteFile(filepath.Join(u.dir, "brief.raw"), rawImage(fill), 0o644))
	}
	buildImage(1)
	u.released("up", "-f", "brief.yaml").expect(0)

	oldEngine := u.engine().PID
	domains := []string{"kept-guest-domain", "kept-blank-domain", "held-first-domain"}
	processes, inventory := qemuProcesses(t, domains...), u.read("kept.inventory.ini")

	step := func(name string, test func(*testing.T, *user)) {
		t.Run(name, func(t *testing.T) { test(t, u.in(t)) })
	}
	step("nothing is planned", func(_ *testing.T, u *user) {
		u.wantEmptyPlan("-f", "brief.yaml")
		u.wantEmptyPlan()
		u.wantEmptyPlan("--set", "defaults.vnc=127.0.0.1", "--set", "defaults.ssh_password=false")
	})
	step("a local image that is rebuilt is noticed, though the release did not record its content", func(_ *testing.T, u *user) {
		buildImage(2)
		u.run("plan", "-f", "brief.yaml").expect(0, "brief-box is stale: image changed")
	})
	step("the same up joins the run in progress, on a new engine, and finishes it", func(t *testing.T, u *user) {
		up := u.start("up", "-f", "held.yaml")
		up.await("Joining")
		check.Equal(t, "the old engine is still in use", u.engine().PID == oldEngine, false)
		check.Equal(t, "the stack with the short ttl still exists", strings.Contains(u.must("list"), "brief"), true)

		addAddresses(t, "10.95.0.2")
		gate, err := net.Listen("tcp", "10.95.0.2:8099")
		check.NoError(t, err)
		defer gate.Close()
		up.wait().expect(0, "Stack held is ready")
		check.Equal(t, "the inventory has the second machine", strings.Contains(u.read("held.inventory.ini"), "held-second"), true)
		u.wantEmptyPlan("-f", "held.yaml")
	})
	step("up restarts no machine, and the old keys log in", func(t *testing.T, u *user) {
		u.run("up").expect(0, "No changes.", "`up` restarts dnsmasq", "have a VNC port on 127.0.0.1")
		u.wantEmptyPlan()
		check.Equal(t, "the QEMU processes", qemuProcesses(t, domains...), processes)
		check.Equal(t, "the inventory", u.read("kept.inventory.ini"), inventory)
		check.Equal(t, "the data", u.ssh("guest", readMarks), "laterlater")
		check.Equal(t, "the password", u.hasPassword("guest"), true)
		wantDNSClients(t, "10.94.0.2", map[string]bool{"10.94.0.1": true, outsider: false})
	})
	step("the old snapshot restores, and can be saved over and deleted", func(t *testing.T, u *user) {
		u.must("snapshot", "restore", "old", "--yes")
		check.Equal(t, "the data of the old snapshot", u.ssh("guest", readMarks), "savedsaved")
		u.wantEmptyPlan()

		u.ssh("guest", writeMarks("again"))
		u.must("snapshot", "save", "old", "--yes")
		u.ssh("guest", writeMarks("later"))
		u.must("snapshot", "restore", "old", "--yes")
		check.Equal(t, "the data of the new snapshot", u.ssh("guest", readMarks), "againagain")

		u.must("snapshot", "delete", "old", "--yes")
		check.Equal(t, "Drover's snapshots", u.must("snapshot", "list", "--json"), "[]\n")
		for _, domain := range domains[:2] {
			check.Equal(t, "libvirt's snapshots of "+domain, strings.TrimSpace(tool(t, "virsh", "snapshot-list", "--name", domain)), "")
		}
	})
	step("the old ttl removes its stack", func(t *testing.T, u *user) {
		eventually(t, 5*time.Minute, "stack brief is gone", func() bool {
			return !slices.ContainsFunc(objects(t), func(object string) bool { return strings.Contains(object, "brief") }) && !u.exists("brief.inventory.ini")
		})
	})
	step("the next start closes the screens' ports", func(t *testing.T, u *user) {
		u.must("down", "--yes", "-f", "held.yaml")
		check.Equal(t, "ports before", len(strings.Fields(screenListeners(t))), 2)
		tool(t, "virsh", "destroy", "kept-blank-domain") // it has no operating system that could shut down
		u.must("stop")
		u.must("up")
		check.Equal(t, "ports after", screenListeners(t), "")
		check.Equal(t, "the data", u.ssh("guest", readMarks), "againagain")
		u.wantEmptyPlan()
	})
	step("a stack of the release keeps its own base, which a new stack does not take", func(t *testing.T, u *user) {
		before := u.images("base")
		other := newUser(t, "{name: new, groups: {m: {image: $LAB_IMAGES/cloud.qcow2, guest: none, memory: 64MiB}}}")
		other.run("up").expect(0, "new-base-0")
		other.must("down", "--yes")
		u.run("images", "prune").expect(0, "no unused image")
		if !slices.ContainsFunc(before, func(image cachedImage) bool {
			return image.Name == "kept-base-0" && slices.Contains(image.UsedBy, "stack kept")
		}) {
			t.Errorf("the images are %+v", before)
		}
		check.Equal(t, "the images", u.images("base"), before)
	})

	step("down leaves nothing", func(t *testing.T, u *user) {
		u.must("down", "--yes")
		wantObjects(t, before)
		eventually(t, time.Minute, "no timer is left", func() bool { return u.engine().OpenWorkflows == 0 })
	})
}

func TestSlowAReplacementThatTheReleaseStartedIsJoinedAndDoneOnce(t *testing.T) {
	u := newUser(t, "{name: once, groups: {box: {count: 2, image: $LAB_IMAGES/blank.qcow2, guest: none, memory: 64MiB, settle: 5s}}}")
	u.released("up").expect(0)
	u.released("replace", "box", "--yes", "--detach").expect(0)
	u.released("engine", "stop").expect(0)
	u.run("replace", "box-0", "--yes").expect(1, "is busy")
	u.run("replace", "box", "--yes").expect(0, "Joining")
	for _, domain := range []string{"once-box-domain-0", "once-box-domain-1"} {
		check.Equal(t, "starts of "+domain, starts(t, domain), 2)
	}
}

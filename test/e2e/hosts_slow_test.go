//go:build lab && slow

package e2e

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/test/check"
	"github.com/drover-vm/drover/test/labhosts"
)

// outage is one way for a host to be out of reach.
type outage struct {
	begin, end func(labhosts.Host, *testing.T)
}

var deadLibvirtd = outage{
	func(h labhosts.Host, t *testing.T) { h.Libvirtd(t, "kill") },
	func(h labhosts.Host, t *testing.T) { h.Libvirtd(t, "start") },
}

var cutLink = outage{labhosts.Host.Cut, labhosts.Host.Mend}

// A dead libvirtd refuses a connection at once. A host that is cut off says nothing.
func TestSlowAHostsLibvirtdIsDead(t *testing.T) { testAHostIsOutOfReach(t, deadLibvirtd) }

func TestSlowAHostIsCutOff(t *testing.T) { testAHostIsOutOfReach(t, cutLink) }

func testAHostIsOutOfReach(t *testing.T, away outage) {
	f := newFleet(t, fleetStack(threeHosts, "{web: {count: 3}}"))
	kvm1, kvm2, kvm3 := f.hosts[0], f.hosts[1], f.hosts[2]
	f.must("up")
	want := layout{"web-0": kvm1, "web-1": kvm2, "web-2": kvm3}
	lost := f.wantLayout(want)["web-0"]

	// The first host is the one that goes, because the stack's runs are named after it.
	away.begin(kvm1, t)
	f.step("its machines are unknown, and up does the rest", func(t *testing.T, f fleet) {
		f.run("status").expect(0, "unknown", "host kvm1 is out of reach")
		f.write("stack.yaml", fleetStack(threeHosts, "{web: {count: 3}, extra: {host: kvm2}}"))
		f.run("up").expect(1, "host kvm1 is out of reach", "fleet-web-0", "--without kvm1")
		now := f.status()
		check.Equal(t, "web-0", []string{string(now["web-0"].Host), now["web-0"].UUID, now["web-0"].Power}, []string{"kvm1", lost.UUID, "unknown"})
		check.Equal(t, "extra is ready", now["extra"].Ready, true)
		want["extra"] = kvm2
		for _, h := range []labhosts.Host{kvm2, kvm3} {
			check.Equal(t, string(h)+" has web-0", slices.Contains(h.Objects(t), "domain "+lost.Domain), false)
		}
	})
	f.step("a change with one host of three needs --without for both others", func(t *testing.T, f fleet) {
		away.begin(kvm2, t)
		defer away.end(kvm2, t)
		f.write("stack.yaml", fleetStack(threeHosts, "{web: {count: 3}, extra: {host: kvm2}, last: {}}"))
		before := kvm3.Objects(t)
		f.run("up").expect(1, "more than half", "--without kvm1,kvm2")
		f.run("up", "--without", "kvm1").expect(1, "more than half")
		check.Equal(t, "the objects on kvm3", kvm3.Objects(t), before)
		f.must("up", "--without", "kvm1", "--without", "kvm2")
		want["last"] = kvm3
	})
	f.step("replace makes a machine elsewhere, and up clears the old one later", func(t *testing.T, f fleet) {
		f.run("replace", "web-0", "--yes").expect(1, "--without kvm1")
		f.must("replace", "web-0", "--without", "kvm1", "--yes")
		made := f.status()["web-0"]
		if made.Host == kvm1 || made.UUID == lost.UUID || !made.Ready {
			t.Fatalf("web-0 was not made again: %+v", made)
		}
		want["web-0"] = made.Host
		away.end(kvm1, t)
		check.Equal(t, "kvm1 has the old web-0", slices.Contains(kvm1.Objects(t), "domain "+lost.Domain), true)
		check.Equal(t, "web-0, through kvm1's old record", f.status("--uri", kvm1.URI())["web-0"], made)
		f.must("up")
		f.wantLayout(want)
		f.run("up").expect(0, "No changes.")
	})
	f.step("down finishes when the host is back", func(t *testing.T, f fleet) {
		away.begin(kvm3, t)
		f.must("down", "--without", "kvm3", "--yes")
		for _, h := range []labhosts.Host{kvm1, kvm2} {
			check.Equal(t, "the domains and volumes on "+string(h), h.Run(t, "sh", "-ec", `virsh -q list --all --name; ls "$0"`, h.Pool()), "")
		}
		away.end(kvm3, t)
		f.run("down", "--yes").expect(0, "Stack fleet is gone")
		wantEmpty(t, f.hosts...)
	})
}

// newPartition returns two users of one stack, each with an engine. Once kvm3 is cut off, few reaches only kvm3, and many only the others.
func newPartition(t *testing.T) (many, few fleet) {
	t.Helper()
	many = newFleet(t, fleetStack(threeHosts, "{web: {count: 3}}"))
	few = fleet{newUser(t, many.read("stack.yaml")), many.hosts}
	few.beside(many.hosts[2])
	t.Cleanup(func() { many.hosts[2].Mend(t) })
	many.must("up")
	few.run("up").expect(0, "No changes.")
	return many, few
}

// contents describes a host's domains, its volumes and its copy of the record.
func contents(t *testing.T, h labhosts.Host) string {
	t.Helper()
	return h.Run(t, "sh", "-ec", `virsh list --all; ls "$0"; virsh secret-dumpxml "$(virsh secret-list | awk '$NF == "drover/fleet" { print $1 }')"`, h.Pool())
}

func TestSlowOnlyTheLargerSideOfAPartitionChangesTheStack(t *testing.T) {
	many, few := newPartition(t)
	kvm3 := many.hosts[2]
	before := contents(t, kvm3)
	kvm3.Cut(t)
	many.write("stack.yaml", fleetStack(threeHosts, "{web: {count: 3}, left: {host: kvm1}}"))
	few.write("stack.yaml", fleetStack(threeHosts, "{web: {count: 3}, right: {host: kvm3}}"))

	allowed := many.start("up", "--without", "kvm3")
	for _, command := range [][]string{{"up"}, {"stop", "web-2", "--force"}, {"replace", "web-2", "--yes"}, {"down", "--yes"}} {
		few.run(command...).expect(1, "more than half")
	}
	allowed.wait().expect(0)
	check.Equal(t, "web-2, on the smaller side", few.status()["web-2"].Power, "running")
	check.Equal(t, "what kvm3 has", contents(t, kvm3), before)

	kvm3.Mend(t)
	few.wantLayout(layout{"web-0": "kvm1", "web-1": "kvm2", "web-2": "kvm3", "left": "kvm1"})
	few.must("down", "--yes")
	wantEmpty(t, many.hosts...)
}

func TestSlowAPartitionTakesTheLockFromARunOnTheSmallerSide(t *testing.T) {
	many, few := newPartition(t)
	kvm3 := many.hosts[2]
	few.write("stack.yaml", fleetStack(threeHosts, "{web: {count: 3}, first: {host: kvm3, settle: 15s}, second: {host: kvm3, after: [first]}}"))
	many.write("stack.yaml", fleetStack(threeHosts, "{web: {count: 3}, first: {host: kvm3, settle: 15s}, other: {host: kvm1}}"))
	stranded := few.start("up")
	stranded.await("fleet-first: settle")
	kvm3.Cut(t)
	before := contents(t, kvm3)

	// The larger side must wait until the lease has expired.
	up := []string{"up", "--without", "kvm3", "--yes"}
	many.run(up...).expect(1, "locked")
	eventually(t, 4*time.Minute, "the larger side gets the lock", func() bool {
		r := many.run(up...)
		if r.status != 0 {
			r.expect(1, "locked")
			time.Sleep(10 * time.Second)
		}
		return r.status == 0
	})
	check.Equal(t, "what kvm3 has", contents(t, kvm3), before)

	kvm3.Mend(t)
	stranded.waitFor(3*time.Minute).expect(1, "lost its lock")
	check.Equal(t, "what kvm3 has after the other run has ended", contents(t, kvm3), before)
	many.must("up", "--yes")
	many.wantLayout(layout{"web-0": "kvm1", "web-1": "kvm2", "web-2": "kvm3", "first": "kvm3", "other": "kvm1"})
	many.must("down", "--yes")
	wantEmpty(t, many.hosts...)
}

func TestSlowThreeHostsOnASharedTemporal(t *testing.T) {
	o := sharedSetup{pki: startTemporal(t), workerPath: os.Getenv("PATH")}
	o.env = append(clientEnv(o.pki, "member"), "DROVER_SEAL_KEY="+seal.NewKey().Encode())
	hosts := startThreeHosts(t)
	o.startWorker(t)
	o.startWorker(t)
	f := fleet{o.newMember(t, fleetStack(threeHosts, "{web: {count: 3, disks: {data: 1GiB}}}")), hosts}
	// Only the workers can log in to the hosts.
	member := f.user.in(t)
	member.env = append(slices.Clone(member.env), "PATH="+scratch(t))

	member.run("up").expect(0, "Stack fleet is ready")
	f.wantLayout(layout{"web-0": "kvm1", "web-1": "kvm2", "web-2": "kvm3"})
	check.Equal(t, "the inventory has web-2", strings.Contains(f.read("fleet.inventory.ini"), "fleet-web-2"), true)
	writeData(t, f.status()["web-0"], "4M")
	member.must("move", "web-0", "--to", "kvm2")
	member.must("drain", "kvm3")
	f.wantLayout(layout{"web-0": "kvm2", "web-1": "kvm2", "web-2": "kvm1"})
	moved := f.status()["web-0"]
	wantMovedLive(t, moved)
	wantData(t, moved, "4M")
	member.run("down", "--yes").expect(0, "Stack fleet is gone")
	wantEmpty(t, hosts...)
	check.Equal(t, "an embedded engine runs", f.engine().Running, false)
}

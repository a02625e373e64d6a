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

var cutLink = outage{labhosts.Host.Cut, labhosts.Host.Mend}

func TestSlowAHostIsCutOff(t *testing.T) { testAHostIsOutOfReach(t, cutLink) }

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

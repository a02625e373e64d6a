//go:build lab

package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/drover-vm/drover/test/check"
	"github.com/drover-vm/drover/test/labhosts"
)

const (
	threeHosts = "{hosts: {kvm1: qemu+ssh://kvm1/system, kvm2: qemu+ssh://kvm2/system, kvm3: qemu+ssh://kvm3/system}}"
	// fleetRun is the workflow ID of the stack's runs.
	fleetRun = "fleet@kvm1"
)

// fleetStack returns a stack file with these values for `libvirt` and `groups`. It borrows a bridge, so it needs no gateways.
func fleetStack(libvirt, groups string) string {
	return `
name: fleet
libvirt: ` + libvirt + `
network: {bridge: lan0}
defaults: {image: $LAB_HTTP/blank.qcow2, memory: 32MiB, wait: started}
groups: ` + groups + "\n"
}

// fleet is a user whose stack is on three hosts.
type fleet struct {
	*user
	hosts []labhosts.Host
}

func startThreeHosts(t *testing.T) []labhosts.Host {
	t.Helper()
	hosts := labhosts.Start(t, 3)
	labhosts.Bridge(t, "lan0")
	return hosts
}

func newFleet(t *testing.T, stackFile string) fleet {
	t.Helper()
	hosts := startThreeHosts(t)
	f := fleet{newUser(t, stackFile), hosts}
	t.Cleanup(func() { // After a failure, the user's `down` must not wait for a host.
		for _, h := range hosts {
			h.Mend(t)
			h.Libvirtd(t, "start")
		}
	})
	return f
}

func (f fleet) in(t *testing.T) fleet { return fleet{f.user.in(t), f.hosts} }

// layout says which host each machine is on. A machine's name lacks the stack's.
type layout map[string]labhosts.Host

type placedMachine struct {
	Hostname, Domain, UUID, Power string
	Host                          labhosts.Host
	Ready                         bool
}

// status returns `drover status`, by the names that a layout has.
func (f fleet) status(flags ...string) map[string]placedMachine {
	f.t.Helper()
	byName := map[string]placedMachine{}
	for _, m := range jsonOf[struct{ Machines []placedMachine }](f.user, append([]string{"status"}, flags...)...).Machines {
		byName[strings.TrimPrefix(m.Hostname, "fleet-")] = m
	}
	return byName
}

// wantStatus checks that `drover status` shows each machine as ready on its host. It returns that status.
func (f fleet) wantStatus(want layout) map[string]placedMachine {
	f.t.Helper()
	got, status := layout{}, f.status()
	for name, m := range status {
		got[name] = m.Host
		check.Equal(f.t, name+" runs and is ready", m.Power == "running" && m.Ready, true)
	}
	check.Equal(f.t, "the machines' hosts", got, want)
	return status
}

// wantLayout is wantStatus, and also asks the hosts: each machine runs on its host, and no other host has any of it.
func (f fleet) wantLayout(want layout) map[string]placedMachine {
	f.t.Helper()
	status, domains := f.wantStatus(want), map[labhosts.Host][]string{}
	for _, m := range status {
		domains[m.Host] = append(domains[m.Host], m.Domain)
	}
	for _, h := range f.hosts {
		slices.Sort(domains[h])
		for _, which := range []string{"--all", "--state-running", "--persistent"} {
			listed := slices.Sorted(strings.FieldsSeq(h.Run(f.t, "virsh", "list", "--name", which)))
			check.Equal(f.t, fmt.Sprintf("the domains on %s (%s)", h, which), listed, domains[h])
		}
		check.Equal(f.t, "the volumes on "+string(h)+" that no domain uses", h.Run(f.t, "sh", "-ec", unusedVolumes, h.Pool()), "")
	}
	return status
}

// unusedVolumes is a script that lists the files in the folder $0 that no domain's definition names. It leaves out the images.
const unusedVolumes = `
	used=$(for domain in $(virsh list --all --name); do virsh dumpxml --inactive "$domain"; done)
	for file in $(find "$0" -type f ! -name '*-base-*'); do
		case $used in *"'$file'"*) ;; *) echo "$file" ;; esac
	done`

// images counts the base images on each host.
func (f fleet) images() (counts []int) {
	f.t.Helper()
	for _, h := range f.hosts {
		counts = append(counts, len(strings.Fields(h.Run(f.t, "find", h.Pool(), "-name", "*-base-*"))))
	}
	return counts
}

// writeData makes a running machine's QEMU fill the start of its first extra disk, as its guest would.
func writeData(t *testing.T, m placedMachine, size string) {
	t.Helper()
	for _, request := range []string{"write -P 0x5a 0 " + size, "flush"} {
		m.Host.Run(t, "virsh", "qemu-monitor-command", "--hmp", m.Domain, `qemu-io -d /machine/peripheral/virtio-disk1/virtio-backend "`+request+`"`)
	}
	wantData(t, m, size)
}

func wantData(t *testing.T, m placedMachine, size string) {
	t.Helper()
	m.Host.Run(t, "sh", "-ec", `qemu-io -r -U -c "read -P 0x5a 0 $1" "$(virsh domblklist "$0" | awk '$1 == "vdb" { print $2 }')"`, m.Domain, size)
}

// wantMovedLive checks that a machine has not booted on its present host.
func wantMovedLive(t *testing.T, m placedMachine) {
	t.Helper()
	if state := m.Host.Run(t, "virsh", "domstate", "--reason", m.Domain); !strings.HasPrefix(state, "running") || strings.Contains(state, "booted") {
		t.Fatalf("%s did not move live: it is %s", m.Hostname, state)
	}
}

// plannedHosts returns the host of each machine for which the plan has that action.
func (f fleet) plannedHosts(action string) layout {
	f.t.Helper()
	planned := layout{}
	for _, c := range jsonOf[struct {
		Changes []struct {
			Action, Kind, Name string
			Host               labhosts.Host
		}
	}](f.user, "plan").Changes {
		if c.Kind == "machine" && c.Action == action {
			planned[strings.TrimPrefix(c.Name, "fleet-")] = c.Host
		}
	}
	return planned
}

// step runs a subtest that later ones build on. If it fails, the test ends.
func (f fleet) step(name string, run func(t *testing.T, f fleet)) {
	if !f.t.Run(name, func(t *testing.T) { run(t, f.in(t)) }) {
		f.t.FailNow()
	}
}

func TestAStackOnThreeHosts(t *testing.T) {
	const groups = "{db: {disks: {data: 1GiB}}, web: {count: 3}, batch: {count: 2, placement: pack}, pin: {host: kvm3}}"
	f := newFleet(t, fleetStack("{uri: qemu+ssh://kvm1/system}", "{db: {disks: {data: 1GiB}}}"))
	want := layout{"db": "kvm1", "web-0": "kvm2", "web-1": "kvm1", "web-2": "kvm3", "batch-0": "kvm2", "batch-1": "kvm2", "pin": "kvm3"}

	f.step("a stack on one host grows to three", func(t *testing.T, f fleet) {
		f.must("up")
		db := f.status()["db"]
		identity := func() string { return f.hosts[0].Run(t, "virsh", "domid "+db.Domain+"; domuuid "+db.Domain) }
		before := identity()

		f.write("stack.yaml", fleetStack(threeHosts, groups))
		f.run("plan").expect(0, "HOST", "it joins the stack")
		created := maps.Clone(want)
		delete(created, "db")
		check.Equal(t, "the hosts in the plan", f.plannedHosts("create"), created)
		wantEmpty(t, f.hosts[1:]...)
		f.run("up").expect(0, "Stack fleet is ready")
		recordRun(f.user, fleetRun, "hosts-up")
		f.wantLayout(want)
		check.Equal(t, "db's ID and UUID", identity(), before)
		check.Equal(t, "the images on each host", f.images(), []int{1, 1, 1})
		f.run("up").expect(0, "No changes.")
	})
	f.step("any host shows the whole stack", func(t *testing.T, f fleet) {
		whole, elsewhere := f.status(), f.in(t)
		elsewhere.dir = scratch(t)
		for _, h := range f.hosts {
			check.Equal(t, "the status through "+string(h), elsewhere.status("--name", "fleet", "--uri", h.URI()), whole)
		}
		f.run("up", "--uri", f.hosts[0].URI()).expect(1, "names only one URI")
	})
	f.step("move", func(t *testing.T, f fleet) {
		before := f.status()["db"]
		writeData(t, before, "4M")
		f.run("move", "db", "--to", "kvm9").expect(1, "kvm9", "kvm1, kvm2, kvm3")
		f.must("move", "db", "--to", "kvm2")
		recordRun(f.user, fleetRun, "move")
		want["db"] = "kvm2"
		after := f.wantLayout(want)["db"]
		check.Equal(t, "db's UUID", after.UUID, before.UUID)
		wantMovedLive(t, after)
		wantData(t, after, "4M")
		f.run("up").expect(0, "No changes.")
	})
	f.step("drain", func(t *testing.T, f fleet) {
		f.must("drain", "kvm1")
		recordRun(f.user, fleetRun, "drain")
		want["web-1"] = "kvm3"
		wantMovedLive(t, f.wantLayout(want)["web-1"])
	})
	f.step("a host that leaves the file is drained", func(t *testing.T, f fleet) {
		f.write("stack.yaml", fleetStack(strings.Replace(threeHosts, " kvm2: qemu+ssh://kvm2/system,", "", 1), groups))
		moves := f.plannedHosts("move")
		check.Equal(t, "the machines that move", slices.Sorted(maps.Keys(moves)), []string{"batch-0", "batch-1", "db", "web-0"})
		check.Equal(t, "batch stays packed", moves["batch-0"], moves["batch-1"])
		f.must("up")
		recordRun(f.user, fleetRun, "host-leaves")
		maps.Copy(want, moves)
		wantData(t, f.wantLayout(want)["db"], "4M")
		wantEmpty(t, f.hosts[1])
		f.run("up").expect(0, "No changes.")
	})
	f.run("down", "--yes").expect(0, "Stack fleet is gone")
	recordRun(f.user, fleetRun, "hosts-down")
	wantEmpty(t, f.hosts...)
}

package plan_test

import (
	"slices"
	"testing"

	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/test/check"
	pt "github.com/drover-vm/drover/test/providertest"
)

func loggedIn(s *settings) { s.Wait, s.OnChange = stack.WaitProvisioned, stack.Provision }

func disk(size stack.Size, bus stack.Bus) pt.Edit {
	return func(s *settings) { s.Disks = map[string]stack.Disk{"d": {Size: size, Bus: bus}} }
}

func TestWhichDevicesChangeWhileAMachineRuns(t *testing.T) {
	same := func(*settings) {}
	for _, c := range []struct {
		before, after pt.Edit
		want          string
	}{
		{same, func(s *settings) { s.Disk = 20 << 30 }, "update (live): disk: 10GiB -> 20GiB"},
		{same, disk(1<<30, stack.SCSI), "update (live): disks.d: none -> 1GiB"},
		{disk(1<<30, stack.Virtio), disk(2<<30, stack.Virtio), "update (live): disks.d: 1GiB -> 2GiB"},
		{same, disk(1<<30, stack.SATA), "restart (restart): disks.d: none -> 1GiB"},
		{disk(1<<30, stack.SATA), disk(2<<30, stack.SATA), "restart (restart): disks.d: 1GiB -> 2GiB"},
		{same, func(s *settings) { s.CPUs = 2; disk(1<<30, stack.Virtio)(s) }, "restart (restart): cpus: 1 -> 2; disks.d: none -> 1GiB"},
	} {
		runner, _ := newRunner(t)
		runner.Up(box(loggedIn, c.before))
		job := runner.Plan(box(loggedIn, c.after))
		check.Equal(t, "the plan", summary(job), c.want)
		task := job.Tasks[0]
		check.Equal(t, c.want+": plug and configure", []bool{task.Plug, task.ConfigureDevices}, []bool{!task.Stop, !task.Stop})
	}
}

func TestAGuestThatWasNotToldOfItsDevicesIsToldNextTime(t *testing.T) {
	runner, _ := newRunner(t)
	m := runner.Up(box(loggedIn)).Machine(0)
	progress := runner.State(m).Progress
	progress.DevicesChanged = true
	runner.Must(runner.Mark(t.Context(), m.Machine, progress))
	job := runner.Plan(box(loggedIn))
	check.Equal(t, "the plan", summary(job), "update (live): its guest is not configured for its new devices yet")
	check.Equal(t, "the step", job.Tasks[0].ConfigureDevices, true)
}

func TestAChangedInterfaceIsRemovedAndAddedAgain(t *testing.T) {
	runner, _ := newRunner(t)
	with := func(nics ...stack.NIC) *stack.Stack {
		source := pt.OnNetworks([]string{"a"})
		source.Groups[0].Machines[0].NICs = nics
		return source
	}
	addresses := func(job pt.Job) (all []string) {
		for _, nic := range job.Machine(0).NICs[1:] {
			all = append(all, nic.Address.String())
		}
		return all
	}
	first := runner.Up(with(stack.NIC{Network: "a", AddressOffset: 7}, stack.NIC{Network: "a"}))

	swapped := runner.Plan(with(stack.NIC{Network: "a"}, stack.NIC{Network: "a", AddressOffset: 7}))
	runner.WantChanges(swapped)
	check.Equal(t, "in another order", addresses(swapped), []string{"10.99.97.2", "10.99.97.7"})

	changed := runner.Up(with(stack.NIC{Network: "a", AddressOffset: 8}, stack.NIC{Network: "a"}))
	runner.WantChanges(changed, "remove s-box/1", "update s-box")
	check.Equal(t, "with another address", addresses(changed), []string{"10.99.97.8", "10.99.97.2"})
	check.Equal(t, "its UUID", changed.Machine(0).UUID, first.Machine(0).UUID)
	check.Equal(t, "changes that need consent", len(changed.Unconsented(nil)), 0)
}

func TestAnInterfaceThatChangesGetsANewMACOrANewMachine(t *testing.T) {
	with := func(nic stack.NIC) *stack.Stack {
		source := pt.OnNetworks([]string{"a"})
		source.Groups[0].Machines[0].NICs = []stack.NIC{nic}
		return source
	}
	runner, _ := newRunner(t)
	was := runner.Up(with(stack.NIC{Network: "a"})).Machine(0).NICs[1]
	is := runner.Plan(with(stack.NIC{Network: "a", Model: "e1000"})).Machine(0).NICs[1]
	check.Equal(t, "the same address, and the same MAC", []bool{is.Address == was.Address, is.MAC == was.MAC}, []bool{true, false})
	check.Equal(t, "with a fixed MAC", summary(runner.Plan(with(stack.NIC{Network: "a", MAC: stack.MAC(was.MAC), AddressOffset: 9}))),
		"replace (data): interface 1 keeps its mac, but not its address: 10.99.97.2 -> 10.99.97.9")
}

func TestAnAddedInterfaceNeverGetsTheMACOfOneThatMovedUp(t *testing.T) {
	runner, _ := newRunner(t)
	wires := func(keys ...string) *stack.Stack {
		source := pt.OnNetworks(keys)
		for key := range source.Networks {
			source.Networks[key] = stack.Network{Mode: stack.Isolated}
		}
		return source
	}
	runner.Up(wires("a", "b"))
	nics := runner.Up(wires("b", "c")).Machine(0).NICs
	check.Equal(t, "distinct MACs", len(slices.CompactFunc(nics, func(a, b record.NIC) bool { return a.MAC == b.MAC })), 3)
}

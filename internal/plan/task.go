package plan

import (
	"net/netip"
	"slices"
	"time"

	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/stack"
)

// Task says which steps one machine goes through. The Machine workflow only orders them.
type Task struct {
	Machine string     `json:"machine"`
	Group   string     `json:"group"`
	Address netip.Addr `json:"address,omitzero"`
	// After lists the groups that must be ready first.
	After []string `json:"after,omitempty"`
	// NeedsAddressesOf lists the groups whose addresses the push needs, and whose addresses are known only after they boot.
	NeedsAddressesOf []string `json:"awaits,omitempty"`

	// Rolling is true if the machine is in service. It may then go down only while enough machines of its group are up.
	// While it is down, it is removed from the load balancers in Balancers.
	Rolling   bool     `json:"inTurn,omitempty"`
	Balancers []string `json:"balancers,omitempty"`
	// Queues is true if the machine is not in service, but gets commands that must go through its group one machine at a time.
	Queues bool `json:"queues,omitempty"`
	// Joins is true if the machine is added to its load balancers only once it is ready.
	Joins bool `json:"joins,omitempty"`

	// Stop shuts the guest down, and waits up to Grace. If Force is set, the power is cut after that.
	// With StayStopped, the machine is not started again.
	Stop        bool          `json:"stop,omitempty"`
	Grace       time.Duration `json:"grace,omitempty"`
	Force       bool          `json:"force,omitempty"`
	StayStopped bool          `json:"halt,omitempty"`
	// MoveFrom and MoveTo are the hosts between which the machine moves, after it has stopped if it must.
	MoveFrom string `json:"moveFrom,omitempty"`
	MoveTo   string `json:"moveTo,omitempty"`
	// MarkStopped records that the machine is stopped on purpose. PowerOn starts the machine as it is.
	MarkStopped bool `json:"markStopped,omitempty"`
	PowerOn     bool `json:"powerOn,omitempty"`
	// RemoveOld removes the old machine that this one replaces. Build creates or updates the machine, and starts it.
	RemoveOld bool `json:"retire,omitempty"`
	Build     bool `json:"build,omitempty"`
	// Plug gives a running machine its new disks and interfaces. ConfigureDevices then configures them in the guest, as ConfigureNICs does too.
	Plug             bool `json:"plug,omitempty"`
	ConfigureDevices bool `json:"configureDevices,omitempty"`
	// Rename tells the guest the name that `moved` has given the machine.
	Rename bool `json:"rename,omitempty"`
	// Guest is the program that configures the guest, such as cloud-init. It decides which seed is built, and what to wait for.
	Guest stack.Guest `json:"guest"`
	Wait  stack.Wait  `json:"wait"`
	// Provision brings the guest up to date over SSH. Outputs reads the machine's outputs.
	Provision bool `json:"provision,omitempty"`
	Outputs   bool `json:"outputs,omitempty"`
	// Streams is Wanted.Streams. Provisioning fails if it differs later, so that all machines get what the plan showed.
	Streams string `json:"streams,omitempty"`
	Reboot  bool   `json:"reboot,omitempty"`
	// ConfigureNICs configures the interfaces that were added after first boot. SetClock sets the guest's clock.
	ConfigureNICs bool          `json:"wire,omitempty"`
	SetClock      bool          `json:"clock,omitempty"`
	Push          bool          `json:"push,omitempty"`
	Probe         bool          `json:"probe,omitempty"`
	Settle        time.Duration `json:"settle,omitempty"`
	// Timeout limits each wait.
	Timeout time.Duration `json:"timeout"`
	// Unknown is true if the machine's host is out of reach. The task is then Idle.
	Unknown bool `json:"unknown,omitempty"`
	// WasReady is true if the machine is already marked as ready. The mark then changes only if a step fails.
	WasReady bool `json:"wasReady,omitempty"`
}

// Idle reports whether the machine is already ready and the task has nothing to do.
func (t Task) Idle() bool {
	return t.WasReady && !t.Build && !t.SetClock && t.MoveTo == "" && t.Wait == stack.WaitStarted
}

// Outcome is the machine's state after the task: "stopped", "unknown" or "ready".
func (t Task) Outcome() string {
	switch {
	case t.StayStopped:
		return "stopped"
	case t.Unknown:
		return "unknown"
	}
	return "ready"
}

func (p *planner) task(m *record.Machine, profile *spec.Profile, change Change) Task {
	action := change.Action
	want, progress := profile.Readiness, p.Survey.Machines[m.UUID].Progress
	t := Task{
		Machine: m.Hostname, Group: m.Group, Address: m.NICs[0].Address, After: want.After,
		Build: action != "", Guest: m.Guest, Wait: want.Wait,
		// The `reboot` setting does not apply to a machine that has been ready before.
		Reboot: want.Reboot && !progress.Finished,
		Push:   pushes(m, profile), Probe: len(want.Probes) > 0, Timeout: want.Timeout,
		WasReady: action == "" || action == Update,
	}
	if !t.WasReady {
		t.Settle = want.Settle
		t.ConfigureNICs = m.HasAddedNICs()
	}
	switch {
	case action == Restart:
		t.Rolling = p.inService(m)
		p.shutDown(&t)
	case change.Rolling:
		t.Rolling, t.RemoveOld = p.inService(m.Replaces), true
		if p.keepsData(m.Replaces, change) {
			p.shutDown(&t)
		}
	}
	t.adjustWait()
	if t.Push {
		served := servedGroups(profile)
		for _, peer := range p.plan.Record.Machines {
			if !peer.NICs[0].Address.IsValid() && slices.Contains(served, peer.Group) && !slices.Contains(t.NeedsAddressesOf, peer.Group) {
				t.NeedsAddressesOf = append(t.NeedsAddressesOf, peer.Group)
			}
		}
	}
	// A machine that gets its address from a DHCP server in the stack cannot boot until that server is ready.
	for _, group := range p.dhcpServers[m.Group] {
		if group != m.Group {
			t.After = union(t.After, group)
		}
	}
	return t
}

// adjustWait changes the wait that the stack file asks for to what the task's other steps need, and what its guest can do.
func (t *Task) adjustWait() {
	switch {
	case t.Reboot || t.Push || t.ConfigureNICs:
		t.Wait = stack.WaitProvisioned
	case t.Wait == stack.WaitStarted && t.Probe, t.Wait != stack.WaitStarted && t.Guest == stack.NoGuest:
		t.Wait = stack.WaitAddress
	}
}

// connectsTo reports whether `up` must connect to the machines of a profile.
func connectsTo(profile *spec.Profile) bool {
	want := profile.Readiness
	return want.Wait == stack.WaitSSH || want.Wait == stack.WaitProvisioned || len(want.Probes) > 0 || want.Reboot || HasPushedRoles(profile)
}

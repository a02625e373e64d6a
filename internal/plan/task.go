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
	// NeedsAddressesOf lists the groups whose addresses the push needs, and that get them only by booting.
	NeedsAddressesOf []string `json:"awaits,omitempty"`

	// Rolling says that the machine is at work, and may go down only while enough of its group are up.
	// For that time it is taken out of Balancers.
	Rolling   bool     `json:"inTurn,omitempty"`
	Balancers []string `json:"balancers,omitempty"`
	// Joins keeps it out of its balancers until it is ready.
	Joins bool `json:"joins,omitempty"`

	// Stop gives the guest Grace to shut down. After that, Force cuts its power. With Halt, it stays down.
	Stop        bool          `json:"stop,omitempty"`
	Grace       time.Duration `json:"grace,omitempty"`
	Force       bool          `json:"force,omitempty"`
	StayStopped bool          `json:"halt,omitempty"`
	// RemoveOld removes the incarnation before.
	RemoveOld bool `json:"retire,omitempty"`
	Build     bool `json:"build,omitempty"`
	// Guest says which seed is built, and which program the wait is for.
	Guest  stack.Guest `json:"guest"`
	Wait   stack.Wait  `json:"wait"`
	Reboot bool        `json:"reboot,omitempty"`
	// ConfigureNICs configures the interfaces that were added after first boot, and Clock sets the guest's time.
	ConfigureNICs bool          `json:"wire,omitempty"`
	SetClock      bool          `json:"clock,omitempty"`
	Push          bool          `json:"push,omitempty"`
	Probe         bool          `json:"probe,omitempty"`
	Settle        time.Duration `json:"settle,omitempty"`
	// Timeout bounds each wait.
	Timeout time.Duration `json:"timeout"`
	// WasReady says that the machine is marked as ready, so that only a failure changes its mark.
	WasReady bool `json:"wasReady,omitempty"`
}

// Idle reports whether the machine is ready, and there is nothing to ask it.
func (t Task) Idle() bool {
	return t.WasReady && !t.Build && !t.SetClock && t.Wait == stack.WaitStarted
}

// Outcome is what the machine is once the task is done.
func (t Task) Outcome() string {
	if t.StayStopped {
		return "stopped"
	}
	return "ready"
}

func (p *planner) task(m *record.Machine, profile *spec.Profile, change Change) Task {
	action := change.Action
	want, progress := profile.Readiness, p.Survey.Machines[m.UUID].Progress
	t := Task{
		Machine: m.Hostname, Group: m.Group, Address: m.NICs[0].Address, After: want.After,
		Build: action != "", Guest: m.Guest, Wait: want.Wait,
		// A machine that has been ready is never rebooted unasked.
		Reboot: want.Reboot && !progress.Finished,
		Push:   pushes(m, profile), Probe: len(want.Probes) > 0, Timeout: want.Timeout,
		WasReady: action == "" || action == Update,
	}
	if !t.WasReady {
		t.Settle = want.Settle
		t.ConfigureNICs = m.User != "" && slices.ContainsFunc(m.NICs, func(nic record.NIC) bool { return nic.Added })
	}
	switch {
	case action == Restart:
		t.Rolling = p.serves(m)
		p.shutDown(&t)
	case change.Rolling:
		t.Rolling, t.RemoveOld = p.serves(m.Replaces), true
		if p.keepsData(m.Replaces, change) {
			p.shutDown(&t)
		}
	}
	switch {
	case t.Reboot || t.Push || t.ConfigureNICs:
		t.Wait = stack.WaitProvisioned
	case t.Wait == stack.WaitStarted && t.Probe, t.Wait != stack.WaitStarted && m.Guest == stack.NoGuest:
		t.Wait = stack.WaitAddress
	}
	if t.Push {
		served := servedGroups(profile)
		for _, peer := range p.plan.Record.Machines {
			if !peer.NICs[0].Address.IsValid() && slices.Contains(served, peer.Group) && !slices.Contains(t.NeedsAddressesOf, peer.Group) {
				t.NeedsAddressesOf = append(t.NeedsAddressesOf, peer.Group)
			}
		}
	}
	// A machine that takes its address from a peer cannot boot before that peer serves.
	if m.PeerDHCP {
		for _, server := range p.Stack.Machines {
			if server.Group != m.Group && slices.Contains(dhcpGroups(p.Stack.ProfileOf(server)), m.Group) && !slices.Contains(t.After, server.Group) {
				t.After = append(slices.Clone(t.After), server.Group)
			}
		}
	}
	return t
}

// connectsTo reports whether `up` must connect to the machines of a profile.
func connectsTo(profile *spec.Profile) bool {
	want := profile.Readiness
	return want.Wait == stack.WaitSSH || want.Wait == stack.WaitProvisioned || len(want.Probes) > 0 || want.Reboot || HasPushedRoles(profile)
}

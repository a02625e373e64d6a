package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/stack"
)

// answerTimeout is how long a guest gets to respond after it is resumed.
const answerTimeout = 5 * time.Minute

// SnapshotState is the actual state, together with the snapshots that each machine has.
type SnapshotState struct {
	Actual
	// Saved has each machine's snapshots, by machine UUID.
	Saved map[string]provider.Saved
}

// SaveSnapshot plans a new snapshot. It replaces any snapshot of the same name.
func SaveSnapshot(name string, state SnapshotState) (*Plan, error) {
	p, old := newSnapshotPlanner(state), state.Record.Snapshot(name)
	for _, m := range p.old.Machines {
		seen := p.Survey.Machines[m.UUID]
		// An interrupted save may have left the machine paused.
		up := seen.Power == provider.Running || (seen.Power == provider.Paused && p.old.IncompleteSnapshot(name) != nil)
		if why := state.Saved[m.UUID].Unsupported; why != nil {
			p.refuse(fault.Permanent("%s cannot have a snapshot: %v", m.Hostname, why).Try("%s", fault.Remedy(why)))
		} else if !up || !seen.Progress.Ready || len(seen.Unplugged) > 0 || p.old.Restoring != "" {
			p.refuse(fault.Permanent("%s is not ready, and a snapshot needs every machine to be ready", m.Hostname).Try("run `drover up` first"))
		}
	}
	change := Change{Action: Create, Kind: Snapshot, Name: name}
	if old != nil && old.Complete {
		change.Action, change.ID, change.Cost, change.Reasons = Replace, old.ID, LosesData, []string{taken(old)}
	}
	p.change(change)
	return p.result()
}

// RestoreSnapshot plans restoring every machine from a snapshot. It refuses a snapshot that no longer matches the stack.
func RestoreSnapshot(name string, state SnapshotState) (*Plan, error) {
	p, snapshot := newSnapshotPlanner(state), state.Record.Snapshot(name)
	if snapshot == nil {
		return nil, fault.Permanent("stack %s has no snapshot %q", p.old.Stack, name).Try("`drover snapshot list` lists its snapshots")
	}
	if why := WhyNotRestorable(snapshot, state); why != "" {
		return nil, fault.Permanent("snapshot %s cannot be restored: %s", name, why).Try("`drover snapshot save %s` replaces it with a new snapshot", name)
	}
	for _, n := range p.old.Networks {
		if network := n.Name + n.Existing; network != "" && !p.Survey.Networks[network].Active {
			return nil, fault.Permanent("network %s is not running", network).Try("run `drover up` first")
		}
	}
	for _, m := range p.old.Machines {
		if seen := p.Survey.Machines[m.UUID]; len(seen.Unplugged) > 0 {
			return nil, fault.Permanent("%s: %s", m.Hostname, seen.Unplugged[0]).Try("run `drover stop --force` first")
		}
		p.change(Change{Action: Restore, Kind: Machine, Name: m.Hostname, ID: m.UUID, Cost: LosesData, Reasons: []string{"to " + name + ", " + taken(snapshot)}})
	}
	return p.result()
}

// DeleteSnapshot plans the removal of a snapshot, if there is one.
func DeleteSnapshot(name string, state SnapshotState) (*Plan, error) {
	p := newSnapshotPlanner(state)
	if snapshot := p.old.Snapshot(name); snapshot != nil {
		p.change(Change{Action: Remove, Kind: Snapshot, Name: name, ID: snapshot.ID, Cost: LosesData, Reasons: []string{taken(snapshot)}})
	}
	return p.result()
}

// newSnapshotPlanner returns a planner with a task for each machine. The task runs after the machine is resumed.
func newSnapshotPlanner(state SnapshotState) *planner {
	p := newPlanner(state.Actual)
	for _, m := range p.old.Machines {
		if blocker := p.blockerOf(&m); p.unknown(&m) {
			p.refuse(fault.Permanent("a snapshot needs every machine, and host %s is out of reach: %s", blocker.Host, blocker.Cause).Try("bring the host back"))
		}
		// A guest that `up` never logs in to may have no SSH at all.
		progress := p.Survey.Machines[m.UUID].Progress
		p.plan.Tasks = append(p.plan.Tasks, Task{
			Machine: m.Hostname, Group: m.Group, Address: m.NICs[0].Address,
			Wait: stack.WaitStarted, WasReady: true, SetClock: (progress.Provisioned || progress.Answered) && !p.KeyLost, Timeout: answerTimeout,
		})
	}
	return p
}

func taken(s *record.Snapshot) string {
	return "taken " + s.Taken.UTC().Format("2006-01-02 15:04:05 UTC")
}

// Shapes describes the machines as they are now.
func Shapes(actual Actual) []record.Shape {
	var shapes []record.Shape
	for _, m := range actual.Record.Machines {
		seen := actual.Survey.Machines[m.UUID]
		hardware := fmt.Sprintf("%d CPU, %s, disk %s", seen.CPUs, provider.FormatSize(seen.Memory), provider.FormatSize(seen.Disk))
		for _, name := range slices.Sorted(maps.Keys(seen.Disks)) {
			hardware += fmt.Sprintf(", %s%s %s", diskKey, name, provider.FormatSize(seen.Disks[name]))
		}
		for _, nic := range m.NICs {
			hardware += ", " + nic.MAC
		}
		shapes = append(shapes, record.Shape{Hostname: m.Hostname, UUID: m.UUID, Hardware: hardware})
	}
	return shapes
}

// WhyNotRestorable says why a snapshot cannot be restored to the stack as it is now, or returns "".
func WhyNotRestorable(snapshot *record.Snapshot, state SnapshotState) string {
	if !snapshot.Complete {
		return "it is incomplete"
	}
	now := byHostname(Shapes(state.Actual))
	for _, was := range snapshot.Machines {
		switch is, exists := now[was.Hostname]; {
		case !exists:
			return was.Hostname + " was removed"
		case is.UUID != was.UUID:
			return was.Hostname + " was replaced"
		case !slices.Contains(state.Saved[is.UUID].Names, snapshot.Tag()):
			return was.Hostname + " no longer has its part of the snapshot"
		case is.Hardware != was.Hardware:
			return was.Hostname + " " + hardwareDifference(was.Hardware, is.Hardware)
		}
		delete(now, was.Hostname)
	}
	if len(now) > 0 {
		return slices.Min(slices.Collect(maps.Keys(now))) + " was added"
	}
	return ""
}

// hardwareDifference compares two texts from Shapes, and names only the parts that differ: "had 1GiB, and now has 2GiB".
func hardwareDifference(was, is string) string {
	onlyIn := func(text, other string) string {
		shared := strings.Split(other, ", ")
		return strings.Join(slices.DeleteFunc(strings.Split(text, ", "), func(part string) bool { return slices.Contains(shared, part) }), " and ")
	}
	switch removed, added := onlyIn(was, is), onlyIn(is, was); {
	case removed == "" && added == "":
		return "has its network interfaces in a different order"
	case removed == "":
		return "now also has " + added
	case added == "":
		return "no longer has " + removed
	default:
		return fmt.Sprintf("had %s, and now has %s", removed, added)
	}
}

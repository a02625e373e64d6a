package plan

// This file plans how a change to the stack affects its snapshots, and any restore that did not finish.

import (
	"maps"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
)

// abandonRestore requires consent to run machines after an unfinished restore, because they may be from different points in time.
func (p *planner) abandonRestore() {
	name := p.old.Restoring
	if name == "" {
		return
	}
	reasons := []string{"its restore did not finish, so some machines may have the snapshot's disks and others newer ones"}
	if p.old.Snapshot(name) != nil {
		reasons = append(reasons, "`drover snapshot restore "+name+"` tries again")
	}
	p.change(Change{Action: Abandon, Kind: Snapshot, Name: name, ID: name, Cost: LosesData, Reasons: reasons})
}

// noteSnapshots adds a reason to each change after which a snapshot can no longer be restored.
func (p *planner) noteSnapshots() {
	if len(p.old.Snapshots) == 0 {
		return
	}
	var matching []string
	now := byHostname(Shapes(p.Actual))
	for _, snapshot := range p.old.Snapshots {
		if snapshot.Complete && maps.Equal(byHostname(snapshot.Machines), now) {
			matching = append(matching, snapshot.Name)
		}
	}
	planned, gateways := byHostname(p.plannedShapes()), p.gatewayNames()
	for i := range p.plan.Changes {
		// A recreated domain has no snapshots, even if its hardware is the same.
		if c := &p.plan.Changes[i]; c.Kind == Machine && !gateways[c.Name] && (planned[c.Name] != now[c.Name] || c.Action == Create || len(c.Lost) > 0) {
			for _, name := range matching {
				c.Reasons = append(c.Reasons, "snapshot "+name+" can then no longer be restored")
			}
		}
	}
}

// plannedShapes describes the machines as they will be after the plan is applied.
func (p *planner) plannedShapes() []record.Shape {
	survey := &provider.Survey{Machines: map[string]provider.Observed{}}
	for i, m := range p.plan.Record.Machines {
		profile, seen := p.Stack.ProfileOf(p.Stack.Machines[i]), p.Survey.Machines[m.UUID]
		sizes := map[string]int64{}
		maps.Copy(sizes, seen.Disks)
		for _, disk := range profile.Hardware.Disks {
			sizes[disk.Name] = disk.Size
		}
		seen.CPUs, seen.Memory, seen.Disk, seen.Disks = profile.Size.CPUs, profile.Size.Memory, max(seen.Disk, profile.Size.Disk), sizes
		survey.Machines[m.UUID] = seen
	}
	return Shapes(Actual{Record: p.plan.Record, Survey: survey})
}

func byHostname(shapes []record.Shape) map[string]record.Shape {
	all := make(map[string]record.Shape, len(shapes))
	for _, shape := range shapes {
		all[shape.Hostname] = shape
	}
	return all
}

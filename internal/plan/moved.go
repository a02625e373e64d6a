package plan

// This file applies `moved`, which gives existing machines their new names.

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/internal/spec/field"
	"github.com/drover-vm/drover/stack"
)

// NewNames returns what each machine that `moved` renames becomes, by its present ID. An entry that is already applied is ignored.
func NewNames(s *spec.Stack, rec *record.Record) (map[spec.ID]record.Name, error) {
	if len(s.Moved) == 0 {
		return nil, nil
	}
	byID, byHostname := map[spec.ID]record.Name{}, map[string]record.Name{}
	for _, m := range s.Machines {
		name := record.Name{ID: m.ID(), Hostname: m.Hostname}
		byID[name.ID], byHostname[name.Hostname] = name, name
	}
	moves := map[string]spec.Move{}
	for _, move := range s.Moved {
		moves[move.From] = move
	}
	names, holders := map[spec.ID]record.Name{}, map[spec.ID]string{}
	for _, m := range rec.Machines {
		ofMachine, ofGroup := cmp.Or(moves[m.Hostname], moves[strings.TrimPrefix(m.Hostname, s.Name+"-")]), moves[m.Group]
		// A machine's own entry comes before its group's. One entry fits both if the machine is the only one of its group.
		name := byID[spec.ID{Group: ofGroup.Group, Key: m.Key}]
		// The machine may have been renamed again since its group was, as in {web: app, app-0: ann}.
		if suffix, ok := strings.CutPrefix(m.Hostname, s.Name+"-"+m.Group); ok && name.Hostname == "" && ofMachine.From == "" && ofGroup.Group != "" {
			ofMachine = cmp.Or(moves[s.Name+"-"+ofGroup.Group+suffix], moves[ofGroup.Group+suffix])
		}
		switch own := byHostname[ofMachine.Hostname]; {
		case own.Hostname != "" && (ofMachine != ofGroup || name.Hostname == ""):
			name = own
		case ofMachine.From != "" && ofMachine != ofGroup:
			return nil, fault.Permanent("moved: %s is a machine, and %s is a group", ofMachine.From, ofMachine.Group).Try("name one of the group's machines")
		case ofGroup.From != "" && ofGroup.Group == "":
			return nil, fault.Permanent("moved: %s is a group, and %s is a machine", ofGroup.From, ofGroup.Hostname).Try("give each machine an entry, as in `%s: %s`", m.Hostname, ofGroup.Hostname)
		}
		id := cmp.Or(name.ID, m.ID)
		if other := holders[id]; other != "" {
			return nil, fault.Permanent("moved: %s and %s both exist, and would become the same machine", other, m.Hostname).
				Try("correct the entry; or remove one of the two machines first, with an `up` that has no such entry")
		}
		if holders[id] = m.Hostname; name.Hostname != "" && name != m.Name() {
			names[m.ID] = name
		}
	}
	return names, checkGroupsMove(s, rec, names)
}

// checkGroupsMove refuses the entry of a group if it would keep none of the group's machines, although the new group has machines.
func checkGroupsMove(s *spec.Stack, rec *record.Record, names map[spec.ID]record.Name) error {
	example, moving, hasNew := map[string]string{}, map[string]bool{}, map[string]string{}
	recorded := map[spec.ID]bool{}
	for _, m := range rec.Machines {
		example[m.Group], recorded[m.ID] = cmp.Or(example[m.Group], m.Hostname), true
	}
	for id := range names {
		moving[id.Group] = true
	}
	for _, m := range s.Machines {
		if !recorded[m.ID()] {
			hasNew[m.Group] = cmp.Or(hasNew[m.Group], m.Hostname)
		}
	}
	for _, move := range s.Moved {
		if example[move.From] != "" && hasNew[move.Group] != "" && !moving[move.From] && !slices.Contains(s.Groups, move.From) {
			return fault.Permanent("moved: no machine of group %s has the name or the index of a machine of group %s", move.From, move.Group).
				Try("give each machine an entry, as in `%s: %s`", example[move.From], hasNew[move.Group])
		}
	}
	return nil
}

// rename makes the rest of the plan see the machines under their new names. The run stores those names before any other change.
func (p *planner) rename() {
	names, err := NewNames(p.Stack, p.old)
	if p.refuse(err); len(names) == 0 {
		return
	}
	p.renamed = map[string]bool{}
	for _, m := range p.old.Machines {
		if name, ok := names[m.ID]; ok {
			reason := "was " + m.Hostname
			if name.Group != m.Group {
				reason += " of group " + m.Group
			}
			p.renamed[m.UUID] = true
			p.change(Change{Action: Rename, Kind: Machine, Name: name.Hostname, ID: m.UUID, Reasons: []string{reason}})
		}
	}
	p.old = p.old.Renamed(names)
	p.Record, p.draft.Old, p.plan.Record.Snapshots = p.old, p.old, p.old.Snapshots
}

// renamesGuest reports whether a machine that is kept must be told its new name.
func (p *planner) renamesGuest(m *record.Machine, profile *spec.Profile) bool {
	return m.FirstHostname != "" && m.User != "" && Provisions(profile) && p.Survey.Machines[m.UUID].Progress.Name != m.Name().String()
}

// renameGuest completes the task of a machine that `moved` has renamed.
func (p *planner) renameGuest(t *Task, m *record.Machine, profile *spec.Profile) {
	if t.Rename = p.renamesGuest(m, profile); t.Rename {
		t.Wait = stack.WaitProvisioned
	} else if p.renamed[m.UUID] && m.Guest != stack.NoGuest && m.FirstHostname != m.Hostname && !Provisions(profile) {
		p.warn("Drover does not log in to the machines of group %s, so each guest keeps its old hostname", m.Group)
	}
}

// suggestMoves warns if the plan removes a machine and creates one with the same image and hardware. The user may have meant to rename it.
// created has the indexes of the wanted machines that the record does not list.
func (p *planner) suggestMoves(removed []*record.Machine, created []int) {
	twins := map[string][]*record.Machine{}
	for _, i := range created {
		m := &p.plan.Record.Machines[i]
		for _, key := range twinKeys(m) {
			twins[key] = append(twins[key], m)
		}
	}
	removed = slices.DeleteFunc(removed, func(m *record.Machine) bool {
		return p.Survey.Machines[m.UUID].Power == provider.Absent || m.IsGateway()
	})
	pairs, taken := map[*record.Machine]*record.Machine{}, map[*record.Machine]bool{}
	for likeness := range twinKeys(&record.Machine{}) {
		for _, old := range removed {
			for key := twinKeys(old)[likeness]; pairs[old] == nil && len(twins[key]) > 0; twins[key] = twins[key][1:] {
				if twin := twins[key][0]; !taken[twin] {
					pairs[old], taken[twin] = twin, true
				}
			}
		}
	}
	if entries := p.moveEntries(removed, pairs); len(entries) > 0 {
		p.warn("this plan deletes machines and their disks, and creates others like them; if you only changed their names, add `moved: {%s}` to the stack file to keep them",
			strings.Join(entries, ", "))
	}
}

// twinKeys returns keys that are equal for two machines that are alike, from the closest likeness to the loosest.
func twinKeys(m *record.Machine) []string {
	fixed := maps.Clone(m.Inputs)
	maps.DeleteFunc(fixed, func(key, _ string) bool { return isProvisioned(key) || key == record.ScreenInput })
	all, some := string(field.JSON(m.Inputs)), string(field.JSON(fixed))
	return []string{"hostname " + m.Hostname, "all, key " + m.Key + all, "key " + m.Key + some, "all " + all, some}
}

// moveEntries returns the entries of `moved` that turn each old machine into its twin. One entry covers a whole group, if it can.
func (p *planner) moveEntries(removed []*record.Machine, pairs map[*record.Machine]*record.Machine) (entries []string) {
	short := func(m *record.Machine) string { return strings.TrimPrefix(m.Hostname, p.Stack.Name+"-") }
	newGroups := map[string]string{}
	for _, old := range removed {
		twin := pairs[old]
		if twin == nil {
			continue
		}
		if !slices.Contains(p.Stack.Groups, old.Group) && !slices.Contains(p.old.Groups, twin.Group) && twin.Key == old.Key && newGroups[old.Group] == "" {
			newGroups[old.Group], entries = twin.Group, append(entries, old.Group+": "+twin.Group)
		}
		if newGroups[old.Group] != twin.Group || twin.Key != old.Key {
			from := short(old)
			if slices.Contains(p.Stack.Groups, from) {
				from = old.Hostname
			}
			entries = append(entries, fmt.Sprintf("%s: %s", from, short(twin)))
		}
	}
	return entries
}

package heal

import (
	"fmt"
	"slices"
	"time"

	"github.com/drover-vm/drover/internal/spec"
)

const (
	// maxDisruptions is how often a machine is restarted or replaced before the healer gives up on it. Starts have no limit.
	maxDisruptions = 3
	// maxBrokenPercent is the share of a group that may be broken. If more is, the cause is unlikely to be in the machines.
	maxBrokenPercent = 40
	// brokenAfterBoots is the number of failed boots after which a machine that is off counts as broken.
	brokenAfterBoots = 2
)

// Decide adds what a check has seen to the state, and returns the repair that is due now, or nil.
func (s *State) Decide(settings spec.Heal, view View, now time.Time) *Repair {
	if s.observe(settings, view, now); view.Paused != "" {
		return nil
	}
	d := decision{settings: settings, view: view, now: now, machines: s.Machines, seen: map[string]Seen{}, groups: map[string]tally{}}
	d.countGroups()
	for i := range d.machines {
		d.planNext(&d.machines[i])
	}
	defer s.shrink()
	for _, choose := range []func() []Machine{d.toRejoin, d.toStart, d.toDisrupt} {
		if chosen := choose(); len(chosen) > 0 {
			return d.repairOf(chosen)
		}
	}
	return nil
}

// decision is the state of one call of Decide.
type decision struct {
	settings spec.Heal
	view     View
	now      time.Time
	machines []Machine
	seen     map[string]Seen
	groups   map[string]tally
}

// tally counts the machines of a group.
type tally struct{ all, healthy, broken int }

// broken reports whether a start is not enough for a machine.
func (m *Machine) broken() bool {
	return m.Condition == Failing || m.Condition == Off && m.FailedBoots >= brokenAfterBoots
}

func (d *decision) countGroups() {
	broken := map[string]bool{}
	for _, m := range d.machines {
		broken[m.Name] = m.broken()
	}
	for _, seen := range d.view.Machines {
		group := d.groups[seen.Group]
		if group.all++; seen.Condition == Healthy {
			group.healthy++
		} else if broken[seen.Name] {
			group.broken++
		}
		d.seen[seen.Name], d.groups[seen.Group] = seen, group
	}
}

// planNext sets a machine's next repair, or the rule that stops it.
func (d *decision) planNext(m *Machine) {
	seen := d.seen[m.Name]
	mayReplace := d.settings.Replace && !d.view.OnlyStarts && !seen.OnlyStart && !m.Replaced
	switch {
	case seen.Rejoins:
		if m.Next = Rejoin; m.Since.Equal(d.now) { // A machine that has just recovered need not wait out the pause.
			m.Due = d.now
		}
	case m.Condition == Off:
		if m.Next = Start; m.broken() && mayReplace && d.hold(m) == "" {
			m.Next = Replace
		}
	case m.Condition != Failing:
	case d.hold(m) != "":
		// When the rule no longer applies, the machine gets the usual time to recover by itself.
		m.Held = d.hold(m)
		m.postpone(d.now.Add(d.settings.After))
	case seen.HalfReplaced || m.Restarted && mayReplace:
		m.Next = Replace
	default:
		m.Next = Restart
	}
}

// hold returns the rule that forbids a restart or a replacement of the machine now, or "".
func (d *decision) hold(m *Machine) string {
	if d.view.Held != "" {
		return d.view.Held
	}
	name := d.seen[m.Name].Group
	if group := d.groups[name]; group.broken > 1 && 100*group.broken > maxBrokenPercent*group.all {
		return fmt.Sprintf("%d of the %d machines of group %s fail, which is over %d%%", group.broken, group.all, name, maxBrokenPercent)
	}
	for _, needed := range d.view.Needs[name] {
		if group := d.groups[needed]; group.all > 0 && group.healthy == 0 {
			return fmt.Sprintf("it needs group %s, which has no healthy machine", needed)
		}
	}
	if m.Disruptions >= maxDisruptions {
		return fmt.Sprintf("%d restarts or replacements have not helped", m.Disruptions)
	}
	return ""
}

// due returns the machines whose next repair is one of the actions, and may run now.
func (d *decision) due(actions ...Action) []Machine {
	return slices.DeleteFunc(slices.Clone(d.machines), func(m Machine) bool { return !slices.Contains(actions, m.Next) || m.Due.After(d.now) })
}

func (d *decision) toRejoin() []Machine { return d.due(Rejoin) }

// toStart returns the machines whose start is due. To keep the order of `after`, it adds the machines that they need and that went off later.
func (d *decision) toStart() []Machine {
	chosen, needed := d.due(Start), map[string]bool{}
	for _, m := range chosen {
		for _, group := range d.view.Needs[d.seen[m.Name].Group] {
			needed[group] = true
		}
	}
	for _, m := range d.machines {
		if m.Next == Start && m.Due.After(d.now) && m.Tries == 0 && needed[d.seen[m.Name].Group] {
			chosen = append(chosen, m)
		}
	}
	return chosen
}

// toDisrupt returns the one machine that has waited longest for a restart or a replacement.
func (d *decision) toDisrupt() []Machine {
	due := d.due(Restart, Replace)
	slices.SortStableFunc(due, func(a, b Machine) int { return a.Due.Compare(b.Due) })
	return due[:min(1, len(due))]
}

func (d *decision) repairOf(chosen []Machine) *Repair {
	first := chosen[0]
	repair := &Repair{Action: first.Next, Reason: first.Name + ": " + first.Cause}
	if first.Next == Restart || first.Next == Replace {
		repair.UUID = d.seen[first.Name].UUID
	}
	for _, m := range chosen {
		repair.Machines = append(repair.Machines, m.Name)
	}
	return repair
}

// StillNeeded returns the repair without the machines that no longer need it. A command may have run since the check.
func (r Repair) StillNeeded(view View) Repair {
	named := setOf(r.Machines)
	r.Machines = nil
	for _, seen := range view.Machines {
		needs := map[Action]bool{
			Start:   seen.Condition == Off,
			Rejoin:  seen.Rejoins,
			Restart: seen.UUID == r.UUID && seen.Condition == Failing,
			Replace: seen.UUID == r.UUID && (seen.Condition == Failing || seen.Condition == Off),
		}
		if named[seen.Name] && needs[r.Action] {
			r.Machines = append(r.Machines, seen.Name)
		}
	}
	return r
}

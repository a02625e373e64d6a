package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/templates"
)

// provisioning is how a machine that is kept differs from its profile, in the keys that Drover can apply over SSH.
type provisioning struct {
	// inPlace is true if this run applies the differences. If it does not, they make the machine stale.
	inPlace bool
	// changed lists the keys that differ, and pending the items that the machine lacks.
	changed []string
	pending []Item
	applied record.Applied
	// postponed is true if the command only starts machines. The differences then wait for the next `up`.
	postponed bool
}

// Provisions reports whether `up` logs in to the machines of a profile, and waits until they are provisioned.
func Provisions(profile *spec.Profile) bool {
	want := profile.Readiness
	return profile.FirstBoot.Guest != stack.NoGuest && (want.Wait == stack.WaitProvisioned || want.Reboot || HasPushedRoles(profile))
}

// chooseSeed decides whether a new machine gets its settings over SSH, and not in its seed.
func (p *planner) chooseSeed(m *record.Machine, profile *spec.Profile) {
	inputs := provisioned(m.Inputs)
	delete(inputs, templates.KeysKey)
	m.BootHostKey = Provisions(profile) && p.caps.MetadataService
	m.BareSeed = Provisions(profile) && len(inputs) > 0 || m.BootHostKey
}

// OutputFingerprints returns the fingerprint of each output's value, by GROUP.NAME.
func OutputFingerprints(rec *record.Record, survey *provider.Survey) map[string]string {
	outputs := map[string]string{}
	for _, m := range slices.Backward(rec.Machines) {
		for name, fingerprint := range survey.Machines[m.UUID].Progress.Outputs {
			outputs[m.Group+"."+name] = fingerprint
		}
	}
	return outputs
}

func (p *planner) compareGuest(want spec.Machine, old *record.Machine) provisioning {
	profile, wanted, seen := p.Stack.ProfileOf(want), p.wanted[want.Profile], p.Survey.Machines[old.UUID]
	out := provisioning{applied: wanted.Applied(old, seen.Progress)}
	out.changed, out.pending = changedKeys(out.applied.Inputs, wanted.Inputs), wanted.Pending(out.applied)
	// A machine with a bare seed must get its settings, unless it is replaced. Its progress may be unknown, if someone removed that.
	unfinished := old.BareSeed && (!seen.Progress.Finished && profile.OnChange != stack.Replace ||
		len(out.changed) == 0 && (!seen.Progress.Finished || seen.Progress.Applied == nil))
	hasBooted := seen.Power != provider.Absent || seen.RootWritten
	out.inPlace = old.User != "" && profile.FirstBoot.Guest != stack.NoGuest &&
		(unfinished || Provisions(profile) && profile.OnChange == stack.Provision && (hasBooted || old.BareSeed))
	out.postponed = p.OnlyStart && seen.Progress.Finished
	return out
}

// staleKeys lists the keys that this run does not apply, sorted.
func (d provisioning) staleKeys() (keys []string) {
	if d.inPlace {
		return nil
	}
	for _, key := range d.changed {
		keys = union(keys, stackKey(key))
	}
	for _, item := range d.pending {
		if !item.unknown && (item.Key != templates.PasswordKey || !slices.Contains(keys, "ssh_password")) {
			keys = union(keys, stackKey(item.Key))
		}
	}
	return keys
}

// noteAddedRoles records the roles that provisioning will add to a machine.
func (d provisioning) noteAddedRoles(kept *record.Machine) {
	for _, item := range d.pending {
		if d.inPlace && !d.postponed && strings.HasPrefix(item.Key, templates.RolePrefix) && kept.Inputs[item.Key] == "" {
			kept.Inputs[item.Key] = changing
		}
	}
}

func (d provisioning) has(keyPrefix string) bool {
	return slices.ContainsFunc(d.pending, func(item Item) bool { return strings.HasPrefix(item.Key, keyPrefix) })
}

// provision adds the change that brings a kept machine's guest up to date, if it needs one, and completes the machine's task.
func (p *planner) provision(t *Task, m *record.Machine, want spec.Machine) {
	profile, seen := p.Stack.ProfileOf(want), p.Survey.Machines[m.UUID]
	d, kept := p.guests[m.UUID]
	t.Outputs = m.User != "" && len(seen.Progress.Outputs) > 0 || len(want.Outputs) > 0
	switch {
	case !kept:
		t.Provision = m.BareSeed
	case !d.inPlace:
	case seen.Progress.Finished && p.needsUnknownOutput(profile):
		p.warn("group %s uses an output of a machine whose host is out of reach, so its guests are not provisioned now", m.Group)
	case d.postponed:
		if len(d.pending) > 0 {
			p.warn("%s is started without its pending changes; `drover up` applies them", m.Hostname)
		}
	default:
		// For a machine whose seed had everything, the first run stores what that was. Later plans can then name each change.
		unrecorded := seen.Progress.Applied == nil && seen.Progress.Finished
		t.Provision = len(d.pending)+len(d.changed)+len(profile.UsedOutputs()) > 0 || unrecorded || m.BareSeed && !seen.Progress.Finished
		p.addProvisionChange(t, m, want, d)
	}
	if t.Provision {
		t.Streams = p.wanted[want.Profile].Streams
	}
	if t.Provision || t.Outputs {
		t.Wait = stack.WaitProvisioned
	}
}

func (p *planner) addProvisionChange(t *Task, m *record.Machine, want spec.Machine, d provisioning) {
	seen := p.Survey.Machines[m.UUID]
	// A plan is one Temporal payload, so a large stack names fewer items for each machine.
	change := Change{Action: Provision, Kind: Machine, Name: m.Hostname, ID: m.UUID, Reasons: d.describe(max(3, 4000/len(p.Stack.Machines)))}
	setsUpRole := d.has(templates.RolePrefix)
	for _, name := range p.Stack.ProfileOf(want).UsedOutputs() {
		if group, _, _ := strings.Cut(name, "."); p.outputsMayChange[group] {
			change.Reasons = union(change.Reasons, "settings that use "+name+", if its value changes")
			setsUpRole = setsUpRole || slices.ContainsFunc(p.wanted[want.Profile].Items, func(item Item) bool {
				return item.usesOutput && strings.HasPrefix(item.Key, templates.RolePrefix)
			})
		}
	}
	if len(change.Reasons) == 0 {
		return
	}
	// If the progress was lost, the commands that the machine was created with are not new. The guest knows which of them have run.
	asCreated := seen.Progress.Applied == nil && !slices.Contains(d.changed, templates.RunKey)
	if d.has(templates.RunKey) && !asCreated && (seen.Progress.Finished || seen.Power == provider.Absent && seen.RootWritten) {
		change.Cost = RunsCommands
	}
	// A role's setup may restart its service, so that takes turns too.
	switch {
	case change.Cost != RunsCommands && !setsUpRole:
	case p.inService(m):
		t.Rolling, t.WasReady, t.Settle = true, false, p.Stack.ProfileOf(want).Readiness.Settle
	case seen.Power == provider.Running && seen.Progress.Finished: // It has failed a step, but its services may still be in use.
		t.Queues = true
	}
	p.change(change)
}

// findChangingOutputs notes the groups whose outputs this run may change.
func (p *planner) findChangingOutputs(changes []Change) {
	p.outputsMayChange = map[string]bool{}
	for i, want := range p.Stack.Machines {
		d := p.guests[p.plan.Record.Machines[i].UUID]
		if len(want.Outputs) > 0 && (changes[i].Action != "" || d.inPlace && len(d.pending) > 0 || p.outputsRedefined(&p.plan.Record.Machines[i], want)) {
			p.outputsMayChange[want.Group] = true
		}
	}
}

func (p *planner) outputsRedefined(m *record.Machine, want spec.Machine) bool {
	return p.Survey.Machines[m.UUID].Progress.OutputDefinitions != OutputDefinitions(p.Secret, p.Texts, want.Outputs)
}

// describe names each pending item, but at most limit items of one key.
func (d provisioning) describe(limit int) (reasons []string) {
	var keys []string
	names := map[string][]string{}
	for _, item := range d.pending {
		key := stackKey(item.Key)
		keys, names[key] = union(keys, key), append(names[key], item.Name)
	}
	for _, key := range keys {
		text := strings.Join(names[key][:min(limit, len(names[key]))], ", ")
		if more := len(names[key]) - limit; more > 0 {
			text += fmt.Sprintf(" and %d more", more)
		}
		if key == templates.FilesKey || key == templates.PackagesKey {
			text = key + ": " + text
		}
		reasons = append(reasons, text)
	}
	rest := map[string]string{}
	for _, input := range d.changed {
		key := cmp.Or(map[string]string{"ssh_password": templates.PasswordKey}[input], stackKey(input))
		switch {
		case names[key] != nil:
		case key == templates.RunKey:
			rest[key] = "run: no command to run"
		case isChanging(d.applied.Inputs[input]):
			rest[key] = key + ": nothing left to send"
		default:
			rest[key] = key + ": what you removed stays in the guest"
		}
	}
	return append(reasons, slices.Sorted(maps.Values(rest))...)
}

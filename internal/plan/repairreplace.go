package plan

import (
	"slices"
	"strings"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/record"
)

// replaceAsItIs plans a repair's replacement of a machine. The new machine has the same image, settings, host, addresses and extra disks.
// It plans the whole stack as `drover replace` would, and takes only this machine's part.
func (p *planner) replaceAsItIs(old *record.Machine) error {
	desired := p.Desired
	desired.repairs = true
	why, err := p.whyNotReplaceable(desired, old)
	if err != nil {
		return err
	}
	desired.Replace = []string{old.Hostname}
	whole, err := Up(desired, p.Actual)
	if err != nil {
		return err
	}
	next := *whole.Record.Machine(old.Hostname)
	if keys := changedKeys(old.Inputs, next.Inputs); len(keys) > 0 && !p.Survey.Machines[old.UUID].Progress.Finished {
		why = unapplied(keys)
	}
	if why == "" && (next.Pool != old.Pool || !sameNICs(old, &next)) {
		why = "the new machine would get another pool or other addresses"
	}
	if was, now := old.Server, next.Server; why == "" && was != nil && (now.Image != was.Image || now.Flavor != was.Flavor || now.PublicKey != was.PublicKey) {
		why = "the cloud now has another image, flavor or keypair under the same name"
	}
	if why != "" {
		return fault.Permanent("%s is not replaced, because %s", old.Hostname, why).Try("look at the machine, and run `drover replace %s` if you want that", old.Hostname)
	}
	next.Image, next.CDROM, next.Destination = old.Image, old.CDROM, nil
	*p.plan.Record.Machine(old.Hostname) = next
	p.plan.Record.Heal.Replacing = union(p.plan.Record.Heal.Replacing, old.Hostname)

	task := whole.Tasks[slices.IndexFunc(whole.Tasks, func(t Task) bool { return t.Machine == old.Hostname })]
	task.After, task.Rolling, task.Queues, task.Joins, task.Balancers = nil, false, false, false, nil
	if task.RemoveOld = next.UUID != old.UUID; task.RemoveOld && p.hasGuest(old) && len(old.Disks) > 0 {
		p.shutDown(&task)
	}
	p.plan.Tasks = []Task{task}
	for _, c := range whole.Changes {
		if c.Kind == Machine && c.Name == old.Hostname && c.Action != Move {
			p.change(c)
		}
	}
	p.startNetworks([]*record.Machine{old})
	if len(p.Survey.Machines[old.UUID].Progress.Outputs) > 0 {
		p.warn("the outputs of %s may have changed; `drover up` passes them to the machines that use them", old.Hostname)
	}
	return nil
}

// whyNotReplaceable says what a replacement would destroy or apply that `replace: true` has not agreed to. It returns "" if there is nothing.
func (p *planner) whyNotReplaceable(desired Desired, m *record.Machine) (string, error) {
	seen, base := p.Survey.Machines[m.UUID], p.old.Base(m.Image)
	inSnapshot := slices.IndexFunc(p.old.Snapshots, func(s record.Snapshot) bool {
		return slices.ContainsFunc(s.Machines, func(shape record.Shape) bool { return shape.UUID == m.UUID })
	})
	switch {
	case !p.old.Heal.Settings.Replace || !p.old.Heal.Applied:
		return "no finished `drover up` has set `replace: true`", nil
	case m.Adopted != nil:
		return "it was imported, so the stack file cannot make it again", nil
	case inSnapshot >= 0:
		return "snapshot " + p.old.Snapshots[inSnapshot].Name + " could then no longer be restored", nil
	case slices.ContainsFunc(m.MadeDisks, func(name string) bool { return diskLost(m, seen, name) }):
		return "one of its extra disks was deleted", nil
	case base != nil && !intact(p.Survey, base):
		return "the image that it was made from is gone or was overwritten", nil
	case !seen.Progress.Finished:
		return "", nil
	}
	kept := planUp(desired, p.Actual)
	if _, err := kept.result(); err != nil {
		return "", err
	}
	var differences []string
	for _, stale := range kept.plan.Stale {
		if stale.Machine == m.Hostname {
			differences = stale.Keys
		}
	}
	for _, c := range kept.plan.Changes {
		if c.ID == m.UUID && (c.Action == Provision || c.Action == Replace) {
			differences = slices.Concat(differences, c.Reasons)
		}
	}
	if differences = slices.Concat(differences, kept.hardware[m.UUID].reasons); len(differences) > 0 {
		return unapplied(differences), nil
	}
	return "", nil
}

func unapplied(differences []string) string {
	return "the new machine would get changes that `drover up` has not applied (" + strings.Join(differences, "; ") + ")"
}

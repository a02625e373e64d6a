package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
)

// bases adds the images that the machines use to the record, and plans the removal of the unused ones.
func (p *planner) bases() {
	rec := p.plan.Record
	for i, want := range p.Stack.Machines {
		m, profile := &rec.Machines[i], p.Stack.ProfileOf(want)
		for _, use := range []struct {
			key   string
			image spec.Image
		}{{m.Image, profile.Image}, {m.CDROM, profile.CDROM}} {
			if use.key != "" && rec.Base(use.key) == nil {
				rec.Bases = append(rec.Bases, p.base(use.key, use.image))
			}
		}
		if base := rec.Base(m.Image); base != nil && p.Survey.Machines[m.UUID].Disk == 0 {
			p.refuse(CheckDisk(m.Hostname, profile.Size.Disk, base.Label, base.Size))
		}
	}
	usedDuringRoll := map[string]bool{}
	for i, m := range rec.Machines {
		if p.plan.Tasks[i].RemoveOld {
			usedDuringRoll[m.Replaces.Image], usedDuringRoll[m.Replaces.CDROM] = true, true
		}
	}
	for _, old := range p.old.Bases {
		switch {
		case rec.Base(old.Key) != nil:
		case old.Adopted && p.Survey.Has(old.Volume):
			rec.Bases = append(rec.Bases, old)
		default:
			if p.removeBase(old, usedDuringRoll[old.Key]); usedDuringRoll[old.Key] {
				rec.Bases = append(rec.Bases, old)
			}
		}
	}
}

func (p *planner) base(key string, image spec.Image) record.Base {
	old := p.old.Base(key)
	if old != nil && old.Complete && intact(p.Survey, old) {
		return *old
	}
	if old != nil && old.Complete && p.caps.Overlays {
		// Do not upload the image again. The new copy could differ, which would corrupt the disks that are built on it.
		var first string
		var groups []string
		for _, m := range p.old.Machines {
			if m.Image == key && p.Survey.Machines[m.UUID].Disk > 0 {
				groups = union(groups, m.Group)
			}
		}
		for _, m := range p.plan.Record.Machines {
			if m.Image == key && p.Survey.Machines[m.UUID].Disk > 0 {
				first = cmp.Or(first, m.Hostname)
			}
		}
		if first != "" {
			groups = slices.DeleteFunc(groups, func(group string) bool { return !slices.Contains(p.Stack.Groups, group) })
			p.refuse(fault.Permanent("%s: volume %s, which its disk is built on, is gone or was overwritten", first, old.Volume.Name).
				Try("put the volume back, or recreate the machines with `drover replace %s`", strings.Join(groups, " ")))
			return *old
		}
	}
	if old != nil && old.Source() != ImageKey(p.Secret, p.Texts, image) {
		p.warn("volume %s is gone, and the stack file no longer names its source, %s", old.Volume.Name, old.Label)
		return *old
	}
	base := record.Base{Key: key, Label: image.Label}
	if image.Existing != "" {
		base.Volume = record.Volume{Pool: p.Stack.Target.Pool, Name: image.Existing}
		seen, ok := p.Survey.Images[base.Volume]
		base.Borrowed, base.Complete, base.Format, base.Size = true, ok, seen.Format, seen.Size // The provider's Planner.Finish refuses a missing one.
		return base
	}
	// An upload deletes any image that has the same name and Drover's tag, so do not reuse a name that a copy has.
	if old != nil && !slices.Contains(p.Survey.CopiedImages, old.Volume.Name) {
		base.Volume = old.Volume
	} else {
		base.Volume = p.freeBaseVolume()
	}
	p.plan.Uploads = append(p.plan.Uploads, image)
	p.change(Change{Action: Create, Kind: Image, Name: base.Volume.Name, Reasons: []string{"from " + image.Label}})
	return base
}

// intact reports whether a base's volume exists, and still holds an image in the format that was uploaded.
func intact(survey *provider.Survey, b *record.Base) bool {
	seen, described := survey.Images[b.Volume]
	return survey.Has(b.Volume) && (!described || b.Borrowed || b.Adopted || seen.Format == b.Format)
}

// freeBaseVolume returns the lowest-numbered volume name that is in no record and that this plan has not used yet.
func (p *planner) freeBaseVolume() record.Volume {
	taken := slices.Concat(p.old.Bases, p.plan.Record.Bases)
	for _, other := range p.Others {
		taken = append(taken, other.Bases...) // Another stack may use a base that this stack's `down` left behind.
	}
	for {
		volume := record.Volume{Pool: p.Stack.Target.Pool, Name: fmt.Sprintf("%s-base-%d", p.Stack.Name, p.nextBase)}
		p.nextBase++
		if !slices.ContainsFunc(taken, func(b record.Base) bool { return b.Volume == volume }) {
			return volume
		}
	}
}

func (p *planner) removeBase(b record.Base, rolling bool) {
	if b.Borrowed || !p.Survey.Has(b.Volume) {
		return
	}
	// Another stack may have borrowed it, and its disks would break.
	for _, other := range p.Others {
		if slices.ContainsFunc(other.Bases, func(theirs record.Base) bool { return theirs.Volume == b.Volume }) {
			p.warn("volume %s stays, since stack %s is built on it", b.Volume.Name, other.Stack)
			return
		}
	}
	if overlay := p.Survey.Overlays[b.Volume]; overlay != "" {
		p.warn("volume %s stays, since volume %s is built on it", b.Volume.Name, overlay)
		return
	}
	change := Change{Action: Remove, Kind: Image, Name: b.Volume.Name, ID: b.Key, Rolling: rolling}
	if b.Data {
		change.Cost = LosesData
	}
	p.change(change)
}

// CheckDisk refuses a root disk that is smaller than its image. A size of 0 means that the stack file sets none, and always passes.
func CheckDisk(machine string, size int64, label string, imageSize int64) error {
	if size == 0 || size >= imageSize {
		return nil
	}
	return fault.Permanent("%s: disk is %s, but the image %s needs %s", machine, provider.FormatSize(size), label, provider.FormatSize(imageSize)).
		Try("raise disk, or leave it out")
}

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

// addBases adds the images that the machines use to the record.
func (p *planner) addBases() {
	rec := p.plan.Record
	for i, want := range p.Stack.Machines {
		m, profile := &rec.Machines[i], p.Stack.ProfileOf(want)
		for _, use := range []struct {
			key   string
			image spec.Image
		}{{m.Image, profile.Image}, {m.CDROM, profile.CDROM}} {
			if use.key != "" && rec.Base(use.key) == nil {
				rec.Bases = append(rec.Bases, p.base(use.key, use.image, m.Host()))
			}
		}
		if base := rec.Base(m.Image); base != nil && p.Survey.Machines[m.UUID].Disk == 0 && !p.unknown(m) {
			p.refuse(CheckDisk(m.Hostname, profile.Size.Disk, base.Label, base.Size))
		}
	}
}

// dropBases plans the removal of the images that no machine uses.
func (p *planner) dropBases() {
	rec := p.plan.Record
	usedDuringRoll, usedByUnknown := map[string]bool{}, UsedBases(&record.Record{Machines: slices.DeleteFunc(slices.Clone(rec.Machines), func(m record.Machine) bool { return !p.unknown(&m) })})
	for i, m := range rec.Machines {
		if p.plan.Tasks[i].RemoveOld {
			usedDuringRoll[m.Replaces.Image], usedDuringRoll[m.Replaces.CDROM] = true, true
		}
	}
	var afterRoll []record.Volume
	for _, old := range p.old.Bases {
		switch {
		case rec.Base(old.Key) != nil:
		case old.Adopted && p.Survey.Has(old.Volume), p.Survey.OutOfReach(old.Volume.Host()), usedByUnknown[old.Key]:
			rec.Bases = append(rec.Bases, old)
		default:
			if p.removeBase(old, usedDuringRoll[old.Key]); usedDuringRoll[old.Key] {
				rec.Bases, afterRoll = append(rec.Bases, old), append(afterRoll, old.Volume)
			}
		}
	}
	p.sweep(Dropped(p.old, rec), append(slices.Clone(p.Others), rec), KeepLayers, false)
	rolled := *rec
	rolled.Bases = slices.DeleteFunc(slices.Clone(rec.Bases), func(b record.Base) bool { return usedDuringRoll[b.Key] && slices.Contains(afterRoll, b.Volume) })
	p.sweep(afterRoll, append(slices.Clone(p.Others), &rolled), KeepLayers, true)
}

func (p *planner) base(key string, image spec.Image, host string) record.Base {
	old := p.old.Base(key)
	if old != nil && (old.Complete && intact(p.Survey, old) || p.Survey.OutOfReach(host)) {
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
			p.refuse(fault.Permanent("%s: volume %s, which its disk is built on, is gone or was overwritten", first, brokenVolume(p.Survey, old)).
				Try("put the volume back, or recreate the machines with `drover replace %s`", strings.Join(groups, " ")))
			return *old
		}
	}
	if old != nil && old.IsLayer() { // No machine needs it to run, and a new one gets another.
		return *old
	}
	if old != nil && old.Source() != ImageKey(p.Secret, p.Texts, image) {
		p.warn("volume %s is gone, and the stack file no longer names its source, %s", old.Volume.Name, old.Label)
		return *old
	}
	base := record.Base{Key: key, Label: image.Label}
	if image.Existing != "" {
		base.Volume = record.Volume{Pool: p.poolOn(host), Name: image.Existing}
		seen, ok := p.Survey.Images[base.Volume]
		base.Borrowed, base.Complete, base.Format, base.Size = true, ok, seen.Format, seen.Size // The provider's Planner.Finish refuses a missing one.
		return base
	}
	edition := p.edition(image, base.Source())
	// A stack that has begun an upload finishes it. The run then finds any copy that another stack has made since.
	if cached := p.Cache.Base(p.poolOn(host), edition); cached != nil && (old == nil || old.Complete) {
		base = cached.Base()
		base.Key, base.Label, base.Edition = key, image.Label, edition
		return base
	}
	// An upload deletes any image that has the same name and Drover's tag, so do not reuse a name that a copy has.
	// Nor reuse that of a lost image which other stacks may be built on.
	if old != nil && old.Content == "" && !slices.Contains(p.Survey.CopiedImages, old.Volume.Name) {
		base.Volume = old.Volume
	} else {
		base.Volume = p.freeBaseVolume(host)
	}
	p.upload(image, base.Volume)
	return base
}

func (p *planner) upload(image spec.Image, to record.Volume) {
	if !slices.Contains(p.plan.Uploads, image) {
		p.plan.Uploads = append(p.plan.Uploads, image)
	}
	p.plan.UploadPools[image] = union(p.plan.UploadPools[image], to.Pool)
	p.change(Change{Action: Create, Kind: Image, Name: to.Name, Host: to.Host(), Reasons: []string{"from " + image.Label}})
}

func intact(survey *provider.Survey, b *record.Base) bool { return brokenVolume(survey, b) == "" }

// brokenVolume names a base's volume, or its parent's, if that is gone or no longer holds an image in the recorded format.
func brokenVolume(survey *provider.Survey, b *record.Base) string {
	seen, described := survey.Images[b.Volume]
	switch {
	case !survey.Has(b.Volume) || described && !b.Borrowed && !b.Adopted && seen.Format != b.Format:
		return b.Volume.Name
	case b.Parent != nil:
		return brokenVolume(survey, &record.Base{Volume: b.Parent.Volume, Format: b.Parent.Format})
	}
	return ""
}

// Cacheable reports whether a base of a record can be an entry of the cache.
func Cacheable(b record.Base) bool { return b.Complete && !b.Borrowed && !b.Adopted }

// freeBaseVolume returns the lowest-numbered volume name that is in no record, is not cached, and that this plan has not used yet.
func (p *planner) freeBaseVolume(host string) record.Volume {
	name := p.Stack.Name
	if p.Builder != nil {
		name = p.Builder.For
	}
	records := append([]*record.Record{p.old, p.plan.Record}, p.Others...) // Another stack may use a base that this stack's `down` left behind.
	for {
		volume := record.Volume{Pool: p.poolOn(host), Name: fmt.Sprintf("%s-base-%d", name, p.nextBase[host])}
		p.nextBase[host]++
		cached := slices.ContainsFunc(p.Cache, func(c *Cached) bool { return c.Volume == volume || c.Parent != nil && c.Parent.Volume == volume })
		if !cached && !slices.ContainsFunc(records, func(r *record.Record) bool { return r.Uses(volume) }) {
			return volume
		}
	}
}

// removeBase plans the removal of a base that is not in the cache, such as one that was recorded in format 1.
func (p *planner) removeBase(b record.Base, rolling bool) (removes bool) {
	if b.Borrowed || !p.Survey.Has(b.Volume) || p.Cache.Find(b.Volume) != nil || p.plan.Record != nil && p.plan.Record.Uses(b.Volume) {
		return false
	}
	// Another stack may have borrowed it, and its disks would break.
	if users := p.Cache.Users(&Cached{CachedImage: &record.CachedImage{Volume: b.Volume}}, p.Others); len(users) > 0 {
		p.warn("volume %s stays, since %s is built on it", b.Volume.Name, users[0])
		return false
	}
	if overlay := p.Survey.Overlays[b.Volume]; overlay != "" {
		p.warn("volume %s stays, since volume %s is built on it", b.Volume.Name, overlay)
		return false
	}
	change := Change{Action: Remove, Kind: Image, Name: b.Volume.Name, Host: b.Volume.Host(), ID: b.Key, Rolling: rolling}
	if b.Data {
		change.Cost = LosesData
	}
	p.change(change)
	return true
}

// CheckDisk refuses a root disk that is smaller than its image. A size of 0 means that the stack file sets none, and always passes.
func CheckDisk(machine string, size int64, label string, imageSize int64) error {
	if size == 0 || size >= imageSize {
		return nil
	}
	return fault.Permanent("%s: disk is %s, but the image %s needs %s", machine, provider.FormatSize(size), label, provider.FormatSize(imageSize)).
		Try("raise disk, or leave it out")
}

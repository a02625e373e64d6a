package plan

import (
	"slices"
	"strings"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/record"
)

// A machine's disk holds only what differs from its base. So its new host needs that very base, and not the image's current content.

// baseOn returns the key of a host's copy of a base of the next record. If the stack has none there, it plans one.
func (p *planner) baseOn(key, host string) string {
	rec := p.plan.Record
	if rec.Base(key) == nil {
		return ""
	}
	return p.copyOn(*rec.Base(key), host).Key
}

func (p *planner) copyOn(from record.Base, host string) record.Base {
	if from.IsLayer() && from.Parent == nil { // It is not baked yet, so this record is not stored.
		return from
	}
	rec, place := p.plan.Record, hostCopy{from.Volume.String(), host}
	if planned := rec.Base(p.copies[place]); planned != nil {
		return *planned
	}
	var base record.Base
	known := slices.Concat(rec.Bases, p.old.Bases)
	if i := slices.IndexFunc(known, func(b record.Base) bool { return b.Volume.Host() == host && p.isCopy(b, from) }); i >= 0 {
		base = known[i]
	} else {
		base = p.newCopy(from, host)
	}
	rec.Bases = append(slices.DeleteFunc(rec.Bases, func(b record.Base) bool { return b.Key == base.Key }), base)
	p.copies[place] = base.Key
	return base
}

// isCopy reports whether the record says that a base has the same content as another. The run reads both before it relies on that.
func (p *planner) isCopy(b, of record.Base) bool {
	if cached := p.Cache.Find(b.Volume); !b.Complete || !intact(p.Survey, &b) || cached != nil && !cached.Usable || b.Source() != of.Source() || b.Steps != of.Steps {
		return false
	}
	if of.Borrowed || of.IsLayer() {
		return b.Volume.Name == of.Volume.Name
	}
	return b.Content == of.Content && of.Content != ""
}

func (p *planner) newCopy(from record.Base, host string) record.Base {
	base := record.Base{Label: from.Label, Steps: from.Steps, Volume: record.Volume{Pool: p.poolOn(host), Name: from.Volume.Name}}
	switch cached := p.Cache.Find(base.Volume); {
	case from.Borrowed:
		p.checkBorrowedOn(base.Volume)
		base.Key, base.Borrowed, base.Complete, base.Format, base.Size = p.newCopyKey(from.Source()), true, true, from.Format, from.Size
		return base
	case !from.IsLayer():
		base.Key, base.Volume = p.newCopyKey(from.Source()), p.freeBaseVolume(host)
	case cached != nil && cached.Usable:
		base = cached.Base()
		base.Key = record.LayerKey(from.Source(), base.Volume)
		return base
	default:
		// A layer that has changed may still be in use. One that is unfinished is in use by no one.
		for p.Survey.Has(base.Volume) && (cached == nil || cached.Version != "") {
			base.Volume.Name += "x"
			cached = p.Cache.Find(base.Volume)
		}
		base.Key, base.Parent = record.LayerKey(from.Source(), base.Volume), new(*from.Parent)
		base.Parent.Volume = p.parentOn(from, host)
	}
	p.change(Change{Action: Create, Kind: Image, Name: base.Volume.Name, Host: host, Reasons: []string{"from host " + from.Volume.Host() + ", unless this one has the same content"}})
	return base
}

// parentOn returns the volume on which a host's copy of a layer is built.
func (p *planner) parentOn(layer record.Base, host string) record.Volume {
	parent := ParentOf(layer)
	if parent.Borrowed {
		volume := record.Volume{Pool: p.poolOn(host), Name: parent.Volume.Name}
		p.checkBorrowedOn(volume)
		return volume
	}
	return p.copyOn(parent, host).Volume
}

// ParentOf describes the image that a layer is built on.
func ParentOf(layer record.Base) record.Base {
	return record.Base{
		Key: layer.Source(), Label: layer.Label, Volume: layer.Parent.Volume, Format: layer.Parent.Format, Size: layer.Parent.Size, Complete: true,
		Content: layer.Content, Edition: layer.Content, Borrowed: strings.HasPrefix(layer.Content, borrowedPrefix),
	}
}

func (p *planner) checkBorrowedOn(v record.Volume) {
	if !p.Survey.Has(v) {
		p.refuse(fault.Permanent("a machine that moves is built on the borrowed volume %s, which pool %s does not have", v.Name, v.Pool).Try("copy the volume to that pool"))
	}
}

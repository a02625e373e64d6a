package plan

import (
	"slices"
	"strings"

	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
)

// copyFor returns the key of the base that a new machine gets: a copy of the image's current content. source is the image's ImageKey.
// If the current content version is not known, the newest copy is used.
func (p *planner) copyFor(source string, image spec.Image, host string) string {
	if source == "" {
		return ""
	}
	version, matching := p.Editions[source], -1
	for _, base := range p.old.Bases {
		from, number := base.Copy()
		if from != source || base.IsLayer() || base.Volume.Host() != host {
			continue
		}
		if !base.Complete {
			return base.Key // Its upload will read the current content.
		}
		if version == "" || version == base.Edition {
			matching = max(matching, number)
		}
	}
	if matching < 0 {
		if place := (hostCopy{source, host}); p.copies[place] == "" {
			p.copies[place] = p.newCopyKey(source)
		}
		return p.copies[hostCopy{source, host}]
	}
	if !slices.Contains(p.plan.Reused, image) {
		p.plan.Reused = append(p.plan.Reused, image)
	}
	return record.CopyKey(source, matching)
}

// hostCopy identifies a host's copy of an image. of is the image's ImageKey, or the volume that is copied.
type hostCopy struct{ of, host string }

// newCopyKey returns a key that no copy of an image has yet, on any host.
func (p *planner) newCopyKey(source string) string {
	for _, base := range p.old.Bases {
		if from, number := base.Copy(); from == source && !base.IsLayer() {
			p.nextCopy[source] = max(p.nextCopy[source], number+1)
		}
	}
	p.nextCopy[source]++
	return record.CopyKey(source, p.nextCopy[source]-1)
}

// edition returns an image's current content version, or "" if that is not known.
func (p *planner) edition(image spec.Image, source string) string {
	if image.SHA256 != "" {
		return "sha256:" + strings.TrimPrefix(strings.ToLower(image.SHA256), "sha256:")
	}
	return p.Editions[source]
}

// rebuiltImages lists the stack-file keys ("cdrom", "image") of the local files that have changed since the machine was created.
// New content at a URL does not affect existing machines.
func (p *planner) rebuiltImages(want spec.Machine, old *record.Machine) (keys []string) {
	rebuilt := func(image spec.Image, key string) bool {
		base := p.old.Base(key)
		return image.Local && base != nil && base.Edition != "" && p.Editions[base.Source()] != "" && p.Editions[base.Source()] != base.Edition
	}
	profile := p.Stack.ProfileOf(want)
	if rebuilt(profile.CDROM, old.CDROM) {
		keys = append(keys, "cdrom")
	}
	if rebuilt(profile.Image, old.Image) && (p.Survey.Machines[old.UUID].Disk > 0 || !p.caps.Overlays) {
		keys = append(keys, "image")
	}
	return keys
}

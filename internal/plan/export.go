package plan

// This file decides which layer `drover images export` writes.

import (
	"reflect"
	"slices"
	"strings"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
)

// MachineToExport returns the first machine that a name selects. The name is that of a machine, or of a group whose machines bake the same.
func MachineToExport(s *spec.Stack, name string) (spec.Machine, error) {
	selected := slices.DeleteFunc(slices.Clone(s.Machines), func(m spec.Machine) bool { return !Names(name, s.Name, m.Group, m.Hostname) })
	if len(selected) == 0 {
		return spec.Machine{}, nothingToExport(s.Name, s.Groups, name)
	}
	if !slices.ContainsFunc(selected, func(m spec.Machine) bool { return s.ProfileOf(m).Bake != nil }) {
		return spec.Machine{}, fault.Permanent("%s has no `bake`, so it has no layer to export", name).Try("add `bake` to it in the stack file, and run `drover up`")
	}
	first := selected[0]
	for _, m := range selected {
		if !sameBake(s.ProfileOf(first), s.ProfileOf(m)) {
			return spec.Machine{}, differentLayers(name, first.Hostname, m.Hostname)
		}
	}
	return first, nil
}

// sameBake compares references to texts. That is enough, because equal texts of one stack have the same reference.
func sameBake(a, b *spec.Profile) bool {
	return a.Bake != nil && b.Bake != nil && a.Image == b.Image && reflect.DeepEqual(a.Bake.Steps, b.Bake.Steps)
}

// NewestLayer returns the layer that a new machine with the settings of m would get if there were no max_age, or nil. m must have a bake.
func NewestLayer(desired Desired, actual Actual, m spec.Machine) (newest *Cached) {
	p := newPlanner(actual)
	p.Desired, p.draft.Stack = desired, desired.Stack
	p.recipes()
	r := p.recipeOf[m.Profile]
	hosts := []provider.Host{{}}
	if len(p.Survey.Hosts) > 0 {
		hosts = p.Survey.Hosts
	}
	for _, host := range hosts {
		r.Edition = p.editionToBakeOn(r.profile.Image, ImageKey(p.Secret, p.Texts, r.profile.Image), host.Name)
		layer := p.Cache.Layer(p.poolOn(host.Name), r.LayerQuery, TrustedOwners(p.Stack, p.Record, r.profile.Bake))
		if layer != nil && (newest == nil || layer.Created.After(newest.Created)) {
			newest = layer
		}
	}
	return newest
}

// RecordedLayer returns the layer that a machine, or every machine of a group, has started from.
func RecordedLayer(rec *record.Record, name string) (record.Volume, error) {
	selected := slices.DeleteFunc(slices.Clone(rec.Machines), func(m record.Machine) bool { return !Names(name, rec.Stack, m.Group, m.Hostname) })
	if len(selected) == 0 {
		return record.Volume{}, nothingToExport(rec.Stack, rec.Groups, name)
	}
	layerOf := func(m record.Machine) record.Base {
		if base := rec.Base(m.Image); base != nil && base.IsLayer() {
			return *base
		}
		return record.Base{}
	}
	first := layerOf(selected[0])
	for _, m := range selected {
		// Each host bakes its own layer from the same steps.
		own := layerOf(m)
		if own.Volume != first.Volume && (own.Volume.Host() == first.Volume.Host() || own.Steps != first.Steps || own.Edition != first.Edition) {
			return record.Volume{}, differentLayers(name, selected[0].Hostname, m.Hostname)
		}
	}
	layer := first.Volume
	if layer == (record.Volume{}) {
		return layer, fault.Permanent("%s was made without `bake`, so it has no layer to export", name).Try("add `bake` to it in the stack file, and run `drover up --rebake`")
	}
	return layer, nil
}

func nothingToExport(stack string, groups []string, name string) error {
	if slices.Contains(groups, name) {
		return fault.Permanent("group %s has no machine, so it has no layer to export", name).Try("add `--set groups.%s.count=1`, with the stack file", name)
	}
	return fault.Permanent("stack %s has no group or machine %q", stack, name).Try("its groups are: %s", strings.Join(groups, ", "))
}

func differentLayers(group, one, other string) error {
	return fault.Permanent("the machines of group %s have different layers, such as %s and %s", group, one, other).
		Try("name one machine, as in `drover images export %s -o %[1]s.qcow2`", one)
}

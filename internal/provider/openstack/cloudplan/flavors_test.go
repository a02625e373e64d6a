package cloudplan_test

import (
	"fmt"
	"testing"

	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/provider/openstack/cloudplan"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/test/check"
	pt "github.com/drover-vm/drover/test/providertest"
)

func withFlavor(name string) pt.Edit { return func(s *stack.Settings) { s.OpenStack.Flavor = name } }

func withBootVolume(size stack.Size) pt.Edit {
	return func(s *stack.Settings) { s.OpenStack.BootVolume.Size = size }
}

func (p *project) flavor(edits ...pt.Edit) string {
	p.t.Helper()
	return p.must(edits...).Record.Machines[0].Server.Flavor.Name
}

func TestAnImagesMinimumsAreCheckedInThePlan(t *testing.T) {
	p := newProject(t)
	p.cloud.Images[0].Memory, p.cloud.Images[0].Disk = 1<<30, 30<<30
	_, err := p.plan(withFlavor("small"))
	check.Permanent(t, err, "image stock needs 1GiB of memory and 30GiB of disk, and gets 1GiB and 20GiB")
	_, err = p.plan(withFlavor("diskless"), withBootVolume(100<<30))
	check.Permanent(t, err, "gets 512MiB and 100GiB")
	_, err = p.plan(withBootVolume(20 << 30))
	check.Permanent(t, err, "gets 1GiB and 20GiB")
	check.Equal(t, "the automatic choices", []string{p.flavor(), p.flavor(withBootVolume(30 << 30))}, []string{"large", "small"})
}

func TestAFlavorWithNoDiskNeedsABootVolume(t *testing.T) {
	p := newProject(t)
	_, err := p.plan(withFlavor("diskless"))
	check.Permanent(t, err, "flavor diskless has no disk")
	check.Equal(t, "with one", p.flavor(withFlavor("diskless"), withBootVolume(1<<30)), "diskless")
}

func TestTheStacksOwnImageMustFitTheFlavorOfANewServer(t *testing.T) {
	p, own := newProject(t), func(s *stack.Settings) { s.Image = pt.Image("disk.img") }
	first := p.must(own)
	check.Equal(t, "the flavor that the upload must fit", first.ImageLimits[first.Uploads[0]].Owner, "flavor small")
	p.up(own)
	base := &p.Record.Bases[0]
	base.Complete, base.Size = true, 21<<30
	p.Survey.Volumes = map[string]map[string]bool{"": {base.Volume.Name: true}}
	check.Equal(t, "servers that exist", p.must(own).Changes, []plan.Change{})
	_, err := p.plan(own, func(s *stack.Settings) { s.OnChange, s.OpenStack.ServerGroup = stack.Replace, "affinity" })
	check.Permanent(t, err, "flavor small has a disk of 20GiB, but the image disk.img needs 21GiB")
}

func TestOnlyAnOrdinaryFlavorIsChosen(t *testing.T) {
	for _, c := range []struct {
		needs       cloudplan.FlavorNeeds
		image, want string
	}{
		{cloudplan.FlavorNeeds{Special: true}, "", "large"},
		{cloudplan.FlavorNeeds{Architecture: "aarch64"}, "", "large"},
		{cloudplan.FlavorNeeds{Architecture: "x86_64"}, "", "small"},
		{cloudplan.FlavorNeeds{Architecture: "aarch64"}, "aarch64", "small"},
		{cloudplan.FlavorNeeds{Architecture: "x86_64"}, "aarch64", "large"},
	} {
		p := newProject(t)
		p.cloud.FlavorNeeds, p.cloud.Images[0].Architecture = map[string]cloudplan.FlavorNeeds{"2": c.needs}, c.image
		check.Equal(t, fmt.Sprint(c), []string{p.flavor(), p.flavor(withFlavor("small"))}, []string{c.want, "small"})
	}
}

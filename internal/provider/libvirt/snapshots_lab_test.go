//go:build lab

package libvirt

import (
	"testing"

	"libvirt.org/go/libvirtxml"

	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/test/check"
	pt "github.com/drover-vm/drover/test/providertest"
)

func TestEachRestoreGivesAMachineWithATPMANewGenerationID(t *testing.T) {
	l := openLab(t)
	source := pt.Stack("s", pt.One("box", func(s *stack.Settings) { s.TPM = true }))
	m := l.Up(source).Machine(0)
	ids := map[string]bool{l.dump(m).GenID.Value: true}
	l.Must(l.libvirt.TakeSnapshot(t.Context(), m.Machine, "one"))
	for range 2 {
		l.Must(l.libvirt.Revert(t.Context(), m.Machine, "one"))
		l.Must(l.libvirt.Resume(t.Context(), m.Machine))
		ids[l.dump(m).GenID.Value] = true
	}
	check.Equal(t, "different IDs", len(ids), 3)
	l.WantChanges(l.Plan(source))
}

func TestAMachineWithNoGenerationIDIsLeftAlone(t *testing.T) {
	l := openLab(t)
	source := pt.Stack("s", pt.One("box"))
	m := l.Up(source).Machine(0)
	l.virsh("destroy", m.UUID)
	l.Must(l.libvirt.do(t.Context(), l.libvirt.quickTimeout, func(c *conn) error {
		domain, err := c.domain(m.Machine)
		if err != nil {
			return err
		}
		return c.redefine(m.Machine, domain, func(doc *libvirtxml.Domain) { doc.GenID = nil })
	}))
	l.Up(source)
	check.Equal(t, "its generation ID", l.dump(m).GenID, nil)
	l.WantChanges(l.Plan(source))
}

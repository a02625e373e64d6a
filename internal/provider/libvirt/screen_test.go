package libvirt

import (
	"net/netip"
	"regexp"
	"strings"
	"testing"

	"libvirt.org/go/libvirtxml"

	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/test/check"
	"github.com/drover-vm/drover/test/formats"
	pt "github.com/drover-vm/drover/test/providertest"
)

const (
	closedScreen   = `<graphics type="vnc"><listen type="none"></listen></graphics>`
	loopbackScreen = `<graphics type="vnc" port="-1" autoport="yes" listen="127.0.0.1"><listen type="address" address="127.0.0.1"></listen></graphics>`
)

// graphicsOf returns a definition's <graphics> elements on one line.
func graphicsOf(t *testing.T, doc *libvirtxml.Domain) string {
	t.Helper()
	text, err := doc.Marshal()
	if err != nil {
		t.Fatal(err)
	}
	text = regexp.MustCompile(`\n *`).ReplaceAllString(text, "")
	return strings.Join(regexp.MustCompile(`<graphics.*?</graphics>`).FindAllString(text, -1), "")
}

func withVNC(address string) pt.Edit {
	return func(s *stack.Settings) { s.VNC, _ = netip.ParseAddr(address) }
}

func TestOnlyTheVNCKeyOpensAPort(t *testing.T) {
	check.Equal(t, "by default", graphicsOf(t, define(t, true, withVNC(""))), closedScreen)
	check.Equal(t, "with vnc", graphicsOf(t, define(t, true, withVNC("::1"))), `<graphics type="vnc" autoport="yes" listen="::1"></graphics>`)
}

func TestSetScreen(t *testing.T) {
	const spice = `<graphics type="spice" listen="192.0.2.1"></graphics>`
	stored, err := formats.Files.ReadFile("v1/libvirt/domain-old-db-domain.xml")
	if err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct {
		// has replaces the graphics of the stored domain.
		has, vnc, want string
		imported       bool
	}{
		"the port of version 1 closes":  {has: loopbackScreen, want: closedScreen},
		"vnc keeps that port":           {has: loopbackScreen, vnc: "127.0.0.1", want: loopbackScreen},
		"a closed screen stays":         {has: closedScreen, want: closedScreen},
		"vnc opens a port":              {has: closedScreen, vnc: "192.0.2.1", want: `<graphics type="vnc" autoport="yes" listen="192.0.2.1"></graphics>`},
		"an imported machine stays":     {has: loopbackScreen, imported: true, want: loopbackScreen},
		"the user's graphics stay":      {has: loopbackScreen + spice, want: closedScreen + spice},
		"a removed screen is not added": {has: spice, want: spice},
		"no graphics":                   {},
		"a password stays": {
			has: `<graphics type="vnc" passwd="x" listen="::1"/>`, vnc: "192.0.2.1",
			want: `<graphics type="vnc" autoport="yes" passwd="x" listen="192.0.2.1"></graphics>`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			doc, m := &libvirtxml.Domain{}, planned(t, withVNC(c.vnc))
			if err := doc.Unmarshal(regexp.MustCompile(`(?s)<graphics.*</graphics>`).ReplaceAllString(string(stored), c.has)); err != nil {
				t.Fatal(err)
			}
			if c.imported {
				m.Adopted = &record.Adoption{}
			}
			check.Equal(t, "changed", setScreen(doc, m), c.has != c.want)
			check.Equal(t, "the graphics", graphicsOf(t, doc), c.want)
			check.Equal(t, "changed by a second call", setScreen(doc, m), false)
		})
	}
}

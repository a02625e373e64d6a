package memory_test

import (
	"net/netip"
	"testing"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/provider/memory"
	"github.com/drover-vm/drover/test/check"
	pt "github.com/drover-vm/drover/test/providertest"
)

func TestContract(t *testing.T) {
	pt.Run(t, func(*testing.T) pt.Subject {
		p := memory.New()
		return pt.Subject{Store: p, Driver: p, SetPower: p.SetPower}
	})
}

func TestControls(t *testing.T) {
	p := memory.New()
	site := pt.NewRunner(t, p.Parts())
	p.AddNetwork("lan", netip.MustParsePrefix("192.0.2.0/24"))
	source := pt.Stack("s", pt.One("box"))
	source.Network.Existing = "lan"
	m, seed := site.Prepare(source).Machine(0), []provider.File{{Name: "user-data", Content: []byte("first")}}
	site.Build(m, seed...)
	site.Build(m)
	check.Equal(t, "the seed", p.Seed(m.UUID), seed)

	p.SetAddress(m.UUID, netip.MustParseAddr("192.0.2.7"))
	address, err := p.FindAddress(t.Context(), m.Machine)
	site.Must(err)
	check.Equal(t, "the address", address.String(), "192.0.2.7")
	check.Equal(t, "the objects", p.Objects(), []string{
		"domain s-box-domain", "network lan", "record s",
		"volume s-base-0", "volume s-box-cloudinit-disk", "volume s-box-console", "volume s-box-volume",
	})
}

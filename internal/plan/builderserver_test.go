package plan

import (
	"net/netip"
	"testing"

	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/test/check"
)

func TestABuilderOnOpenStackCanBeReached(t *testing.T) {
	own, lan := spec.Network{Mode: stack.NAT}, spec.Network{Existing: "lan"}
	borrowed := spec.Server{FloatingAddress: netip.MustParseAddr("203.0.113.9")}
	for name, c := range map[string]struct {
		network            spec.Network
		server, other      spec.Server
		existing, floating string
	}{
		"the stack's own network":     {network: own, floating: spec.OnlyExternalNetwork},
		"a named external network":    {network: spec.Network{Mode: stack.NAT, External: "out"}, floating: "out"},
		"another group's floating IP": {network: own, other: spec.Server{FloatingNetwork: "out"}, floating: "out"},
		"an isolated network":         {network: spec.Network{Mode: stack.Isolated}},
		"a borrowed network":          {network: lan, other: borrowed, existing: "lan"},
		"a borrowed floating IP":      {network: lan, server: borrowed, existing: "lan", floating: "/address/203.0.113.9"},
		"a borrowed port":             {network: own, server: spec.Server{Port: "spare"}, existing: "/port/spare"},
	} {
		s := &spec.Stack{Networks: []spec.Network{c.network}, Profiles: []spec.Profile{{Server: &c.other}, {Server: &c.server}}}
		server, network := builderServer(s, c.server)
		check.Equal(t, name, [2]string{network.Existing, server.FloatingNetwork}, [2]string{c.existing, c.floating})
		check.Equal(t, name+": it borrows the same", server.Port != "" || server.FloatingAddress.IsValid(), false)
	}
}

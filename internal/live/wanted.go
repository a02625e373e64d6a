package live

import (
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/templates"
	"github.com/drover-vm/drover/templates/gateway"
)

// Wanted is what the stack file asks of one machine.
type Wanted struct {
	Stack   *spec.Stack
	Profile *spec.Profile
	Texts   seal.Texts
	// Outputs has the fingerprint of each output that the profile uses. Stack.Resolve sets it.
	Outputs map[string]string
}

// Offline returns a stack that is not on any hypervisor. Only its methods ForGuest and ForProvider can be used.
func Offline(rec *record.Record, capabilities provider.Capabilities) *Stack {
	return &Stack{Provider: &provider.Provider{Capabilities: capabilities}, Record: rec}
}

// ForGuest returns the input for rendering the machine's guest files.
func (s *Stack) ForGuest(m *record.Machine, want Wanted) templates.Machine {
	source := templates.Machine{
		Stack: want.Stack, Record: s.Record, Self: m, Profile: want.Profile, Texts: want.Texts, Capabilities: s.Provider.Capabilities,
		LoginKey: s.Secret.LoginKey().Public(), HostKey: textOf(s.Secret.SeedHostKey(m)), LastingHostKey: textOf(s.Secret.HostKey(m)),
	}
	if m.IsGateway() {
		return gateway.ForSeed(source, gateway.Files(s.Record, m, s.Secret))
	}
	return source
}

func textOf(key record.KeyPair) templates.KeyPair {
	return templates.KeyPair{Private: key.Private(), Public: key.Public()}
}

// ForProvider returns the input that a driver needs to create the machine.
func (s *Stack) ForProvider(m *record.Machine, want Wanted) provider.Machine {
	return provider.Machine{
		Machine: m, Record: s.Record, Profile: want.Profile, XML: want.Texts[want.Profile.XML],
		Render: func() ([]provider.File, error) { return templates.Boot(s.ForGuest(m, want)) },
	}
}

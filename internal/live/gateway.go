package live

import (
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/templates/gateway"
)

// WantedOfGateways returns the settings of the stack's gateways. The stack must have some.
func (s *Stack) WantedOfGateways() Wanted {
	profile, texts := gateway.Profile(s.Record.Tunnel)
	return Wanted{Stack: &spec.Stack{Name: s.Record.Stack}, Profile: profile, Texts: texts}
}

package ops

import (
	"context"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/live"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
)

// Console connects a session to a machine's serial console, until ctx ends or the hypervisor closes the console.
func (s Existing) Console(ctx context.Context, m *record.Machine, session provider.ConsoleSession) error {
	consoles, ok := s.Provider.Driver.(provider.SerialConsoles)
	if !ok {
		return fault.Permanent("this hypervisor has no serial console for typing").Try("`drover logs %s` shows the console's log", m.Hostname)
	}
	state, err := s.Provider.Driver.Inspect(ctx, m)
	if err != nil {
		return err
	}
	if state.Power != provider.Running {
		return fault.Permanent("%s is %s, so its console is closed", m.Hostname, state.Power).
			Try("%s, and `drover logs %s` shows what it last printed", live.StartRemedy(m, state), m.Hostname)
	}
	return consoles.AttachConsole(ctx, m, session)
}

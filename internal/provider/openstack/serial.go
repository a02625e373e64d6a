package openstack

import (
	"context"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/shell"
)

// AttachConsole implements provider.SerialConsoles. It always fails, and names the command that opens the cloud's own console.
func (*Provider) AttachConsole(_ context.Context, m *record.Machine, _ provider.ConsoleSession) error {
	return fault.Permanent("Drover cannot open a console on OpenStack").
		Try("`openstack console url show %s` gives a link to the machine's screen, and `drover logs %s` shows its console log", shell.Quote(m.Domain), m.Hostname)
}

package openstack

import (
	"testing"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/test/check"
)

func TestTheConsoleNamesTheCloudsOwnCommand(t *testing.T) {
	var consoles provider.SerialConsoles = &Provider{}
	err := consoles.AttachConsole(t.Context(), &record.Machine{Hostname: "shop-web", Domain: "shop web"}, provider.ConsoleSession{})
	check.Permanent(t, err, "`openstack console url show 'shop web'`")
}

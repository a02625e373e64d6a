package hostplan

import (
	"fmt"
	"net/netip"

	"github.com/drover-vm/drover/internal/record"
)

// openScreens is the warning for machines that still have the screen that format 1 gave every machine.
const openScreens = "some machines have a VNC port on 127.0.0.1, which every account on the hypervisor can use: `drover stop` and `drover start` close it"

// screenChange says why a running machine must restart to get the screen that `vnc` asks for. m is its next entry in the record.
func (p planner) screenChange(m *record.Machine, want netip.Addr) []string {
	has := p.host.Domains[m.UUID].Screen
	if has != nil && !has.IsValid() {
		delete(m.Inputs, record.ScreenInput) // it has been closed, so a port that opens later is the user's doing
	}
	if has == nil || *has == want {
		return nil
	}
	// The user has changed nothing here, so no restart is planned.
	if m.Inputs[record.ScreenInput] != "" && !want.IsValid() && has.String() == "127.0.0.1" {
		p.Warn(openScreens)
		return nil
	}
	text := func(address netip.Addr) string {
		if address.IsValid() {
			return address.String()
		}
		return "none"
	}
	return []string{fmt.Sprintf("vnc: %s -> %s", text(*has), text(want))}
}

package hostplan

import (
	"fmt"
	"net/netip"

	"github.com/drover-vm/drover/internal/record"
)

// openScreens is the warning for machines that were created with record format 1, which gave every machine a VNC port.
const openScreens = "some machines have a VNC port on 127.0.0.1, which every account on the hypervisor can use: `drover stop` and `drover up` close it"

// screenChange says why a running machine must restart to get the screen that `vnc` asks for. m is the machine's entry in the next record.
func (p planner) screenChange(m *record.Machine, want netip.Addr) []string {
	has := p.host.Domains[m.UUID].Screen
	if has != nil && !has.IsValid() {
		delete(m.Inputs, record.ScreenInput) // the port from format 1 is closed, so any port that opens later was opened by the user
	}
	if has == nil || *has == want {
		return nil
	}
	// This port comes from format 1, not from a change by the user. So only warn, and plan no restart.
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

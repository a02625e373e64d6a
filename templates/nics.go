package templates

import (
	"net/netip"

	"github.com/drover-vm/drover/internal/shell"
	"github.com/drover-vm/drover/templates/role"
)

const nicsPath = "/etc/drover/nics.sh"

// AddedNICs returns the service that configures, at each boot, the interfaces that were added after the first boot.
// It uses `ip`, since each distribution's network manager needs a different kind of file.
func AddedNICs(m Machine) (Service, error) {
	content := "set -e\n" + guestFiles.Script("devices/wire.sh")
	for _, nic := range m.Self.NICs {
		if !nic.Added {
			continue
		}
		words := []string{"wire", nic.MAC}
		if address := netip.PrefixFrom(nic.Address, m.Record.Network(nic.Network).CIDR.Bits()); address.IsValid() {
			words = append(words, address.String())
		}
		content += shell.Join(words...) + "\n"
	}
	unit, err := guestFiles.Execute("devices/drover-nics.service", nicsPath)
	return Service{
		Name: "drover-nics", Path: nicsPath, Mode: 0o644, Content: []byte(content),
		Check: "sh -n " + nicsPath + ".new",
		Reload: "set -e\n" + shell.Join("printf", "%s", unit) + " >" + role.UnitFolder + "drover-nics.service\n" +
			"systemctl --quiet enable drover-nics\nsystemctl restart drover-nics\n",
		Active: "systemctl --quiet is-active drover-nics",
	}, err
}

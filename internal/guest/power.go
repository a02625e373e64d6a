package guest

import (
	"bytes"
	_ "embed" // for the script
	"fmt"
	"strings"
	"time"

	"github.com/drover-vm/drover/templates"
)

//go:embed scripts/pending.sh
var pendingScript string

// PowerMode is something that a guest does with its own power.
type PowerMode string

// The modes. The first three have systemd's names.
const (
	Reboot   PowerMode = "reboot"
	PowerOff PowerMode = "poweroff"
	Halt     PowerMode = "halt"
	// GoingDown is one of those three, before the guest can tell which.
	GoingDown PowerMode = "shutdown"
	// Undecided means that cloud-init is still running, and may yet carry out a `power_state`.
	Undecided PowerMode = "undecided"
)

// PowerChange is a shutdown or a reboot that a guest has begun or scheduled. Its Mode is empty if there is none.
type PowerChange struct {
	Mode PowerMode
	// In is the time until it begins, or 0.
	In time.Duration
}

// PendingPowerChange asks a guest that has finished booting whether it is about to go down.
func (c *Client) PendingPowerChange() (PowerChange, error) {
	report, err := requireSuccess(c.sudo(templates.GoingDownScript() + pendingScript))
	return parsePowerChange(report), err
}

// JobMayHaveAskedForPowerChange reports whether a job has begun or scheduled a shutdown. It is much quicker than PendingPowerChange.
func (c *Client) JobMayHaveAskedForPowerChange() (asked bool, err error) {
	err = c.withFiles(func(f *rootFiles) error {
		asked, err = f.anyExists("/run/drover-going-down", "/run/systemd/shutdown/scheduled") // scripts/runner.sh writes the first.
		return err
	})
	return asked, err
}

// parsePowerChange parses the output of scripts/pending.sh.
func parsePowerChange(report string) PowerChange {
	var mode PowerMode
	var seconds int64
	_, _ = fmt.Sscan(report, &mode, &seconds) // either may be missing
	switch mode {
	case "kexec", "soft-reboot":
		mode = Reboot
	case Reboot, PowerOff, Halt, GoingDown, Undecided:
	default: // such as "dry-reboot", which only warns the users
		return PowerChange{}
	}
	return PowerChange{Mode: mode, In: time.Duration(max(seconds, 0)) * time.Second}
}

// LastPowerChange returns PowerOff or Halt if a console's log ends with Linux's message for it, and otherwise "".
func LastPowerChange(console []byte) PowerMode {
	console = bytes.TrimSpace(console)
	switch last := string(console[bytes.LastIndexByte(console, '\n')+1:]); {
	case strings.HasSuffix(last, "reboot: Power down"):
		return PowerOff
	case strings.HasSuffix(last, "reboot: System halted"):
		return Halt
	}
	return ""
}

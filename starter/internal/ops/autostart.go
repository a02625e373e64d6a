package ops

import (
	"github.com/drover-vm/drover/internal/engine"
	"github.com/drover-vm/drover/internal/spec"
)

// autostartWarnings warns if a stack needs the embedded engine after the command has ended, and nothing would start it again.
func autostartWarnings(s *spec.Stack, state engine.Autostart, hasSystemd bool) []string {
	var warning string
	switch {
	case state.Enabled || s.Heal == nil && s.TTL == 0:
		return nil
	case s.Heal == nil:
		warning = "the ttl works"
	case s.TTL == 0:
		warning = "healing works"
	default:
		warning = "healing and the ttl work"
	}
	warning += " only while the engine runs, and "
	const unattended = "nothing starts it again after a crash or a reboot"
	switch {
	case !hasSystemd:
		warning += unattended + ". `drover engine enable` does that, but only with systemd"
	case state.Problem != "":
		warning += state.Problem + ". Run `drover engine enable`"
	default:
		warning += unattended + ". Run `drover engine enable`"
	}
	return []string{warning}
}

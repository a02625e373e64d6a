package ops

import (
	"github.com/drover-vm/drover/internal/engine"
	"github.com/drover-vm/drover/internal/spec"
)

// autostartWarnings warns if a stack needs the embedded engine after the command has ended, and nothing would start it again.
func autostartWarnings(s *spec.Stack, home engine.Home) []string {
	if s.TTL == 0 {
		return nil
	}
	state := home.Autostart()
	if state.Enabled {
		return nil
	}
	warning := "the ttl works only while the engine runs, and "
	switch {
	case !engine.HasSystemd():
		warning += "nothing starts it again after a crash or a reboot. `drover engine enable` does that, but only with systemd"
	case state.Problem != "":
		warning += state.Problem + ". Run `drover engine enable`"
	default:
		warning += "nothing starts it again after a crash or a reboot. Run `drover engine enable`"
	}
	return []string{warning}
}

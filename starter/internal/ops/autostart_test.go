package ops

import (
	"strings"
	"testing"
	"time"

	"github.com/drover-vm/drover/internal/engine"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/test/check"
)

func TestUpWarnsIfNothingWouldStartTheEngineAgain(t *testing.T) {
	const unattended = " only while the engine runs, and nothing starts it again after a crash or a reboot. "
	both := spec.Stack{TTL: time.Hour, Heal: &spec.Heal{}}
	for _, c := range []struct {
		stack   spec.Stack
		state   engine.Autostart
		systemd bool
		want    string
	}{
		{spec.Stack{}, engine.Autostart{}, true, ""},
		{both, engine.Autostart{Enabled: true}, true, ""},
		{spec.Stack{TTL: time.Hour}, engine.Autostart{}, true, "the ttl works" + unattended + "Run `drover engine enable`"},
		{spec.Stack{Heal: &spec.Heal{}}, engine.Autostart{}, false, "healing works" + unattended + "`drover engine enable` does that, but only with systemd"},
		{both, engine.Autostart{Problem: "its unit is disabled"}, true, "healing and the ttl work only while the engine runs, and its unit is disabled. Run `drover engine enable`"},
	} {
		check.Equal(t, "the warning", strings.Join(autostartWarnings(&c.stack, c.state, c.systemd), "\n"), c.want)
	}
}

package control

import (
	"os"
	"strconv"
	"time"

	"github.com/drover-vm/drover/internal/fault"
)

// Settings are the engine's DROVER_ENGINE_* variables.
type Settings struct {
	Idle   time.Duration
	UIPort int // 0 leaves the choice to the engine
}

// ReadSettings reads the settings from this process's environment.
func ReadSettings() (Settings, error) {
	s := Settings{Idle: 30 * time.Minute}
	if text := os.Getenv("DROVER_ENGINE_IDLE"); text != "" {
		idle, err := time.ParseDuration(text)
		if err != nil || idle <= 0 {
			return s, fault.Permanent("DROVER_ENGINE_IDLE is %q, not a positive duration such as 90s or 2h", text)
		}
		s.Idle = idle
	}
	if text := os.Getenv("DROVER_ENGINE_UI_PORT"); text != "" {
		port, err := strconv.ParseUint(text, 10, 16)
		if err != nil {
			return s, fault.Permanent("DROVER_ENGINE_UI_PORT is %q, not a port number", text)
		}
		s.UIPort = int(port)
	}
	return s, nil
}

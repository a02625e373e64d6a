package server

import (
	"crypto/rand"
	"net"
	"os"
	"strconv"
	"time"

	"github.com/drover-vm/drover/internal/engine/internal/control"
	"github.com/drover-vm/drover/internal/fault"
)

type settings struct {
	idle   time.Duration
	uiPort int // 0 leaves the choice to the engine
}

func readSettings() (settings, error) {
	s := settings{idle: 30 * time.Minute}
	if text := os.Getenv("DROVER_ENGINE_IDLE"); text != "" {
		idle, err := time.ParseDuration(text)
		if err != nil || idle <= 0 {
			return s, fault.Permanent("DROVER_ENGINE_IDLE is %q, not a positive duration such as 90s or 2h", text)
		}
		s.idle = idle
	}
	if text := os.Getenv("DROVER_ENGINE_UI_PORT"); text != "" {
		port, err := strconv.ParseUint(text, 10, 16)
		if err != nil {
			return s, fault.Permanent("DROVER_ENGINE_UI_PORT is %q, not a port number", text)
		}
		s.uiPort = int(port)
	}
	return s, nil
}

// listenForUI listens on the wanted port. If wanted is 0, it tries the port that was used last, and then any free port.
func listenForUI(dir control.Dir, wanted int) (net.Listener, control.Login, error) {
	login, _ := dir.Login() // a missing or damaged file means a new port
	port := login.Port
	if wanted != 0 {
		port = wanted
	}
	listener, err := listen(port)
	if err != nil && wanted != 0 {
		return nil, login, fault.Permanent("open the web UI's port (DROVER_ENGINE_UI_PORT): %w", err)
	}
	if err != nil {
		if listener, err = listen(0); err != nil {
			return nil, login, err
		}
	}
	// Always create a new token. While no engine was running, another user could have listened on the port, and received the old
	// token from an open browser tab.
	login = control.Login{Port: portOf(listener), Token: rand.Text()}
	if err := dir.SaveLogin(login); err != nil {
		listener.Close()
		return nil, login, err
	}
	return listener, login, nil
}

const loopback = "127.0.0.1"

func address(port int) string { return net.JoinHostPort(loopback, strconv.Itoa(port)) }

func listen(port int) (net.Listener, error) { return net.Listen("tcp", address(port)) }

func portOf(listener net.Listener) int { return listener.Addr().(*net.TCPAddr).Port }

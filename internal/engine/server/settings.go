package server

import (
	"crypto/rand"
	"net"
	"strconv"

	"github.com/drover-vm/drover/internal/engine/internal/control"
	"github.com/drover-vm/drover/internal/fault"
)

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

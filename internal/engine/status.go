package engine

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/drover-vm/drover/internal/clock"
	"github.com/drover-vm/drover/internal/engine/internal/control"
	"github.com/drover-vm/drover/internal/fault"
)

// stopGrace is how long an engine gets to exit before it is killed. Killing it loses nothing that it has acknowledged.
const stopGrace = 20 * time.Second

// Info describes the embedded engine.
type Info struct {
	Running bool `json:"running"`
	// Ready is true if the engine answered.
	Ready bool      `json:"ready"`
	PID   int       `json:"pid,omitzero"`
	Since time.Time `json:"since,omitzero"`
	// UI is the web UI's address, without the login token.
	UI            string    `json:"ui,omitzero"`
	Log           string    `json:"log"`
	OpenWorkflows int       `json:"open_workflows"`
	Autostart     Autostart `json:"autostart"`
}

// Status describes the embedded engine. It neither starts the engine nor delays its idle exit.
func Status(ctx context.Context, home Home) (Info, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	e := embedded{home: home, dir: home.control()}
	info, err := e.describe(ctx)
	if _, endpointErr := e.dir.Endpoint(); err != nil && endpointErr != nil {
		info, err = e.describe(ctx) // the engine began to exit during the first call; this call waits until it has
	}
	if err != nil && errors.Is(e.checkRunning(), ErrNotRunning) {
		info, err = Info{Log: e.dir.Log()}, nil
	}
	info.Autostart = home.Autostart()
	return info, err
}

func (e embedded) describe(ctx context.Context) (Info, error) {
	info := Info{Log: e.dir.Log()}
	var err error
	if info.PID, info.Running, err = e.dir.Owner(); err != nil || !info.Running {
		return info, err
	}
	c, err := e.dial(ctx)
	if err != nil {
		return info, err
	}
	defer c.Close()
	endpoint, err := e.dir.Endpoint()
	if err != nil {
		return info, err
	}
	login, err := e.dir.Login()
	if err != nil {
		return info, err
	}
	info.Since, info.UI = endpoint.Since, login.URL()
	if info.OpenWorkflows, err = control.OpenWorkflows(ctx, c); err != nil {
		return info, fmt.Errorf("count the engine's workflows: %w", err)
	}
	info.Ready = true
	return info, nil
}

// Stop stops the embedded engine, if it is running, and waits until it has exited. Open workflows continue when it next starts.
// Its supervisor does not start it again.
func Stop(ctx context.Context, home Home) error {
	home.control().MarkResting()
	return stop(ctx, home)
}

func stop(ctx context.Context, home Home) error {
	dir := home.control()
	pid, running, err := dir.Owner()
	if err != nil || !running {
		return err
	}
	if pid <= 0 {
		return fault.Permanent("the engine of %s runs in another container or on another host", home).Try("stop it from there")
	}
	if err := signal(pid, syscall.SIGTERM); err != nil {
		return err
	}
	deadline := time.Now().Add(stopGrace)
	for {
		if owner, running, err := dir.Owner(); err != nil || !running || owner != pid {
			return err
		}
		if time.Now().After(deadline) {
			if err := errors.Join(dir.Unpublish(), signal(pid, syscall.SIGKILL)); err != nil {
				return err
			}
		}
		if err := clock.Sleep(ctx, pollInterval); err != nil {
			return fmt.Errorf("wait for the engine (pid %d) to stop: %w", pid, err)
		}
	}
}

func signal(pid int, sig syscall.Signal) error {
	if err := syscall.Kill(pid, sig); err != nil && !errors.Is(err, syscall.ESRCH) {
		return fmt.Errorf("signal the engine (pid %d): %w", pid, err)
	}
	return nil
}

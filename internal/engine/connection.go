// Package engine connects Drover to Temporal. It uses a shared server if one is configured. Otherwise it uses the embedded
// engine, which it starts on demand. The embedded engine's own code is in the package server, which is slow to link.
package engine

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"net/url"
	"path/filepath"
	"strings"
	"sync"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"

	"github.com/drover-vm/drover/internal/engine/internal/control"
	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/session"
)

// DefaultTaskQueue is where workflows run, unless $DROVER_TASK_QUEUE names another queue of a shared server.
const DefaultTaskQueue = "drover-v1"

// ErrNotRunning means that the embedded engine is not running, and the call does not start it.
var ErrNotRunning = errors.New("the engine is not running")

// quiet discards the SDK's log messages, so that they do not appear on a command's terminal.
var quiet = slog.New(slog.DiscardHandler)

// Connection is an open connection to Temporal. While it is open, the embedded engine does not count as idle.
type Connection struct {
	Client    client.Client
	Namespace string
	TaskQueue string
	SealKey   seal.Key
	// DataConverter is the client's data converter. It is nil if the client has the SDK's default.
	DataConverter converter.DataConverter
	// Shared is false for the embedded engine.
	Shared bool
	// Home is the embedded engine's folder. It is empty for a shared server.
	Home Home

	sharedUI string
	// tooOld is set if the embedded engine has an older format, and could not be replaced.
	tooOld  bool
	release func()
	closed  sync.Once
}

// Option changes what Connect does.
type Option func(*embedded)

// OnStart makes Connect call notify when it has to start the embedded engine, before it waits for that engine.
func OnStart(notify func()) Option { return func(e *embedded) { e.onStart = notify } }

// Program makes Connect start the embedded engine from the named drover command, and not from this binary.
func Program(name string) Option { return func(e *embedded) { e.program = name } }

// Connect connects to the shared server if one is configured, and otherwise to the embedded engine. It starts the embedded
// engine if it is not running, replaces one of an older build, and restarts it if it crashes while the connection is open.
func Connect(ctx context.Context, home Home, opts ...Option) (*Connection, error) {
	if Shared() {
		return connectShared(ctx, quiet, nil)
	}
	e := embedded{home: home, dir: home.control(), mayStart: true}
	for _, opt := range opts {
		opt(&e)
	}
	return e.connect(ctx)
}

// Attach is like Connect, but never starts the embedded engine. It returns ErrNotRunning instead.
func Attach(ctx context.Context, home Home) (*Connection, error) {
	if Shared() {
		return connectShared(ctx, quiet, nil)
	}
	return embedded{home: home, dir: home.control()}.connect(ctx)
}

// Close closes the client and lets the embedded engine go idle.
func (c *Connection) Close() {
	c.closed.Do(func() {
		c.Client.Close()
		if c.release != nil {
			c.release()
		}
	})
}

// SaveEnv saves a command's environment, so that the embedded worker can use it for one stack's runs. With a shared server it
// does nothing, because those workers have their own credentials.
func (c *Connection) SaveEnv(workflowID string, env session.Env) error {
	if c.Shared {
		return nil
	}
	return control.WriteJSON(c.envFile(workflowID), env)
}

// LoadEnv returns the environment that was last saved for a workflow ID. With a shared server, it returns the worker's own
// environment.
func (c *Connection) LoadEnv(workflowID string) (session.Env, error) {
	if c.Shared {
		return session.Current(), nil
	}
	env, err := control.ReadJSON[session.Env](c.envFile(workflowID))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fault.Permanent("no command has saved its environment variables for the run %s", workflowID).
			Try("start the run with the drover command")
	}
	return env, err
}

func (c *Connection) envFile(workflowID string) string {
	return filepath.Join(c.Home.EnvDir(), fileName(workflowID)+".json")
}

// Tab is one of a run's pages in the web UI.
type Tab string

// Details has an open run's table of machines and their steps. Timeline has every step that a run took.
const (
	Details  Tab = "user-metadata"
	Timeline Tab = "timeline"
)

// UI returns the web UI's address for a run, for a workflow's latest run, or for the list of workflows. The embedded
// UI's address includes the login token. The result is "" if no UI is known.
func (c *Connection) UI(workflowID, runID string, tab Tab) string {
	if c.Shared {
		return c.UIAt(c.sharedUI, "", workflowID, runID, tab)
	}
	login, err := c.Home.control().Login()
	if err != nil {
		return ""
	}
	return c.UIAt(login.URL(), login.Token, workflowID, runID, tab)
}

// Link is like UI, but the address has no login token, so it is safe to share.
func (c *Connection) Link(workflowID, runID string, tab Tab) string {
	address, _, _ := strings.Cut(c.UI(workflowID, runID, tab), "?token=")
	return address
}

// UIAt is like UI, for a web UI that the caller serves at base.
func (c *Connection) UIAt(base, token, workflowID, runID string, tab Tab) string {
	if base == "" {
		return ""
	}
	page := strings.TrimRight(base, "/") + "/namespaces/" + url.PathEscape(c.Namespace) + "/workflows"
	if workflowID != "" {
		page += "/" + url.PathEscape(workflowID)
		if runID != "" {
			page += "/" + url.PathEscape(runID) + "/" + string(tab)
		}
	}
	if token != "" {
		page += "?" + url.Values{"token": {token}}.Encode()
	}
	return page
}

package engine

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"google.golang.org/grpc"

	"github.com/drover-vm/drover/internal/clock"
	"github.com/drover-vm/drover/internal/engine/internal/control"
	"github.com/drover-vm/drover/internal/spec"
)

const (
	// patience bounds every wait for the engine. A start takes about a second, but hosts get very busy.
	patience     = 90 * time.Second
	pollInterval = 10 * time.Millisecond
)

// embedded is a command's way to the embedded engine.
type embedded struct {
	home     Home
	dir      control.Dir
	mayStart bool
	onStart  func()
	// program is empty if this binary is the engine.
	program string
}

func (e embedded) connect(ctx context.Context) (*Connection, error) {
	if !e.mayStart {
		if err := e.checkRunning(); err != nil {
			return nil, err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := e.home.CheckWritable(); err != nil {
		return nil, err
	}
	key, err := e.home.SealKey()
	if err != nil {
		return nil, err
	}
	if e.mayStart {
		if err := e.replaceOutdated(ctx); err != nil {
			return nil, err
		}
	}

	users := e.dir.Users()
	if _, err := users.TryRLockContext(ctx, pollInterval); err != nil {
		return nil, fmt.Errorf("wait for the last engine to exit: %w", err)
	}
	c, err := e.dial(ctx)
	if err != nil {
		users.Close()
		return nil, err
	}
	return &Connection{
		Client:    c,
		Namespace: control.Namespace,
		TaskQueue: DefaultTaskQueue,
		SealKey:   key,
		Home:      e.home,
		tooOld:    e.refusesRequests(),
		release: func() {
			e.dir.MarkUsed()
			users.Close()
		},
	}, nil
}

func (e embedded) checkRunning() error {
	_, running, err := e.dir.Owner()
	if err == nil && !running {
		return ErrNotRunning
	}
	return err
}

// dial returns a client that follows the engine across restarts, though each has a new port and certificate.
func (e embedded) dial(ctx context.Context) (client.Client, error) {
	// Reaching the engine first keeps the reason for a failed start whole; gRPC would flatten it.
	conn, err := e.reach(ctx)
	if err != nil {
		return nil, err
	}
	conn.Close()
	c, err := client.DialContext(ctx, client.Options{
		HostPort:          "passthrough:///" + control.ServerName,
		Namespace:         control.Namespace,
		Logger:            log.NewStructuredLogger(quiet),
		ConnectionOptions: client.ConnectionOptions{DialOptions: []grpc.DialOption{grpc.WithContextDialer(e.redial), Interceptors}},
	})
	if err != nil {
		return nil, fmt.Errorf("connect to the engine (its log is %s): %w", e.dir.Log(), err)
	}
	return c, nil
}

// redial brings back an engine that crashed, but not one that was stopped: that one withdrew its endpoint.
func (e embedded) redial(ctx context.Context, _ string) (net.Conn, error) {
	if _, err := e.dir.Endpoint(); err != nil {
		e.mayStart = false
	}
	e.onStart = nil
	return e.reach(ctx)
}

// reach opens a connection to the engine, waiting out one that is starting or dying.
func (e embedded) reach(ctx context.Context) (net.Conn, error) {
	for {
		err := e.checkRunning()
		if errors.Is(err, ErrNotRunning) && e.mayStart {
			err = e.start(ctx)
		}
		if err != nil {
			return nil, err
		}
		if endpoint, err := e.dir.Endpoint(); err == nil {
			if conn, err := endpoint.Dial(ctx); err == nil {
				return conn, nil
			}
		}
		if err := clock.Sleep(ctx, pollInterval); err != nil {
			return nil, fmt.Errorf("the engine runs but does not answer (its log is %s; `drover engine stop` ends it): %w", e.dir.Log(), err)
		}
	}
}

// replaceOutdated swaps an engine of an older build for this one, unless another command is connected to it.
// Open runs go on in the new engine, as they do after a crash.
func (e embedded) replaceOutdated(ctx context.Context) error {
	if !e.outdated() {
		return nil
	}
	users := e.dir.Users()
	defer users.Close()
	// The engine's own idle check takes this lock for an instant, so one try is too few.
	brief, cancel := context.WithTimeout(ctx, 10*pollInterval)
	defer cancel()
	if alone, _ := users.TryLockContext(brief, pollInterval); !alone || !e.outdated() {
		return nil
	}
	if err := Stop(ctx, e.home); err != nil {
		return err
	}
	return e.start(ctx)
}

// outdated reports whether this command would start a later engine than the one that was published.
func (e embedded) outdated() bool {
	endpoint, err := e.dir.Endpoint()
	// Another program may be a wrapper script, whose date says nothing about the Drover that it runs.
	if err != nil || e.program != "" && !e.refusesRequests() {
		return false
	}
	program, err := e.executable()
	if err != nil {
		return false
	}
	build, err := control.BuildAt(program)
	return err == nil && build.Supersedes(endpoint.Build)
}

// refusesRequests reports whether the engine is too old to read this program's requests.
func (e embedded) refusesRequests() bool {
	endpoint, err := e.dir.Endpoint()
	return err == nil && endpoint.Build.Format < spec.Version
}

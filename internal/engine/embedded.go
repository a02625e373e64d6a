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
	// engineTimeout limits every wait for the engine. A start takes about a second, but much longer on a busy host.
	engineTimeout = 90 * time.Second
	pollInterval  = 10 * time.Millisecond
)

// embedded connects a command to the embedded engine.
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
	ctx, cancel := context.WithTimeout(ctx, engineTimeout)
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

	users := e.dir.UsersLock()
	if _, err := users.TryRLockContext(ctx, pollInterval); err != nil {
		return nil, fmt.Errorf("wait for the previous engine to exit: %w", err)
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

// NoCompression is for connections to the embedded engine. On the loopback interface, compression only costs CPU time.
var NoCompression = &client.GrpcCompressionNone{}

// dial returns a client that keeps working when the engine restarts, although each restart changes the port and the certificate.
func (e embedded) dial(ctx context.Context) (client.Client, error) {
	// Connect once without gRPC. If the engine fails to start, this returns the original error, which gRPC would turn into text.
	conn, err := e.openConn(ctx)
	if err != nil {
		return nil, err
	}
	conn.Close()
	c, err := client.DialContext(ctx, client.Options{
		HostPort:          "passthrough:///" + control.ServerName,
		Namespace:         control.Namespace,
		Logger:            log.NewStructuredLogger(quiet),
		ConnectionOptions: client.ConnectionOptions{GrpcCompression: NoCompression, DialOptions: []grpc.DialOption{grpc.WithContextDialer(e.redial), Interceptors}},
	})
	if err != nil {
		return nil, fmt.Errorf("connect to the engine (its log is %s): %w", e.dir.Log(), err)
	}
	return c, nil
}

// redial restarts an engine that crashed, but not one that was stopped. A stopped engine has removed its endpoint file.
func (e embedded) redial(ctx context.Context, _ string) (net.Conn, error) {
	if _, err := e.dir.Endpoint(); err != nil {
		e.mayStart = false
	}
	e.onStart = nil
	return e.openConn(ctx)
}

// openConn opens a connection to the engine. If the engine is starting or exiting, it waits.
func (e embedded) openConn(ctx context.Context) (net.Conn, error) {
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
			return nil, fmt.Errorf("the engine is running but does not answer (its log is %s; `drover engine stop` stops it): %w", e.dir.Log(), err)
		}
	}
}

// replaceOutdated replaces an engine of an older build with this build, unless another command is connected to it. Open runs
// continue in the new engine, as they do after a crash.
func (e embedded) replaceOutdated(ctx context.Context) error {
	if !e.outdated() {
		return nil
	}
	users := e.dir.UsersLock()
	defer users.Close()
	// The engine's idle check also takes this lock for a moment, so try more than once.
	brief, cancel := context.WithTimeout(ctx, 10*pollInterval)
	defer cancel()
	if alone, _ := users.TryLockContext(brief, pollInterval); !alone || !e.outdated() {
		return nil
	}
	if err := stop(ctx, e.home); err != nil {
		return err
	}
	return e.start(ctx)
}

// outdated reports whether this command would start a newer build than the engine that published the endpoint.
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

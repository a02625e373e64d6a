// Package server is the embedded engine: Temporal's server on SQLite, its web UI and a worker, in one process.
// It is slow to link, so only main imports it.
package server

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"runtime"
	"sync"
	"syscall"
	"time"

	"github.com/gofrs/flock"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/server/temporal"
	"google.golang.org/grpc"

	"github.com/drover-vm/drover/internal/engine"
	"github.com/drover-vm/drover/internal/engine/internal/control"
	"github.com/drover-vm/drover/internal/engine/internal/database"
	"github.com/drover-vm/drover/internal/engine/webui"
)

const (
	// Temporal's own shutdown waits several seconds for long polls to end. The engine waits only this long for each part. That
	// is safe, because everything that Temporal has acknowledged is on disk, and an unfinished activity is retried.
	workerGrace = time.Second
	serverGrace = 500 * time.Millisecond

	pollerTimeout = time.Minute
)

// StartWorker starts a worker on the connection's task queue. Its context ends when the engine starts to stop.
type StartWorker = func(context.Context, *engine.Connection) (stop func(), err error)

// process is the running engine.
type process struct {
	home     engine.Home
	dir      control.Dir
	settings control.Settings
	log      *slog.Logger
	claim    *control.Claim
	users    *flock.Flock
	db       database.File
	// replacedAt is when this process set a damaged database aside.
	replacedAt time.Time
	onDamage   sync.Once
	// abort ends the engine with an error.
	abort context.CancelCauseFunc

	uiListener net.Listener
	temporal   temporal.Server
	client     client.Client
	stopWorker func()
	stopUI     func()
}

// Run runs the engine until ctx ends, a signal asks it to stop, it has been idle for $DROVER_ENGINE_IDLE, or its home is
// deleted. The process must exit when Run returns. Until then, it must not call engine.Connect, Attach, Status or Stop.
func Run(ctx context.Context, home engine.Home, startWorker StartWorker) error {
	ctx, cancel := signal.NotifyContext(ctx, syscall.SIGTERM, os.Interrupt)
	defer cancel()
	settings, err := control.ReadSettings()
	if err != nil {
		return err
	}
	// The guests may share this host. With more threads, Go's scheduler also spends more CPU time on passing work between them.
	runtime.GOMAXPROCS(max(1, runtime.GOMAXPROCS(0)/2))
	p := &process{
		home:     home,
		dir:      control.In(string(home)),
		settings: settings,
		log:      slog.New(slog.NewTextHandler(os.Stderr, nil)),
	}
	if err := p.dir.Make(); err != nil {
		return err
	}
	if p.claim, err = p.dir.Claim(); err != nil {
		return err
	}
	p.dir.ClearResting()
	p.users, p.db = p.dir.UsersLock(), database.File(p.dir.Database())
	runCtx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	p.abort = abort

	if err = p.start(runCtx, startWorker); err == nil {
		p.log.Info("engine stopping", "reason", p.watch(runCtx))
	}
	switch {
	case ctx.Err() != nil:
		err = nil
	case runCtx.Err() != nil:
		err = context.Cause(runCtx)
	}
	cancel()
	p.stop()
	return err
}

// start starts the engine's parts in order. It stores each one in p at once, so that stop can clean up after a failure.
func (p *process) start(ctx context.Context, startWorker StartWorker) error {
	if err := p.dir.Unpublish(); err != nil {
		return err
	}
	endpoint := control.Endpoint{Since: time.Now()}
	key, err := p.home.SealKey()
	if err != nil {
		return err
	}
	if endpoint.Build, err = control.ThisBuild(); err != nil {
		return err
	}
	worker.SetBinaryChecksum(endpoint.Build.ID) // Otherwise the SDK hashes the whole program, which is half of the engine's start.
	if endpoint.Credentials, err = control.NewCredentials(); err != nil {
		return err
	}
	listener, login, err := listenForUI(p.dir, p.settings.UIPort)
	if err != nil {
		return err
	}
	p.uiListener = listener
	if err := p.ensureDatabase(ctx); err != nil {
		return fmt.Errorf("set up the database %s: %w", p.db, err)
	}
	onError := func(failure string) { p.noticeDamage(ctx, failure) }
	if p.temporal, endpoint.Address, err = startTemporal(string(p.db), endpoint.Credentials, onError); err != nil {
		onError(err.Error())
		return fmt.Errorf("start Temporal on %s: %w", p.db, err)
	}
	upstream := engine.Upstream{Address: endpoint.Address, Namespace: control.Namespace}
	if upstream.TLS, err = endpoint.Credentials.Config(); err != nil {
		return err
	}
	if p.client, err = dial(ctx, upstream, p.log); err != nil {
		return err
	}
	stopWorker, err := startWorker(ctx, &engine.Connection{
		Client:    p.client,
		Namespace: control.Namespace,
		TaskQueue: engine.DefaultTaskQueue,
		SealKey:   key,
		Home:      p.home,
	})
	if err != nil {
		return fmt.Errorf("start the worker: %w", err)
	}
	p.stopWorker = stopWorker
	if p.stopUI, err = webui.Serve(listener, upstream, login.Token, p.dir.MarkUsed); err != nil {
		return fmt.Errorf("start the web UI: %w", err)
	}
	if err := awaitPoller(ctx, p.client); err != nil {
		return fmt.Errorf("wait for the worker to poll: %w", err)
	}
	p.log.Info("engine ready", "pid", os.Getpid(), "ui", login.URL(), "after", time.Since(endpoint.Since).Round(time.Millisecond))
	return p.dir.Publish(endpoint)
}

// stop stops the parts that start has started.
func (p *process) stop() {
	// If the home was deleted and recreated, its files belong to another engine.
	if !p.claim.Lost() {
		if err := p.dir.Unpublish(); err != nil {
			p.log.Warn("cannot remove the endpoint file", "error", err)
		}
	}
	if p.stopUI != nil {
		p.stopUI()
	}
	if p.uiListener != nil {
		p.uiListener.Close()
	}
	if p.stopWorker != nil {
		runWithTimeout(workerGrace, p.stopWorker)
	}
	if p.client != nil && !p.claim.Lost() {
		runWithTimeout(serverGrace, func() { _ = p.db.Flush() }) // if this fails, the log stays and nothing is lost
	}
	runWithTimeout(serverGrace, func() {
		if p.client != nil {
			p.client.Close()
		}
		if p.temporal != nil {
			_ = p.temporal.Stop() // it logs its own failures
		}
		// Release the locks only after the last write to the database. If this point is not reached, the process's exit releases
		// them.
		p.claim.Release()
		p.users.Close()
	})
}

// runWithTimeout calls work, and waits at most limit for it to return.
func runWithTimeout(limit time.Duration, work func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		work()
	}()
	select {
	case <-done:
	case <-time.After(limit):
	}
}

func dial(ctx context.Context, upstream engine.Upstream, logger *slog.Logger) (client.Client, error) {
	return client.DialContext(ctx, client.Options{
		HostPort:          upstream.Address,
		Namespace:         upstream.Namespace,
		Logger:            log.NewStructuredLogger(logger),
		ConnectionOptions: client.ConnectionOptions{TLS: upstream.TLS, GrpcCompression: engine.NoCompression, DialOptions: []grpc.DialOption{engine.Interceptors}},
	})
}

func awaitPoller(ctx context.Context, c client.Client) error {
	ctx, cancel := context.WithTimeout(ctx, pollerTimeout)
	defer cancel()
	for {
		queue, err := c.DescribeTaskQueue(ctx, engine.DefaultTaskQueue, enums.TASK_QUEUE_TYPE_WORKFLOW)
		if err != nil || len(queue.GetPollers()) > 0 {
			return err
		}
		time.Sleep(5 * time.Millisecond)
	}
}

package engine

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"

	"github.com/drover-vm/drover/internal/clock"
)

const (
	superviseInterval = time.Second
	// The pause between two starts doubles up to maxStartPause. It is short again after calmAfter without a start.
	maxStartPause = time.Minute
	calmAfter     = 5 * time.Minute
)

// Supervise starts the embedded engine, and starts it again whenever it is gone, until ctx ends. It leaves alone an engine that
// exited because it was idle, or that `drover engine stop` stopped.
//
// The systemd unit runs this, and not the engine itself, because systemd can restart only a process that it has started. Any
// command may start an engine, or replace it with a newer binary.
func Supervise(ctx context.Context, home Home, log *slog.Logger) error {
	program, err := thisProgram()
	if err != nil {
		return err
	}
	if err := home.checkOwner(); err != nil {
		return err
	}
	e := embedded{home: home, dir: home.control(), program: program, onStart: func() { log.Info("starting the engine", "home", home) }}
	e.dir.ClearResting()
	if _, err := daemon.SdNotify(false, daemon.SdNotifyReady); err != nil {
		return err
	}
	var lastStart time.Time
	for pause := superviseInterval; ctx.Err() == nil; _ = clock.Sleep(ctx, superviseInterval) {
		if time.Since(lastStart) < pause || !e.missing() {
			continue
		}
		if pause = min(2*pause, maxStartPause); time.Since(lastStart) > calmAfter {
			pause = superviseInterval
		}
		lastStart = time.Now()
		if err := e.startMissing(ctx); err != nil {
			log.Error("cannot start the engine, and will try again", "error", err)
		}
	}
	return nil
}

// missing reports whether an engine should be running, and is not. A home that was deleted has no ID, and needs no engine.
func (e embedded) missing() bool {
	return errors.Is(e.checkRunning(), ErrNotRunning) && !e.dir.Resting() && e.dir.ID() != ""
}

// startMissing starts the engine as a command does. So it waits for a command that is replacing the engine with a newer one.
func (e embedded) startMissing(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, engineTimeout)
	defer cancel()
	users := e.dir.UsersLock()
	defer users.Close()
	if _, err := users.TryRLockContext(ctx, pollInterval); err != nil || !e.missing() {
		return err
	}
	return e.start(ctx)
}

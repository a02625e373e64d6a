package server

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"syscall"
	"time"

	"go.temporal.io/server/common/log"
	"go.temporal.io/server/common/log/tag"

	"github.com/drover-vm/drover/internal/engine/internal/database"
	"github.com/drover-vm/drover/internal/fault"
)

const (
	// verifyWait is how long a start waits for the check of every page. For a larger database, the check continues in the
	// background.
	verifyWait = 100 * time.Millisecond
	// If a new database is damaged within failingDiskWindow, the disk is probably failing, and another new database would not
	// help.
	failingDiskWindow = 10 * time.Second
)

// checkDatabase returns database.ErrDamaged if it finds damage at once. If the background check finds damage later, it restarts
// the engine.
func (p *process) checkDatabase(ctx context.Context) error {
	id, err := p.db.Probe(ctx)
	if id != "" {
		if err := p.dir.SaveID(id); err != nil {
			return err
		}
	}
	if err != nil {
		return err
	}
	verified := make(chan error, 1)
	go func() { verified <- p.db.Verify(ctx) }()
	select {
	case err := <-verified:
		return err
	case <-time.After(verifyWait):
	}
	go func() {
		if err := <-verified; errors.Is(err, database.ErrDamaged) {
			p.abandonDatabase(ctx, err.Error())
		}
	}()
	return nil
}

// signsOfDamage matches SQLITE_CORRUPT, SQLITE_NOTADB, and Temporal's error for a row that it cannot decode.
// It matches text, because Temporal turns its database's errors into strings.
var signsOfDamage = regexp.MustCompile(`database disk image is malformed|file is not a database|error deserializing using`)

// noticeDamage abandons the database if an error from Temporal shows that it is damaged.
func (p *process) noticeDamage(ctx context.Context, failure string) {
	if signsOfDamage.MatchString(failure) {
		p.abandonDatabase(ctx, failure)
	}
}

// abandonDatabase marks a database that is in use as damaged, and restarts the engine unless it is stopping.
func (p *process) abandonDatabase(ctx context.Context, reason string) {
	p.onDamage.Do(func() {
		p.log.Error("the database is damaged", "reason", reason)
		err := p.db.Mark()
		if err == nil && ctx.Err() == nil {
			err = p.restart()
		}
		p.abort(err)
	})
}

// restart replaces this process with a new engine, which sets the marked database aside. Temporal never closes a
// database, so this process cannot do that itself.
func (p *process) restart() error {
	if time.Since(p.replacedAt) < failingDiskWindow {
		return fault.Permanent("the new database %s is damaged too", p.db).Try("check that disk, or set DROVER_HOME to a folder on another disk")
	}
	program, err := os.Executable()
	if err != nil {
		return err
	}
	return fmt.Errorf("restart the engine: %w", syscall.Exec(program, os.Args, os.Environ()))
}

// errorTap is a logger for Temporal that also passes each logged error to a function.
type errorTap struct {
	log.Logger
	notice func(failure string)
}

func (t errorTap) With(tags ...tag.Tag) log.Logger {
	return errorTap{log.With(t.Logger, tags...), t.notice}
}

func (t errorTap) Error(message string, tags ...tag.Tag) {
	t.tap(tags)
	t.Logger.Error(message, tags...)
}

func (t errorTap) Fatal(message string, tags ...tag.Tag) {
	t.tap(tags)
	t.Logger.Fatal(message, tags...)
}

func (t errorTap) tap(tags []tag.Tag) {
	for _, field := range tags {
		if field.Key() == "error" {
			t.notice(fmt.Sprint(field.Value()))
		}
	}
}

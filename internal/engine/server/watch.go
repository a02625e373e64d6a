package server

import (
	"context"
	"os"
	"time"

	"github.com/drover-vm/drover/internal/engine/internal/control"
)

const (
	maintenanceInterval = 500 * time.Millisecond
	countTimeout        = 5 * time.Second
)

// watch returns when the engine should stop, with the reason. Until then, it keeps the log below its size limit.
func (p *process) watch(ctx context.Context) (reason string) {
	maintenance := time.NewTicker(maintenanceInterval)
	defer maintenance.Stop()
	idle := time.NewTicker(min(max(p.settings.Idle/10, 50*time.Millisecond), 10*time.Second))
	defer idle.Stop()
	lastBusy := time.Now()
	for {
		select {
		case <-ctx.Done():
			return "asked to stop"
		case <-maintenance.C:
			if p.claim.Lost() {
				return "its home was deleted"
			}
			if err := p.dir.TrimLog(); err != nil {
				p.log.Warn("cannot shorten the log", "error", err)
			}
		case <-idle.C:
			switch {
			case p.claim.Lost():
				// Do not check for users: that would recreate the lock file in a home that is being deleted.
			case p.hasOpenWorkflows(ctx) || !p.excludeUsers():
				lastBusy = time.Now()
			case min(time.Since(lastBusy), time.Since(p.dir.LastUsed()).Abs()) >= p.settings.Idle:
				// New commands are locked out until this engine has exited, and then start a new one. So no run needs the saved
				// variables.
				p.deleteSavedEnv()
				p.dir.MarkResting()
				return "idle for " + p.settings.Idle.String()
			default:
				p.users.Close()
			}
		}
	}
}

// deleteSavedEnv deletes the environment variables that commands saved for their runs. It keeps them if an expiry timer is
// saved, because the next engine restarts that timer, which needs them.
func (p *process) deleteSavedEnv() {
	if timers, _ := p.home.SavedTimers(); len(timers) > 0 {
		return
	}
	if err := os.RemoveAll(p.home.EnvDir()); err != nil {
		p.log.Warn("cannot delete the saved environment variables", "error", err)
	}
}

// hasOpenWorkflows also returns true if it cannot count the workflows, so that the engine keeps running.
func (p *process) hasOpenWorkflows(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, countTimeout)
	defer cancel()
	open, err := control.OpenWorkflows(ctx, p.client)
	return err != nil || open > 0
}

// excludeUsers takes the users' lock in exclusive mode, which succeeds only while no command is connected.
func (p *process) excludeUsers() bool {
	alone, _ := p.users.TryLock()
	return alone
}

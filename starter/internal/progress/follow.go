package progress

import (
	"context"
	"errors"
	"sync"
	"time"

	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"

	"github.com/drover-vm/drover/internal/clock"
	"github.com/drover-vm/drover/internal/engine"
	"github.com/drover-vm/drover/internal/plan"
)

// maxFollowed limits the number of long polls on a shared server. Any further machines show only their start and their end.
const maxFollowed = 200

// Run is a run to follow.
type Run struct {
	Client            client.Client
	Stack             string
	WorkflowID, RunID string
	// Show is called with a row's new state, by one goroutine at a time.
	Show func(Row)
	// Planned is called once the run has made its plan and found it allowed.
	Planned func(*plan.Plan)
}

// follower turns histories into rows.
type follower struct {
	Run
	children sync.WaitGroup
	slots    chan struct{}
	limit    *readLimit

	mu    sync.Mutex
	rows  map[string]*Row
	tasks map[string]plan.Task
	// followed has the machines whose own histories are read. Each channel closes at its history's end.
	followed map[string]chan struct{}
	// sources are the workflows that are being followed.
	sources []*source
	// began and over are the times of the run's first and latest events. spans has each step that has ended.
	began, over time.Time
	spans       []span
}

// source is one workflow: the stack's, or a machine's.
type source struct {
	workflowID, runID string
	// machine is empty for the stack's workflow.
	machine string
	// pending has the running activities, by the ID of the event that scheduled each.
	pending map[int64]pendingStep
	// missed has the steps that missed a heartbeat and are not yet scheduled again, by their calls.
	missed map[string]pendingStep
}

// Follow reports a run's rows until the run or ctx ends. It returns how long the steps took.
func Follow(ctx context.Context, run Run) (Timing, error) {
	ctx, cancel := context.WithCancel(ctx)
	f := &follower{Run: run, rows: map[string]*Row{}, tasks: map[string]plan.Task{}, followed: map[string]chan struct{}{}, slots: make(chan struct{}, maxFollowed)}
	f.limit = newReadLimit()
	var watcher sync.WaitGroup
	watcher.Go(func() { f.watchPending(ctx) })
	defer watcher.Wait()
	defer cancel()
	err := f.follow(ctx, &source{workflowID: run.WorkflowID, runID: run.RunID})
	f.children.Wait()
	return share(f.began, f.over, f.spans), err
}

// follow reads a history to its end, across restarts of the server.
func (f *follower) follow(ctx context.Context, s *source) error {
	s.pending, s.missed = map[int64]pendingStep{}, map[string]pendingStep{}
	f.mu.Lock()
	f.sources = append(f.sources, s)
	f.mu.Unlock()

	reading := engine.WithPagePause(ctx, func() { f.limit.wait(s.runID) })
	var seen int64
	for {
		var err error
		events := f.Client.GetWorkflowHistory(reading, s.workflowID, s.runID, true, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT)
		for err == nil && events.HasNext() {
			var event *history.HistoryEvent
			if event, err = events.Next(); err == nil && event.GetEventId() > seen {
				seen = event.GetEventId()
				f.limit.note(ctx, event)
				f.apply(ctx, s, event)
			}
		}
		if err == nil || cannotBeRead(err) {
			return err
		}
		if clock.Sleep(ctx, 100*time.Millisecond) != nil {
			return context.Cause(ctx)
		}
	}
}

func cannotBeRead(err error) bool {
	_, gone := errors.AsType[*serviceerror.NotFound](err)
	_, denied := errors.AsType[*serviceerror.PermissionDenied](err)
	return gone || denied
}

// edit changes a row and shows it. The caller holds f.mu.
func (f *follower) edit(name string, change func(*Row)) {
	row := f.rows[name]
	if row == nil {
		row = &Row{Name: name}
		f.rows[name] = row
	}
	before := *row
	if change(row); *row != before {
		f.Show(*row)
	}
}

// decode reads a payload that Drover wrote. If it cannot, it returns the zero value, and the display lacks that detail.
func decode[T any](payloads ...*common.Payload) (value T) {
	if len(payloads) > 0 && payloads[0] != nil {
		_ = converter.GetDefaultDataConverter().FromPayload(payloads[0], &value)
	}
	return value
}

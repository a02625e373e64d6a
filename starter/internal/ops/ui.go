package ops

import (
	"context"
	"crypto/rand"
	"net"

	"github.com/drover-vm/drover/activities"
	"github.com/drover-vm/drover/internal/engine"
	"github.com/drover-vm/drover/internal/engine/webui"
	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/workflows"
)

// HealerRun stands for the current run of a stack's healer, whose ID changes every few hours.
const HealerRun = "heal"

// UI calls show with the address of the stack's latest run in Temporal's web UI, or of the list of runs if the stack has none.
// A runID that is not empty selects that run, and HealerRun selects the stack's healer. If a shared server has no web UI of its own, UI serves one until ctx ends.
func UI(ctx context.Context, source stack.Options, runID string, report func(Event), show func(address string) error) error {
	s, err := locateHypervisor(source)
	if err != nil {
		return err
	}
	c, err := connect(ctx, &reporter{report: report}, "")
	if err != nil {
		return err
	}
	defer c.Close()
	located := spec.Locate(s)
	id, run, err := c.latestOf(ctx, located)
	if err != nil {
		return err
	}
	if runID == HealerRun {
		if id, run, err = c.healerOf(ctx, located); err != nil {
			return err
		}
	} else if runID != "" && runID != run.id {
		if id, err = c.workflowOf(ctx, located, runID); err != nil {
			return err
		}
		run = latestRun{id: runID}
	}
	if run.id == "" {
		id = ""
	}
	tab := tabFor(run.open)
	if address := c.UI(id, run.id, tab); address != "" {
		return show(address)
	}
	if !c.Shared {
		return fault.Permanent("the engine has not published its web UI's address").Try("run `drover engine stop`, and then this command again")
	}
	return c.serveUI(ctx, func(base, token string) error { return show(c.UIAt(base, token, id, run.id, tab)) })
}

func (c connection) healerOf(ctx context.Context, s *spec.Stack) (id string, run latestRun, err error) {
	for _, on := range onEachFirstHost(s) {
		id = activities.HealerID(c.workflowID(on))
		if run, err = c.latest(ctx, id); err != nil || run.open {
			return id, run, err
		}
	}
	return id, run, fault.Permanent("stack %s has no healer here", s.Name).Try("add `heal: {}` to the stack file, and run `drover up`")
}

// workflowOf returns the workflow ID of one of a stack's runs.
func (c connection) workflowOf(ctx context.Context, s *spec.Stack, runID string) (id string, err error) {
	for _, on := range onEachFirstHost(s) {
		own := c.workflowID(on)
		for _, id := range []string{own, workflows.RepairID(own), activities.HealerID(own)} {
			if _, err = c.Client.DescribeWorkflowExecution(ctx, id, runID); err == nil {
				return id, nil
			}
		}
	}
	return "", fault.Permanent("find the run %q of %s: %v", runID, c.workflowID(s), err).Try("`drover history` lists the runs")
}

// tabFor returns the most useful page of a run.
func tabFor(open bool) engine.Tab {
	if open {
		return engine.Details
	}
	return engine.Timeline
}

// serveUI serves a web UI for the shared server, with this user's credentials, until ctx ends.
func (c connection) serveUI(ctx context.Context, ready func(base, token string) error) error {
	upstream, err := c.SharedUpstream()
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer listener.Close()
	token := rand.Text()
	stop, err := webui.Serve(listener, upstream, token, func() {})
	if err != nil {
		return err
	}
	defer stop()
	if err := ready("http://"+listener.Addr().String(), token); err != nil {
		return err
	}
	c.notice("Serving the web UI. Press Ctrl-C to stop.")
	<-ctx.Done()
	return nil
}

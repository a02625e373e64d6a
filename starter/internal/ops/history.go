package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflow/v1"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"

	"github.com/drover-vm/drover/activities"
	"github.com/drover-vm/drover/internal/engine"
	"github.com/drover-vm/drover/internal/heal"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/workflows"
)

// PastRun is one run of a stack.
type PastRun struct {
	ID       string `json:"id"`
	Workflow string `json:"workflow"`
	// Command is the command's name, such as "snapshot save". Arguments are the machines, groups, host or snapshot that it named.
	Command   string   `json:"command"`
	Arguments []string `json:"arguments"`
	// OnlyRenewed is true if the command was refused or interrupted, and its run only renewed the ttl.
	OnlyRenewed bool `json:"only_renewed,omitempty"`
	// Reason is what the healer saw before a repair. Skipped says why that repair has not done its work.
	Reason  string `json:"reason,omitempty"`
	Skipped string `json:"skipped,omitempty"`
	// By is USER@HOST, "its ttl" or "its healer". Owner is empty for the last two, and for a run of the first release.
	By      string    `json:"by"`
	Owner   string    `json:"owner"`
	Started time.Time `json:"started"`
	Ended   time.Time `json:"ended,omitzero"`
	// Outcome is one of the values of outcomes.
	Outcome string `json:"outcome"`
	// Changes are those of a run that has succeeded.
	Changes  []plan.Change `json:"changes"`
	Failures []RunFailure  `json:"failures"`
	// URL is the run's page in the web UI. It is empty if a shared server has no known web UI.
	URL string `json:"url"`

	// stack is what the run was asked for, and saved has the outputs that it saved.
	stack *spec.Stack
	saved seal.Box
}

// CommandLine returns the command with its arguments, such as "replace web-0".
func (r PastRun) CommandLine() string {
	if r.Reason != "" { // A repair may start a whole stack.
		return r.Command + " " + r.Arguments[0] + " " + heal.SomeOf(r.Arguments[1:])
	}
	return strings.Join(append([]string{r.Command}, r.Arguments...), " ")
}

// RunFailure is activities.Failure, but its JSON always has every key. Those that do not apply are empty.
type RunFailure struct {
	Machine string `json:"machine"`
	Step    string `json:"step"`
	Cause   string `json:"cause"`
	Remedy  string `json:"remedy"`
}

// RunFailureOf converts a failure.
func RunFailureOf(f activities.Failure) RunFailure {
	return RunFailure{Machine: f.Machine, Step: f.Step, Cause: f.Cause, Remedy: f.Remedy}
}

func (f RunFailure) String() string {
	return activities.Failure{Machine: f.Machine, Step: f.Step, Cause: f.Cause}.String()
}

var outcomes = map[enums.WorkflowExecutionStatus]string{
	enums.WORKFLOW_EXECUTION_STATUS_RUNNING:    "running",
	enums.WORKFLOW_EXECUTION_STATUS_COMPLETED:  "succeeded",
	enums.WORKFLOW_EXECUTION_STATUS_FAILED:     "failed",
	enums.WORKFLOW_EXECUTION_STATUS_TIMED_OUT:  "failed",
	enums.WORKFLOW_EXECUTION_STATUS_CANCELED:   "cancelled",
	enums.WORKFLOW_EXECUTION_STATUS_TERMINATED: "terminated",
}

// HistoryOptions say what History returns.
type HistoryOptions struct {
	// Limit is the largest number of runs, or 0 for all.
	Limit int
	// WithLogin adds the embedded web UI's login token to each URL.
	WithLogin bool
}

// History lists a stack's runs, newest first. It asks only Temporal, so the stack need not exist any more.
func History(ctx context.Context, s *stack.Stack, options HistoryOptions, report func(Event)) (runs []PastRun, err error) {
	runs = []PastRun{}
	err = withHistory(ctx, report, func(c connection) error {
		runs, err = c.pastRuns(ctx, spec.Locate(s), options)
		return err
	})
	return runs, err
}

// withHistory calls work with a connection to Temporal. It does nothing if the embedded engine has never run, and so has no history.
func withHistory(ctx context.Context, report func(Event), work func(connection) error) error {
	home, err := engine.DefaultHome()
	if err != nil || !engine.Shared() && !home.Used() {
		return err
	}
	c, err := connect(ctx, &reporter{report: report}, "")
	if err != nil {
		return err
	}
	defer c.Close()
	return work(c)
}

// pastRuns lists a stack's runs, newest first. After an error, it also returns those that it has read.
func (c connection) pastRuns(ctx context.Context, s *spec.Stack, options HistoryOptions) (runs []PastRun, err error) {
	runs = []PastRun{}
	for _, on := range onEachFirstHost(s) {
		own, commandsErr := c.runsOn(ctx, c.workflowID(on), on, options)
		repairs, repairsErr := c.runsOn(ctx, workflows.RepairID(c.workflowID(on)), on, options)
		own, err = append(own, repairs...), cmp.Or(commandsErr, repairsErr)
		own = slices.DeleteFunc(own, func(run PastRun) bool { // Two hosts can have one workflow ID.
			return slices.ContainsFunc(runs, func(known PastRun) bool { return known.ID == run.ID })
		})
		if runs = append(runs, own...); err != nil {
			break
		}
	}
	slices.SortStableFunc(runs, func(a, b PastRun) int { return b.Started.Compare(a.Started) })
	if options.Limit > 0 {
		runs = runs[:min(len(runs), options.Limit)]
	}
	return runs, err
}

// runsOn is pastRuns for the runs that have one workflow ID.
func (c connection) runsOn(ctx context.Context, workflowID string, s *spec.Stack, options HistoryOptions) (runs []PastRun, err error) {
	listed, err := c.Runs(ctx, workflowID)
	if err != nil {
		return runs, err
	}
	for _, info := range listed {
		run, err := c.readRun(ctx, info, options.WithLogin)
		if _, expired := errors.AsType[*serviceerror.NotFound](err); expired {
			continue
		}
		if err != nil {
			return runs, err
		}
		if run.stack == nil || daemonOf(run.stack.Target) != daemonOf(s.Target) {
			continue
		}
		if runs = append(runs, run); len(runs) == options.Limit {
			break
		}
	}
	return runs, nil
}

func (c connection) readRun(ctx context.Context, info *workflow.WorkflowExecutionInfo, withLogin bool) (PastRun, error) {
	workflowID, runID := info.GetExecution().GetWorkflowId(), info.GetExecution().GetRunId()
	request, err := engine.ReadInput[activities.Request](ctx, c.Connection, workflowID, runID)
	if err != nil {
		return PastRun{}, err
	}
	// A program with its own Temporal client may have started the run without a memo.
	var memo workflows.Memo
	if payload := info.GetMemo().GetFields()[workflows.MemoKey]; payload != nil {
		if err := converter.GetDefaultDataConverter().FromPayload(payload, &memo); err != nil {
			return PastRun{}, fmt.Errorf("read the run %s: %w", runID, err)
		}
	}
	open, link := info.GetStatus() == enums.WORKFLOW_EXECUTION_STATUS_RUNNING, c.Link
	if withLogin {
		link = c.UI
	}
	run := PastRun{
		ID: runID, Workflow: workflowID, Command: cmp.Or(memo.Operation, strings.ToLower(info.GetType().GetName())),
		Arguments: argumentsOf(request.Options), OnlyRenewed: request.Options.OnlyRenew, By: cmp.Or(memo.Holder, request.Holder), Owner: memo.Owner,
		Started: info.GetStartTime().AsTime(), Outcome: cmp.Or(outcomes[info.GetStatus()], strings.ToLower(info.GetStatus().String())),
		Changes: []plan.Change{}, Failures: []RunFailure{}, URL: link(workflowID, runID, tabFor(open)), stack: request.Stack,
	}
	if repair := request.Repair; repair != nil {
		run.Arguments, run.Reason = append([]string{string(repair.Action)}, repair.Machines...), repair.Reason
	}
	if open {
		return run, nil
	}
	run.Ended = info.GetCloseTime().AsTime()
	var result workflows.Result
	err = c.Client.GetWorkflow(ctx, workflowID, runID).Get(ctx, &result)
	if _, ended := errors.AsType[*temporal.WorkflowExecutionError](err); !ended {
		run.Skipped = result.Skipped
		if run.Changes = append(run.Changes, result.Changes...); result.MachineList != nil {
			run.saved = result.MachineList.Sealed
		}
		return run, err
	}
	if !temporal.IsCanceledError(err) && !temporal.IsTerminatedError(err) {
		for _, failure := range workflows.Failures(err) {
			run.Failures = append(run.Failures, RunFailureOf(failure))
		}
	}
	return run, nil
}

func argumentsOf(options plan.Options) []string {
	switch {
	case options.Snapshot != "":
		return []string{options.Snapshot}
	case options.From != "":
		return []string{options.From}
	case options.To != "":
		return slices.Concat(options.Machines, []string{"--to", options.To})
	}
	return append([]string{}, slices.Concat(options.Replace, options.Machines)...)
}

// usualSocket matches the sockets that a URI reaches without naming one.
var usualSocket = regexp.MustCompile(`^(/var)?/run/(user/\d+/)?libvirt/(libvirt|virtqemud)-sock$`)

// daemonOf tells apart the libvirt daemons of one host, such as qemu:///system and qemu:///session. Their stacks share workflow IDs.
func daemonOf(target spec.Target) string {
	u, err := url.Parse(strings.TrimSpace(target.URI))
	if err != nil {
		return target.URI
	}
	return strings.Trim(u.Path, "/") + " " + usualSocket.ReplaceAllString(u.Query().Get("socket"), "")
}

package workflows_test

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/worker"

	"github.com/drover-vm/drover/activities"
	"github.com/drover-vm/drover/internal/live"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/templates"
	"github.com/drover-vm/drover/workflows"
)

// scene runs a workflow with stub activities that only record their calls, as "Activity" or "Activity subject".
type scene struct {
	*testing.T
	env     *testsuite.TestWorkflowEnvironment
	changes []plan.Change
	outline activities.Outline
	work    activities.Work
	// stay has the images that stay cached after `down`.
	stay []plan.Kept
	// provisioning has the steps that each guest needs.
	provisioning []templates.Step
	// fail decides the error of each attempt at a call.
	fail func(call string, attempt int) error
	// waited decides how an attempt at a wait ends. By default it is done.
	waited func(call string, in activities.WaitStep) activities.WaitResult

	mu    sync.Mutex
	calls []string
	times map[string]time.Time
}

// subject is what the inputs of all activities have in common.
type subject struct {
	activities.WaitStep
	Network string
	Image   activities.Image
	Change  plan.Change
	Others  []string
}

func newScene(t *testing.T, tasks ...plan.Task) *scene {
	var suite testsuite.WorkflowTestSuite
	suite.SetLogger(log.NewStructuredLogger(slog.New(slog.DiscardHandler)))
	s := &scene{T: t, env: suite.NewTestWorkflowEnvironment(), work: activities.Work{Tasks: tasks}, times: map[string]time.Time{}}
	s.env.SetTestTimeout(time.Minute)
	s.env.SetWorkerOptions(worker.Options{DeadlockDetectionTimeout: time.Minute})
	workflows.Register(s.env)

	for _, name := range strings.Fields(`Lock RenewLock KeepLock Unlock FetchImage UploadImage EnsureNetwork EnsureSecurityGroup Remove RemoveNIC Rename Plug
		EnsureVolumes EnsureSeed EnsureDomain MarkReady MarkUnready Retire EndRoll PowerOn PowerOff MarkStopped RenewTTL ExtendTTL RecordDisks CleanBuilder SaveLayer RemoveBuilder BeginRestore EndRestore SendFiles
		OpenSnapshot CloseSnapshot ForgetSnapshot Pause Resume TakeSnapshot Revert DropSnapshot`) {
		stub(s, name, func(string, subject) struct{} { return struct{}{} })
	}
	for _, name := range strings.Fields("ShutDown WaitForAddress WaitForSSH WaitForFirstBoot Reboot Push Probe Balance Drain SetClock WireNICs ConfigureDevices RenameGuest Provision ReadOutputs") {
		stub(s, name, func(call string, in subject) activities.WaitResult {
			if s.waited == nil {
				return activities.WaitResult{Done: true}
			}
			return s.waited(call, in.WaitStep)
		})
	}
	for _, name := range []string{"PlanUp", "PlanDown", "PlanStop", "PlanStart", "PlanRestart", "PlanSave", "PlanRestore", "PlanDiscard"} {
		stub(s, name, func(string, subject) activities.Outline {
			outline := s.outline
			outline.Plan, outline.Images, outline.Tasks = &plan.Plan{Changes: s.changes}, s.work.Images, s.work.Tasks
			return outline
		})
	}
	stub(s, "BeginProvisioning", func(string, subject) []templates.Step { return s.provisioning })
	stub(s, "Forget", func(string, subject) []plan.Kept { return s.stay })
	stub(s, "FindStopped", func(string, subject) []string { return nil })
	stub(s, "Claim", func(string, subject) activities.Work { return s.work })
	stub(s, "WriteInventory", func(string, subject) *live.MachineList { return &live.MachineList{Groups: []string{"listed"}} })
	return s
}

func stub[Out any](s *scene, name string, answer func(string, subject) Out) {
	s.env.RegisterActivityWithOptions(func(ctx context.Context, in subject) (out Out, err error) {
		call := strings.TrimSpace(name + " " + in.Machine + in.Network + in.Image.Label + in.Change.Name)
		call = strings.Join(append([]string{call}, in.Others...), " ")
		call = strings.TrimSpace(call + " " + in.Provisioning.Name)
		if len(in.Without) > 0 {
			call += " without " + strings.Join(in.Without, " ")
		}
		s.mu.Lock()
		s.calls, s.times[call] = append(s.calls, call), s.env.Now()
		s.mu.Unlock()
		if s.fail != nil {
			if err := s.fail(call, int(activity.GetInfo(ctx).Attempt)); err != nil {
				return out, err
			}
		}
		return answer(call, in), nil
	}, activity.RegisterOptions{Name: name})
}

func (s *scene) run(workflow string) (*workflows.Result, error) {
	s.env.ExecuteWorkflow(workflow, activities.Request{})
	result := &workflows.Result{}
	return result, s.env.GetWorkflowResult(result)
}

func (s *scene) mustRun(workflow string) *workflows.Result {
	s.Helper()
	result, err := s.run(workflow)
	if err != nil {
		s.Fatal(err)
	}
	return result
}

// wantFailures runs Up, and checks why it fails.
func (s *scene) wantFailures(want ...string) {
	s.Helper()
	s.wantFailuresOf(workflows.UpName, want...)
}

func (s *scene) wantFailuresOf(workflow string, want ...string) {
	s.Helper()
	_, err := s.run(workflow)
	if err == nil {
		s.Fatalf("it succeeded, with the calls %q", s.calls)
	}
	var got []string
	for _, failure := range workflows.Failures(err) {
		got = append(got, failure.String())
	}
	if !slices.Equal(got, want) {
		s.Errorf("failures:\n got %q\nwant %q", got, want)
	}
	s.wantCount("WriteInventory", 0)
	s.wantCount("Unlock", 1)
}

func (s *scene) count(call string) int {
	return len(slices.DeleteFunc(slices.Clone(s.calls), func(c string) bool { return c != call }))
}

func (s *scene) wantCount(call string, want int) {
	s.Helper()
	if got := s.count(call); got != want {
		s.Errorf("%d calls of %s, want %d, in %q", got, call, want, s.calls)
	}
}

// wantOrder checks that each call was made, and that its first occurrence came after the last occurrence of the previous call.
func (s *scene) wantOrder(calls ...string) {
	s.Helper()
	rest := s.calls
	for _, call := range calls {
		if !slices.Contains(rest, call) || slices.Contains(s.calls[:len(s.calls)-len(rest)], call) {
			s.Fatalf("%s is out of order in %q", call, s.calls)
		}
		for slices.Contains(rest, call) {
			rest = rest[1:]
		}
	}
}

// blank is a machine that only has to start.
func blank(name, group string, after ...string) plan.Task {
	return plan.Task{Machine: name, Group: group, After: after, Build: true, Guest: stack.NoGuest, Wait: stack.WaitStarted, Timeout: 15 * time.Minute}
}

// full is a machine that goes through every step.
func full(name, group string) plan.Task {
	task := blank(name, group)
	task.Guest, task.Wait, task.Reboot, task.Push, task.Probe = stack.CloudInit, stack.WaitProvisioned, true, true, true
	return task
}

var debian = []activities.Image{{Image: spec.Image{Label: "debian"}, For: "a"}}

func permanent(cause string) error {
	return temporal.NewNonRetryableApplicationError(cause, activities.Permanent, nil, []activities.Failure{{Cause: cause}})
}

func failing(call string, err error) func(string, int) error {
	return func(made string, _ int) error {
		if made == call {
			return err
		}
		return nil
	}
}

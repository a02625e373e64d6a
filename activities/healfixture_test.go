package activities_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/workflow"

	"github.com/drover-vm/drover/activities"
	"github.com/drover-vm/drover/internal/heal"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/test/check"
	"github.com/drover-vm/drover/test/harness"
	"github.com/drover-vm/drover/workflows"
)

// healed is checked every minute, and repaired after three.
const healed = `
name: shop
libvirt: {uri: "qemu:///system"}
heal: {}
defaults: {image: disk.raw, wait: started, probes: {app: {port: 80}}}
groups:
  db: {disks: {data: 1GiB}}
  web: {count: 5, after: [db]}
`

// watcher runs a healer in Temporal's test environment, which skips the time between its checks.
type watcher struct {
	t       *testing.T
	harness *harness.Harness
	// log has each repair, such as "5m restart shop-web-0". The time is counted from the healer's start.
	log []string
	// status is the healer's when the watch ended. ended is true if the healer ended by itself.
	status workflows.HealerStatus
	ended  bool
	// longestRun is the largest number of events that the history of one run would have, and checks counts the checks of all runs.
	longestRun, checks int
}

// event is something that happens while a healer runs.
type event struct {
	at time.Duration
	do func()
}

// watch runs the healer that the last `up` has started, through all its runs, until it ends or the time has passed.
func (w *watcher) watch(total time.Duration, events ...event) {
	w.t.Helper()
	began := time.Now().Truncate(time.Minute)
	in, now := *w.harness.Healer, began
	w.log, w.ended = nil, false
	for {
		env := w.harness.NewEnvironment(activities.HealerID(in.Workflow))
		env.SetStartTime(now)
		w.observe(env)
		for _, e := range append(events, event{total, func() { w.query(env); env.CancelWorkflow() }}) {
			// Half a second keeps an event apart from the check of the same minute, which comes first.
			if wait := began.Add(e.at + time.Second/2).Sub(now); wait > 0 {
				env.RegisterDelayedCallback(e.do, wait)
			}
		}
		env.ExecuteWorkflow(workflows.HealName, in)
		err := env.GetWorkflowError()
		next, continues := errors.AsType[*workflow.ContinueAsNewError](err)
		if !continues {
			if w.ended = err == nil; err != nil && !temporal.IsCanceledError(err) {
				w.t.Fatal(err)
			}
			return
		}
		in, now = activities.Healer{}, env.Now()
		check.NoError(w.t, converter.GetDefaultDataConverter().FromPayloads(next.Input, &in))
		if o := in.Outcome; o != nil {
			line := fmt.Sprintf("%dm %s %s", int(o.Ended.Sub(began).Minutes()), o.Repair.Action, strings.Join(o.Repair.Machines, " "))
			if o.Skipped {
				line += ", skipped"
			}
			w.log = append(w.log, line)
		}
	}
}

// observe counts the events that a server would store for a run. The test environment has no history.
// TestACheckAddsElevenEvents, in package workflows, has the same figure from a real history.
func (w *watcher) observe(env *testsuite.TestWorkflowEnvironment) {
	const perWorkflowTask = 3
	events := 2 + perWorkflowTask
	add := func(n int) { events += n; w.longestRun = max(w.longestRun, events) }
	env.SetOnTimerFiredListener(func(string) { add(2 + perWorkflowTask) })
	env.SetOnChildWorkflowStartedListener(func(*workflow.Info, workflow.Context, converter.EncodedValues) { add(3 + 2*perWorkflowTask) })
	env.SetOnActivityCompletedListener(func(info *activity.Info, _ converter.EncodedValue, _ error) {
		if info.ActivityType.Name == "CheckHealth" {
			w.checks++
			add(3 + perWorkflowTask)
		}
	})
}

func (w *watcher) query(env *testsuite.TestWorkflowEnvironment) {
	w.status = workflows.HealerStatus{}
	check.NoError(w.t, check.Must(env.QueryWorkflow(workflows.HealthQuery))(w.t).Get(&w.status))
}

func (w *watcher) wantLog(want ...string) {
	w.t.Helper()
	check.Equal(w.t, "the repairs", w.log, want)
}

// wantReport checks what `drover status` and the web UI would show at the end.
func (w *watcher) wantReport(texts ...string) {
	w.t.Helper()
	report := strings.Join(w.status.State.Report(w.status.Repair), "\n")
	for _, text := range texts {
		if !strings.Contains(report, text) {
			w.t.Errorf("the report lacks %q:\n%s", text, report)
		}
	}
}

// healFixture is a stack with a healer. Its guests are simulated: each has one service, which can hang.
type healFixture struct {
	fixture
	*watcher
	t *testing.T

	mu sync.Mutex
	// hung has the action that cures each machine whose service has hung. "" is for none.
	hung map[string]heal.Action
	// dialErr is the error of every connection to a guest, if it is set.
	dialErr error
	// steps has the pushes to balancers and the waits for machines, in order.
	steps []string
}

func newHealFixture(t *testing.T, file string, set ...string) *healFixture {
	t.Helper()
	s := &healFixture{fixture: newFixture(t), t: t, hung: map[string]heal.Action{}}
	s.watcher = &watcher{t: t, harness: s.Harness}
	s.host.DialGuest, s.Guest = s.dial, s.guest
	s.up(file, set...)
	s.steps = nil
	return s
}

func (s *healFixture) up(file string, set ...string) {
	s.t.Helper()
	check.Must(s.apply(workflows.UpName, s.Compile(file, set...)))(s.t)
}

func (s *healFixture) machine(name string) *record.Machine {
	return check.Must(provider.CurrentRecord(s.t.Context(), s.host, s.record()))(s.t).Machine("shop-" + name)
}

func (s *healFixture) state(name string) provider.State {
	return check.Must(s.host.Inspect(s.t.Context(), s.machine(name)))(s.t)
}

func (s *healFixture) turnOff(names ...string) {
	for _, name := range names {
		s.host.SetPower(s.machine(name).UUID, provider.Stopped)
	}
}

// hang makes the machines' services hang, until they get the repair named cure.
func (s *healFixture) hang(cure heal.Action, names ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, name := range names {
		s.hung["shop-"+name] = cure
	}
	s.Around = func(ctx context.Context, attempt func() error) error {
		action := map[string]heal.Action{"ShutDown": heal.Restart, "Retire": heal.Replace}[activity.GetInfo(ctx).ActivityType.Name]
		_, hostname, _ := strings.Cut(activity.GetInfo(ctx).WorkflowExecution.ID, ":")
		s.mu.Lock()
		if action != "" && s.hung[hostname] == action {
			delete(s.hung, hostname)
		}
		s.mu.Unlock()
		return attempt()
	}
}

func (s *healFixture) recover(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.hung, "shop-"+name)
}

func (s *healFixture) dial(_ context.Context, address netip.AddrPort) (net.Conn, error) {
	machines := s.record().Machines
	i := slices.IndexFunc(machines, func(m record.Machine) bool { return m.NICs[0].Address == address.Addr() })
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, hung := s.hung[machines[i].Hostname]; hung || s.dialErr != nil {
		return nil, cmp.Or[error](s.dialErr, syscall.ECONNREFUSED)
	}
	conn, _ := net.Pipe()
	return conn, nil
}

func (s *healFixture) guest(step string, in activities.WaitStep) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch step {
	case "Balance":
		s.steps = append(s.steps, fmt.Sprint("without ", in.Without))
		balancer := s.record().Machine(in.Machine)
		progress := check.Must(s.host.Inspect(s.t.Context(), balancer))(s.t).Progress
		progress.Draining = len(in.Without) > 0
		return s.host.Mark(s.t.Context(), balancer, progress)
	case "Probe":
		s.steps = append(s.steps, "probe "+in.Machine)
		if _, hung := s.hung[in.Machine]; hung {
			return temporal.NewNonRetryableApplicationError("probe app: connection refused", activities.Permanent, nil)
		}
	}
	return nil
}

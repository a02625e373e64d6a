// Package harness runs Drover's real workflows and activities in Temporal's test environment, on any provider.
package harness

import (
	"context"
	"crypto/rand"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/worker"

	"github.com/drover-vm/drover/activities"
	"github.com/drover-vm/drover/internal/compile"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/session"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/internal/testenv"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/workflows"
)

// Harness acts as one Temporal engine, on which a test runs workflows one after another.
type Harness struct {
	// Dir holds the stack file and the inventory.
	Dir string
	// Around wraps each attempt at an activity, if it is set.
	Around func(ctx context.Context, attempt func() error) error
	// CleanGuest, if it is set, stands in for the step that cleans a builder's guest. The other steps that log in to a guest then succeed
	// at once, and do nothing.
	CleanGuest func(ctx context.Context, hostname string) error
	// Gateway, if it is set, stands in for each step that logs in to a gateway. Otherwise those steps succeed at once.
	Gateway func(activity string, in activities.WaitStep) (activities.WaitResult, error)
	// Guest, if it is set, stands in for the steps that wait for a guest to boot, or log in to it.
	Guest func(activity string, in activities.WaitStep) error
	// Metrics gets the workflows' metrics, if it is set.
	Metrics client.MetricsHandler
	// Options are sent with each request.
	Options plan.Options
	// Expiry is the ttl timer that the last run started, if any.
	Expiry *activities.Expiry
	// Healer is the input of the healer that the last `up` started, until something ends it.
	Healer *activities.Healer
	// RenewalPending says that a command is about to renew the ttl.
	RenewalPending bool

	t    *testing.T
	open provider.Opener
	key  seal.Key
}

// New returns a harness on a provider.
func New(t *testing.T, open provider.Opener) *Harness {
	return &Harness{Dir: t.TempDir(), t: t, open: open, key: seal.NewKey()}
}

// Compile loads and compiles the text of a stack file. set has overrides, as for --set.
func (h *Harness) Compile(text string, set ...string) *spec.Stack {
	h.t.Helper()
	path := filepath.Join(h.Dir, "stack.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		h.t.Fatal(err)
	}
	s, err := stack.Load(stack.Options{Files: []string{path}, Set: set})
	if err != nil {
		h.t.Fatal(err)
	}
	return compile.Stack(s, h.key)
}

// Texts decrypts the secrets and files that Compile sealed.
func (h *Harness) Texts(s *spec.Stack) seal.Texts {
	h.t.Helper()
	texts, err := s.Sealed.Open(h.key)
	if err != nil {
		h.t.Fatal(err)
	}
	return texts
}

// Run runs a stack's workflow to its end.
func (h *Harness) Run(workflow string, s *spec.Stack, consent ...plan.Consent) (*workflows.Result, error) {
	return h.Send(workflow, activities.Request{Holder: "harness@test", Consent: consent, Options: h.Options, Stack: s})
}

// Send is Run for any request.
func (h *Harness) Send(workflow string, request activities.Request) (*workflows.Result, error) {
	env := h.NewEnvironment(request.Stack.Name + "@" + rand.Text())
	env.ExecuteWorkflow(workflow, request)
	result := &workflows.Result{}
	return result, env.GetWorkflowResult(result)
}

// NewEnvironment returns the test environment for one run of a workflow with that ID.
func (h *Harness) NewEnvironment(workflowID string) *testsuite.TestWorkflowEnvironment {
	var suite testsuite.WorkflowTestSuite
	suite.SetLogger(log.NewStructuredLogger(slog.New(slog.DiscardHandler)))
	suite.SetMetricsHandler(h.Metrics)
	env := suite.NewTestWorkflowEnvironment()
	env.SetTestTimeout(15 * time.Minute)
	env.SetStartWorkflowOptions(client.StartWorkflowOptions{ID: workflowID})
	base := testenv.New(env, worker.Options{Interceptors: []interceptor.WorkerInterceptor{&around{harness: h}}}, h.Dir, h.key)
	env.RegisterActivity(activities.New(engine{base, h}, h.open))
	return env
}

// engine writes the inventory and the image cache in the harness's folder, and lets the test see and control the ttl and the healer.
type engine struct {
	*testenv.Engine
	harness *Harness
}

func (e engine) StackDir(string) string { return filepath.Join(e.harness.Dir, "keys") }

func (e engine) SetExpiry(_ context.Context, expiry activities.Expiry) error {
	e.harness.Expiry = &expiry
	return nil
}

func (e engine) CancelExpiry(context.Context, string) error {
	e.harness.Expiry = nil
	return nil
}

func (e engine) SetHealer(_ context.Context, healer activities.Healer) error {
	e.harness.Healer = &healer
	return nil
}

func (e engine) CancelHealer(context.Context, string) error {
	e.harness.Healer = nil
	return nil
}

func (e engine) RenewalPending(string) bool { return e.harness.RenewalPending }

func (e engine) Env(string) (session.Env, error) {
	env := session.Current()
	env["DROVER_CACHE"] = filepath.Join(e.harness.Dir, "cache")
	return env, nil
}

// around calls Harness.Around for each attempt at an activity.
type around struct {
	interceptor.WorkerInterceptorBase
	interceptor.ActivityInboundInterceptorBase
	harness *Harness
}

func (a *around) InterceptActivity(_ context.Context, next interceptor.ActivityInboundInterceptor) interceptor.ActivityInboundInterceptor {
	return &around{harness: a.harness, ActivityInboundInterceptorBase: interceptor.ActivityInboundInterceptorBase{Next: next}}
}

func (a *around) ExecuteActivity(ctx context.Context, in *interceptor.ExecuteActivityInput) (result any, err error) {
	if a.harness.Around == nil {
		return a.attempt(ctx, in)
	}
	err = a.harness.Around(ctx, func() (err error) {
		result, err = a.attempt(ctx, in)
		return err
	})
	return result, err
}

func (a *around) attempt(ctx context.Context, in *interceptor.ExecuteActivityInput) (any, error) {
	if step, ok := in.Args[0].(activities.WaitStep); ok && strings.Contains(step.Machine, record.GatewayGroup) {
		if a.harness.Gateway == nil {
			return activities.WaitResult{Done: true}, nil
		}
		return a.harness.Gateway(activity.GetInfo(ctx).ActivityType.Name, step)
	}
	if a.harness.Guest != nil {
		switch name := activity.GetInfo(ctx).ActivityType.Name; name {
		case "WaitForAddress", "WaitForSSH", "WaitForFirstBoot", "Push", "Probe", "Balance", "Drain":
			return activities.WaitResult{Done: true}, a.harness.Guest(name, in.Args[0].(activities.WaitStep))
		case "BeginProvisioning":
			return nil, nil
		}
	}
	if a.harness.CleanGuest != nil {
		switch activity.GetInfo(ctx).ActivityType.Name {
		case "WaitForAddress", "WaitForFirstBoot":
			return activities.WaitResult{Done: true}, nil
		case "BeginProvisioning":
			return nil, nil
		case "CleanBuilder":
			return nil, a.harness.CleanGuest(ctx, in.Args[0].(activities.Step).Machine)
		}
	}
	return a.Next.ExecuteActivity(ctx, in)
}

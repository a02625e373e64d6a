// Package testenv makes Drover's real workflows and activities work in the test environment of Temporal's SDK.
// The public package workertest and Drover's own test harness are both built on it.
package testenv

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"go.temporal.io/sdk/testsuite"
	sdkworker "go.temporal.io/sdk/worker"

	"github.com/drover-vm/drover/activities"
	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/session"
	"github.com/drover-vm/drover/workflows"
)

// Engine implements activities.Engine for one test environment. Like a shared Temporal, it writes no inventory. It runs no ttl timer and no healer.
type Engine struct {
	id  string
	key seal.Key
	// requests maps each activities.Run to its *activities.Request.
	requests sync.Map
}

// New registers Drover's workflows in env, sets its worker options, and returns the Engine to make the activities with.
// Environments that have the same id count as one Temporal, so one of them may take over a lock that another left.
func New(env *testsuite.TestWorkflowEnvironment, options sdkworker.Options, id string, key seal.Key) *Engine {
	e := &Engine{id: id, key: key}
	options.DeadlockDetectionTimeout = cmp.Or(options.DeadlockDetectionTimeout, time.Minute) // tests often run on busy hosts
	options.Interceptors = append(slices.Clone(options.Interceptors), &workerInterceptor{engine: e})
	env.SetWorkerOptions(options)
	workflows.Register(env)
	return e
}

// Request returns the input with which a run started. A real worker reads it from the run's history, but the test environment has none.
func (e *Engine) Request(_ context.Context, run activities.Run) (*activities.Request, error) {
	request, ok := e.requests.Load(run)
	if !ok {
		return nil, fault.Permanent("the test environment did not record the request of %s", run.Workflow).
			Try("do not call SetWorkerOptions after Drover is registered")
	}
	return request.(*activities.Request), nil
}

// ID implements activities.Engine.
func (e *Engine) ID(context.Context) (string, error) { return e.id, nil }

// SealKey implements activities.Engine.
func (e *Engine) SealKey() seal.Key { return e.key }

// Env implements activities.Engine.
func (*Engine) Env(string) (session.Env, error) { return session.Current(), nil }

// StackDir implements activities.Engine.
func (*Engine) StackDir(string) string { return "" }

// SetExpiry implements activities.Engine.
func (*Engine) SetExpiry(context.Context, activities.Expiry) error { return nil }

// CancelExpiry implements activities.Engine.
func (*Engine) CancelExpiry(context.Context, string) error { return nil }

// SetHealer implements activities.Engine.
func (*Engine) SetHealer(context.Context, activities.Healer) error { return nil }

// CancelHealer implements activities.Engine.
func (*Engine) CancelHealer(context.Context, string) error { return nil }

// RenewalPending implements activities.Engine.
func (*Engine) RenewalPending(string) bool { return false }

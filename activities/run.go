package activities

import (
	"context"
	"maps"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/heal"
	"github.com/drover-vm/drover/internal/live"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/provider/cluster"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/session"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/templates/roles"
)

// runIdleTimeout is how long a worker keeps a run's secrets and connections after its last step.
const runIdleTimeout = 15 * time.Second

// runState is what a worker keeps between the steps of a run. It is only a cache: any worker can rebuild it.
type runState struct {
	Run
	*Request
	texts    seal.Texts
	redactor *strings.Replacer
	wanted   map[spec.ID]spec.Machine
	env      session.Env
	provider *provider.Provider
	contacts *contacts
	planner  *live.Planner
	// bakesFor is set if the Request's stack has been replaced by a builder. It is the stack that needs the layer.
	bakesFor *spec.Stack
	// cleanup is for a builder's machine. The lock on that machine guards it.
	cleanup cleanupStage

	// beforeRun is the stack before this run changed its record. claimed is the stack after the run has written its final record.
	beforeRun, claimed cachedStack
	sshPool            sshPool
	// fetched maps each spec.Image that this worker has fetched to its image.File.
	fetched sync.Map
	// admitted has the UUIDs of the machines whose security group lets this worker in.
	// toldToStop has the UUIDs of the machines that this worker has told to shut down.
	admitted, toldToStop sync.Map

	// permitSeen is when a repair last saw that it has its permit.
	permitSeen atomic.Pointer[time.Time]

	// Activities.mu guards the fields below.
	users int
	idle  *time.Timer
}

// use returns a run's state, which stays open until release is called.
func (a *Activities) use(ctx context.Context, run Run) (state *runState, release func(), err error) {
	env, err := a.engine.Env(run.envID())
	if err != nil {
		return nil, nil, err
	}
	// When several steps start together, only one of them loads the state.
	unlock, err := a.busy.lock(ctx, "run "+run.ID)
	if err != nil {
		return nil, nil, err
	}
	defer unlock()

	a.mu.Lock()
	// A command that joins the run brings its own SSH agent, so the connections must be opened again.
	if state = a.runs[run]; state == nil || !maps.Equal(state.env, env) {
		a.mu.Unlock()
		if state, err = a.load(ctx, run, env); err != nil {
			return nil, nil, err
		}
		a.mu.Lock()
		a.runs[run] = state
	}
	defer a.mu.Unlock()
	state.users++
	return state, func() { a.release(state) }, nil
}

func (a *Activities) release(state *runState) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if state.users--; state.users > 0 {
		return
	}
	if state.idle != nil {
		state.idle.Reset(runIdleTimeout)
		return
	}
	state.idle = time.AfterFunc(runIdleTimeout, func() {
		a.mu.Lock()
		unused := state.users == 0
		if unused && a.runs[state.Run] == state {
			delete(a.runs, state.Run)
		}
		a.mu.Unlock()
		if unused {
			state.provider.Close()
		}
	})
}

func (a *Activities) load(ctx context.Context, run Run, env session.Env) (*runState, error) {
	request, err := a.engine.Request(ctx, run.stackRun())
	if err != nil {
		return nil, err
	}
	if request.Stack == nil || request.Stack.Version < 1 || request.Stack.Version > spec.Version {
		return nil, fault.Permanent("this worker cannot read the run's request: it reads only formats 1 to %d", spec.Version).
			Try("upgrade Drover on every worker")
	}
	// Check the roles before any step runs. Otherwise the planner would treat an unreadable role as switched off.
	for _, profile := range request.Stack.Profiles {
		if _, err := roles.Decode(profile.Roles); err != nil {
			return nil, err
		}
	}
	target, name := request.Stack.Target, request.Stack.Name
	if run.Bake.Name != "" { // A builder is on one hypervisor.
		target, name = plan.BuilderTarget(target, run.Bake.Bake), ""
	}
	opened, err := cluster.Open(ctx, a.open, target, env, name)
	if err != nil {
		return nil, err
	}
	if len(request.Stack.Profiles) == 0 || request.Options.OnlyStart {
		if request, opened, err = a.completeFromRecord(ctx, *request, opened, env); err != nil {
			return nil, err
		}
	}
	state := &runState{Run: run, Request: request, env: env, wanted: map[spec.ID]spec.Machine{}}
	if state.texts, err = request.Stack.Sealed.Open(a.engine.SealKey()); err != nil {
		opened.Close()
		return nil, err
	}
	state.redactor = state.texts.Redactor()
	if run.Bake.Name != "" {
		state.bakesFor, state.Request = request.Stack, &Request{Holder: request.Holder}
		state.Stack, state.texts = plan.BuilderStack(request.Stack, state.texts, run.Bake.Bake)
	}
	for _, m := range state.Stack.Machines {
		state.wanted[m.ID()] = m
	}
	state.provider, state.contacts = new(*opened), newContacts(opened.Dialer)
	state.provider.Dialer = state.contacts
	state.planner = &live.Planner{Env: env, Images: state.provider.Driver, BakesFor: state.bakesFor}
	return state, nil
}

// completeFromRecord adds to a request that has no stack file what the record knows: the jump host and, for `start` and `restart`,
// the machines' settings. It returns the provider to use in place of opened. After an error, none is open.
func (a *Activities) completeFromRecord(ctx context.Context, request Request, opened *provider.Provider, env session.Env) (*Request, *provider.Provider, error) {
	s, err := live.LoadStored(ctx, opened, request.Stack.Name)
	if fault.IsPermanent(err) { // The plan reports it, if it matters.
		return &request, opened, nil
	}
	// The request has settings only if the command found that the record has none.
	if err == nil && request.Options.OnlyStart && len(request.Stack.Profiles) == 0 {
		request.Stack, err = s.WithRecordedSettings(request.Stack, a.engine.SealKey())
	}
	if err != nil {
		opened.Close()
		return nil, nil, err
	}
	if target := live.WithRecordedJump(request.Stack.Target, s.Record); target.Jump != request.Stack.Target.Jump {
		opened.Close()
		request.Stack = new(*request.Stack)
		request.Stack.Target = target
		opened, err = cluster.Open(ctx, a.open, target, env, request.Stack.Name)
	}
	return &request, opened, err
}

// observe reads everything that is needed to plan the run's stack.
func (r *runState) observe(ctx context.Context) (plan.Actual, error) {
	return live.Observe(ctx, r.provider.Store, r.provider.Driver, r.Stack)
}

// stack reads the stack's record as it is stored now.
func (r *runState) stack(ctx context.Context) (*live.Stack, error) {
	return live.LoadStored(ctx, r.provider, r.Stack.Name)
}

// cachedStack caches the stack, so that the steps of each machine do not all read the whole record.
type cachedStack struct {
	mu    sync.Mutex
	stack *live.Stack
}

func (c *cachedStack) get(ctx context.Context, r *runState) (*live.Stack, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var err error
	switch {
	case c.stack != nil:
	case r.Options.OnlyStart || r.Repair != nil && r.Repair.Action != heal.Replace: // After an unfinished roll, it starts the old machines that still exist.
		c.stack, err = live.Load(ctx, r.provider, r.Stack.Name)
	default:
		c.stack, err = r.stack(ctx)
	}
	return c.stack, err
}

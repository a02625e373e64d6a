// Package activities holds the steps of Drover's workflows. Each step is idempotent, so it is safe to retry.
//
// A step's input only names its run and the object that it works on.
// The step reads everything else from the run's request and from the hypervisor. That keeps workflow histories small and easy to read.
package activities

import (
	"context"
	"crypto/sha256"
	"fmt"
	"sync"

	"github.com/google/uuid"

	"github.com/drover-vm/drover/internal/heal"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/session"
	"github.com/drover-vm/drover/internal/spec"
)

// Request is the input of a stack's workflow.
type Request struct {
	// Holder is the user and host that started the run.
	Holder string `json:"holder"`
	// Consent lists everything that the user has allowed the run to restart or destroy.
	Consent []plan.Consent `json:"consent,omitempty"`
	Options plan.Options   `json:"options,omitzero"`
	// Expired is the ID of a stack whose ttl has expired. It counts as consent to remove that stack, unless the ttl was renewed.
	Expired string `json:"expired,omitempty"`
	// Healing is set for a healer and its repairs. It is the ID of the record.Healing for which they work.
	Healing string       `json:"healing,omitempty"`
	Repair  *heal.Repair `json:"repair,omitempty"`
	Stack   *spec.Stack  `json:"stack"`
}

// Run identifies the workflow run whose input is the Request.
type Run struct {
	Workflow string `json:"workflow"`
	ID       string `json:"id"`
	// Bake is set if the steps work on a builder, and not on the Request's own stack.
	Bake BakeRun `json:"bake,omitzero"`
	// For is set for a healer and its repairs. It is the workflow ID of their stack's operations.
	For string `json:"for,omitempty"`
}

// envID returns the workflow ID under which the run's environment is saved. A healer has its own copy, which no later command overwrites.
func (r Run) envID() string {
	if r.For != "" {
		return HealerID(r.For)
	}
	return r.Workflow
}

// stackRun returns the run of the Request's own stack.
func (r Run) stackRun() Run { return Run{Workflow: r.Workflow, ID: r.ID} }

// scope is the workflow ID, and for a builder also the name of its bake. No two open runs of one engine have the same.
func (r Run) scope() string {
	if r.Bake.Name == "" {
		return r.Workflow
	}
	return r.Workflow + ":" + BakePrefix + r.Bake.Name
}

// nonce differs from that of any other run, and of any other builder.
func (r Run) nonce() string { return r.scope() + r.ID + r.Bake.Try }

// leaseID returns the ID of the run's lease on a lock. It is the same in every step, on any worker.
func (r Run) leaseID(lock string) string {
	return uuid.NewSHA1(uuid.Nil, []byte(r.scope()+"\x00"+r.ID+"\x00"+lock)).String()
}

// Token identifies the run in a guest.
func (r Run) Token() string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(r.Workflow+r.ID))) }

// Step is the input of most activities.
type Step struct {
	// Machine is the hostname, if the step works on one machine.
	Machine string `json:"machine,omitempty"`
	// Leaving is true if the step runs before the removals. It then works on the machine that existed when the run started.
	Leaving bool `json:"leaving,omitempty"`
	// Streams is the machine's plan.Task.Streams.
	Streams string `json:"streams,omitempty"`
	Run     Run    `json:"run"`
}

// Engine is what the activities need from the Temporal server that runs them.
type Engine interface {
	// ID returns a unique ID of this Temporal server.
	ID(ctx context.Context) (string, error)
	Request(ctx context.Context, run Run) (*Request, error)
	SealKey() seal.Key
	// Env returns the environment variables to use for a workflow's steps.
	Env(workflowID string) (session.Env, error)
	// StackDir returns the user's folder for a stack's keys, or "" if the user may be on another host.
	StackDir(workflowID string) string
	// SetExpiry starts a stack's expiry timer, and replaces any running timer. CancelExpiry stops the timer, if there is one.
	SetExpiry(ctx context.Context, expiry Expiry) error
	CancelExpiry(ctx context.Context, workflowID string) error
	// SetHealer starts a stack's healer, and replaces any running one. CancelHealer stops the healer, if there is one.
	SetHealer(ctx context.Context, healer Healer) error
	CancelHealer(ctx context.Context, workflowID string) error
	// RenewalPending reports whether a command is about to renew the stack's ttl. Its run may not have started yet.
	RenewalPending(workflowID string) bool
}

// Activities are registered under their method names. Stored histories contain those names, so never rename a method.
type Activities struct {
	engine Engine
	open   provider.Opener
	busy   keyedLock

	mu   sync.Mutex
	runs map[Run]*runState
}

// New returns the activities of one worker.
func New(engine Engine, open provider.Opener) *Activities {
	return &Activities{engine: engine, open: open, runs: map[Run]*runState{}}
}

// Package activities holds the steps of Drover's workflows. Each one ensures an outcome, and so is safe to repeat.
//
// A step's input names its run and its subject, and no more: the step reads the rest from the run's
// request and from the hypervisor. That keeps histories small and legible.
package activities

import (
	"context"
	"sync"

	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/session"
	"github.com/drover-vm/drover/internal/spec"
)

// Request is the input of a stack's workflow.
type Request struct {
	// Holder is the user and host that asked.
	Holder string `json:"holder"`
	// Consent lists all that the run may restart or destroy.
	Consent []plan.Consent `json:"consent,omitempty"`
	Options plan.Options   `json:"options,omitzero"`
	// Expired is the ID of a stack whose ttl has run out. It is consent to remove that stack, unless it has been renewed.
	Expired string      `json:"expired,omitempty"`
	Stack   *spec.Stack `json:"stack"`
}

// Run names the workflow run whose input is the Request.
type Run struct {
	Workflow string `json:"workflow"`
	ID       string `json:"id"`
}

// Step is the input of most activities.
type Step struct {
	// Machine is a hostname, for a step of one machine.
	Machine string `json:"machine,omitempty"`
	// Leaving says that the step comes before the removals, and so is about the machine that the run found.
	Leaving bool `json:"leaving,omitempty"`
	Run     Run  `json:"run"`
}

// Engine is what the activities need from the Temporal that runs them.
type Engine interface {
	// ID tells this Temporal from any other.
	ID(ctx context.Context) (string, error)
	Request(ctx context.Context, run Run) (*Request, error)
	SealKey() seal.Key
	// Env returns the environment in which to act for a workflow.
	Env(workflowID string) (session.Env, error)
	// StackDir returns the user's folder for a stack's keys, or "" if the user may be on another host.
	StackDir(workflowID string) string
	// SetExpiry starts a stack's expiry timer, in place of any that runs. CancelExpiry stops it, if it runs.
	SetExpiry(ctx context.Context, expiry Expiry) error
	CancelExpiry(ctx context.Context, workflowID string) error
	// RenewalPending reports whether a command is about to renew the stack's ttl, though its run may not have started.
	RenewalPending(workflowID string) bool
}

// Activities are registered under the names of their methods. Histories hold those names, so they never change.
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

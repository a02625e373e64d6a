// Package plan compares what a stack asks for with what a hypervisor holds. It changes nothing.
package plan

import (
	"errors"
	"slices"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/spec"
)

// Action is what a change does.
type Action string

// The actions.
const (
	Create Action = "create"
	Start  Action = "start"
	// Finish takes a running machine through the waits that it has not passed.
	Finish  Action = "finish"
	Update  Action = "update"
	Restart Action = "restart"
	Replace Action = "replace"
	Remove  Action = "remove"
)

// Cost is what a change takes from the user.
type Cost string

// The costs. All but Live need consent.
const (
	Live         Cost = "live"
	NeedsRestart Cost = "restart"
	LosesData    Cost = "data"
)

// Kind is the kind of thing that changes.
type Kind string

// The kinds.
const (
	Machine Kind = "machine"
	Network Kind = "network"
	Image   Kind = "image"
)

// Change is one step of a plan.
type Change struct {
	Action Action `json:"action"`
	Kind   Kind   `json:"kind"`
	Name   string `json:"name"`
	// ID is the UUID of a machine or network that exists, or an image's key.
	ID      string   `json:"id,omitempty"`
	Cost    Cost     `json:"cost"`
	Reasons []string `json:"reasons,omitempty"`
}

// Removes reports whether the change takes away what exists.
func (c Change) Removes() bool { return c.Action == Remove || c.Action == Replace }

// Consent allows one action on one incarnation of a machine.
type Consent struct {
	Action Action `json:"action"`
	UUID   string `json:"uuid"`
}

// Stale is a machine that was made from other input than the stack file now gives, and is kept.
type Stale struct {
	Machine string   `json:"machine"`
	Keys    []string `json:"keys"`
}

// Plan is how to get from what exists to what is wanted.
type Plan struct {
	Changes  []Change `json:"changes"`
	Stale    []Stale  `json:"stale"`
	Warnings []string `json:"warnings"`
	// Record is the stack's record once the removals are done.
	Record *record.Record `json:"-"`
	// Uploads are the images that the pool lacks.
	Uploads []spec.Image `json:"-"`
	// Tasks has the work for each machine, in the order of the record.
	Tasks []Task `json:"-"`
}

// Unconsented returns the changes that need a consent that is not given.
func (p *Plan) Unconsented(given []Consent) []Change {
	allowed := make(map[Consent]bool, len(given))
	for _, c := range given {
		allowed[c] = true
	}
	return slices.DeleteFunc(slices.Clone(p.Changes), func(c Change) bool {
		return c.Cost == Live || allowed[Consent{c.Action, c.ID}]
	})
}

// World is what exists.
type World struct {
	// Record is nil for a stack that does not exist yet.
	Record *record.Record
	Secret record.Secret
	// Others are the records of the hypervisor's other stacks.
	Others []*record.Record
	Survey *provider.Survey
}

// Desire is what is wanted.
type Desire struct {
	Stack *spec.Stack
	Texts seal.Texts
	// Nonce sets this run's new objects apart from those of any other.
	Nonce string
}

type planner struct {
	Desire
	World
	old      *record.Record
	plan     *Plan
	problems []error
	// fixed has the addresses that the stack file gives.
	fixed map[place]bool
	// pushed has the Pushed fingerprint of each profile that has needed it.
	pushed map[*spec.Profile]string
}

// Up plans the changes that bring a stack to what is wanted. The error joins every obstacle.
func Up(desire Desire, world World) (*Plan, error) {
	p := newPlanner(world)
	p.Desire, p.pushed = desire, map[*spec.Profile]string{}
	id := p.old.ID
	if id == "" {
		id = p.newUUID("stack", "")
	}
	p.plan.Record = &record.Record{
		Version: record.Version, Stack: p.Stack.Name, ID: id, Jump: p.Stack.Target.Jump, Groups: p.Stack.Groups,
	}
	// Each stage builds on the one before, so its obstacles would only echo.
	for _, stage := range []func(){p.checkPool, p.networks, p.neutronNetworks, p.machines, p.checkIdentities, p.bases, p.checkNames, p.checkCapacity} {
		if stage(); len(p.problems) > 0 {
			return nil, errors.Join(p.problems...)
		}
	}
	order := map[Kind]int{Network: 0, Image: 1, Machine: 2}
	slices.SortStableFunc(p.plan.Changes, func(a, b Change) int { return order[a.Kind] - order[b.Kind] })
	return p.plan, nil
}

// Down plans the removal of all that a stack owns.
func Down(world World) *Plan {
	p := newPlanner(world)
	for i := range p.old.Machines {
		p.removeMachine(&p.old.Machines[i])
	}
	for _, n := range p.old.Networks {
		p.removeNetwork(n)
	}
	for _, b := range p.old.Bases {
		p.removeBase(b)
	}
	return p.plan
}

func newPlanner(world World) *planner {
	p := &planner{World: world, old: world.Record, plan: &Plan{Changes: []Change{}, Stale: []Stale{}, Warnings: []string{}}}
	if p.old == nil {
		p.old = &record.Record{}
	}
	return p
}

func (p *planner) change(c Change) {
	if c.Cost == "" {
		c.Cost = Live
	}
	p.plan.Changes = append(p.plan.Changes, c)
}

func (p *planner) refuse(err error) { p.problems = append(p.problems, err) }

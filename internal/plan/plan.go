// Package plan compares what a stack asks for with what a hypervisor holds. It changes nothing.
package plan

import (
	"errors"
	"slices"
	"time"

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
	Stop    Action = "stop"
	Restore Action = "restore"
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
	Machine  Kind = "machine"
	Network  Kind = "network"
	Image    Kind = "image"
	Snapshot Kind = "snapshot"
)

// Change is one step of a plan.
type Change struct {
	Action Action `json:"action"`
	Kind   Kind   `json:"kind"`
	Name   string `json:"name"`
	// ID is the UUID of a machine or network that exists, an image's key, or a snapshot's ID.
	ID      string   `json:"id,omitempty"`
	Cost    Cost     `json:"cost"`
	Reasons []string `json:"reasons,omitempty"`
	// Keeps names the extra disks that a replacement hands on.
	Keeps []string `json:"keeps,omitempty"`
	// Rolling says that a machine serves until its turn comes, or that an image goes once the roll is over.
	Rolling bool `json:"rolling,omitempty"`
}

// Removes reports whether the change takes away what exists, before anything is made.
func (c Change) Removes() bool { return (c.Action == Remove || c.Action == Replace) && !c.Rolling }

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
	// Leaving is the draining that comes before the removals.
	Leaving Drain `json:"-"`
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

// Consents returns all the consent that the plan needs.
func (p *Plan) Consents() []Consent {
	var all []Consent
	for _, c := range p.Unconsented(nil) {
		all = append(all, Consent{c.Action, c.ID})
	}
	return all
}

// World is what exists.
type World struct {
	// Record is Stored as it stands: see provider.Standing. Both are nil for a stack that does not exist yet.
	Record, Stored *record.Record
	Secret         record.Secret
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
	Options
}

// Options are what a command asks for beside the stack file.
type Options struct {
	// Replace names the machines and groups to make anew.
	Replace []string `json:"replace,omitempty"`
	// MaxUnavailable is how many machines of a group a roll may have down at once. 0 stands for 1.
	MaxUnavailable int `json:"maxUnavailable,omitempty"`
	// OnlyStart refuses a plan that does more than start what is there.
	OnlyStart bool `json:"onlyStart,omitempty"`
	// Grace is how long a stop waits for each guest. After that, Force cuts its power.
	Grace time.Duration `json:"grace,omitempty"`
	Force bool          `json:"force,omitempty"`
	// Snapshot names the snapshot to save, restore or delete.
	Snapshot string `json:"snapshot,omitempty"`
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
	// chosen has the machines that Options.Replace names.
	chosen map[spec.ID]bool
	// nextBase is the lowest number that a new base volume may still have.
	nextBase int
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
		Expires: p.old.Expires, Snapshots: p.old.Snapshots,
	}
	// Each stage builds on the one before, so its obstacles would only echo.
	for _, stage := range []func(){
		p.checkPool, p.networks, p.neutronNetworks, p.choose, p.machines, p.balance, p.checkIdentities, p.bases, p.checkOnlyStart, p.checkNames, p.checkCapacity,
	} {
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
		p.removeBase(b, false)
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

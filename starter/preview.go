package starter

import (
	"slices"

	"github.com/drover-vm/drover/internal/plan"
)

// Preview is a plan: the changes that an operation would make.
type Preview struct {
	Changes []Change `json:"changes"`
	// Stale lists the machines that no longer match the stack file, and that the operation leaves as they are.
	Stale    []Stale  `json:"stale"`
	Warnings []string `json:"warnings"`
	// OwnedBy is the stack's owner if that is someone else. Any change then needs consent.
	OwnedBy string `json:"owned_by,omitempty"`
	// Unreachable lists those of the stack's hosts that did not answer.
	Unreachable []Unreachable `json:"unreachable,omitempty"`
}

// Unreachable is a host that did not answer.
type Unreachable struct {
	Host  string `json:"host"`
	Cause string `json:"cause"`
	// Machines names the machines whose state is unknown because of it.
	Machines []string `json:"machines"`
}

// Change is one line of a plan.
type Change struct {
	// Action is create, start, finish, update, provision, restart, replace, remove, move, stop, restore or abandon.
	Action string `json:"action"`
	// Kind is machine, network, image, layer, builder, pool, snapshot, security-group, host, leftover or stack.
	Kind string `json:"kind"`
	Name string `json:"name"`
	// ID identifies an object that already exists. For a machine, it is the UUID.
	ID   string `json:"id,omitempty"`
	Cost Cost   `json:"cost"`
	// Host is set in a stack on several hypervisors, for a change on one of them. For a move, it is the new host.
	Host    string   `json:"host,omitempty"`
	Reasons []string `json:"reasons,omitempty"`
}

// Cost says which consent a change needs.
type Cost string

// The costs. Live needs no consent.
const (
	Live         = Cost(plan.Live)
	RunsCommands = Cost(plan.RunsCommands)
	NeedsRestart = Cost(plan.NeedsRestart)
	LosesData    = Cost(plan.LosesData)
)

// Stale is a machine that is kept although it no longer matches the stack file.
type Stale struct {
	Machine string `json:"machine"`
	// Keys are the keys of the stack file that changed.
	Keys []string `json:"keys"`
}

func previewOf(p *plan.Plan) *Preview {
	preview := &Preview{Warnings: slices.Clone(p.Warnings), OwnedBy: p.OwnedBy}
	for _, c := range p.Changes {
		preview.Changes = append(preview.Changes, Change{
			Action: string(c.Action), Kind: string(c.Kind), Name: c.Name, ID: c.ID, Cost: Cost(c.Cost), Host: c.Host, Reasons: slices.Clone(c.Reasons),
		})
	}
	for _, stale := range p.Stale {
		preview.Stale = append(preview.Stale, Stale{Machine: stale.Machine, Keys: slices.Clone(stale.Keys)})
	}
	for _, host := range p.Unreachable {
		preview.Unreachable = append(preview.Unreachable, Unreachable{Host: host.Host, Cause: host.Cause, Machines: slices.Clone(host.Machines)})
	}
	return preview
}

// Package plan compares what a stack asks for with what a hypervisor holds. It changes nothing.
package plan

import (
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
	// Abandon lets machines run after a restore that did not finish.
	Abandon Action = "abandon"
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
	Machine       Kind = "machine"
	Network       Kind = "network"
	Image         Kind = "image"
	Snapshot      Kind = "snapshot"
	SecurityGroup Kind = "security-group"
	// WholeStack is for what belongs to no one object, such as the ttl.
	WholeStack Kind = "stack"
)

// Change is one step of a plan.
type Change struct {
	Action Action `json:"action"`
	Kind   Kind   `json:"kind"`
	Name   string `json:"name"`
	// ID is the UUID of a machine, network or security group that exists, an image's key, or a snapshot's ID.
	ID      string   `json:"id,omitempty"`
	Cost    Cost     `json:"cost"`
	Reasons []string `json:"reasons,omitempty"`
	// Keeps names the extra disks that a replacement hands on.
	Keeps []string `json:"keeps,omitempty"`
	// KeepsFloatingIP says that a replacement hands on the machine's own floating IP.
	KeepsFloatingIP bool `json:"keeps_floating_ip,omitempty"`
	// Lost names the extra disks that were deleted behind Drover's back, and that come back blank.
	Lost []string `json:"lost,omitempty"`
	// Rolling says that a machine serves until its turn comes, or that an image goes once the roll is over.
	Rolling bool `json:"rolling,omitempty"`
}

// Removes reports whether the change takes away what exists, before anything is made.
func (c Change) Removes() bool { return (c.Action == Remove || c.Action == Replace) && !c.Rolling }

// Target returns the machine without what the change keeps, which is what a provider must remove.
func (c Change) Target(m *record.Machine) *record.Machine {
	if m = m.WithoutDisks(c.Keeps); c.KeepsFloatingIP {
		return m.WithoutFloatingIP()
	}
	return m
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
	// OwnedBy is the stack's owner, if that is not who asks.
	OwnedBy string `json:"owned_by,omitempty"`
	// Project is where a stack on a cloud lives.
	Project provider.Project `json:"project,omitzero"`
	// Record is the stack's record once the removals are done.
	Record *record.Record `json:"-"`
	// Uploads are the images that the pool lacks.
	Uploads []spec.Image `json:"-"`
	// ImageLimits has the size limits of the Uploads that have one.
	ImageLimits map[spec.Image]provider.ImageLimit `json:"-"`
	// Reused are the images of which a new machine gets a copy that the pool already has.
	Reused []spec.Image `json:"-"`
	// Stopping has a task for each machine that must shut down before the removals, because some of its data stays.
	Stopping []Task `json:"-"`
	// Tasks has the work for each machine, in the order of the record.
	Tasks []Task `json:"-"`
	// Leaving is the draining that comes before the removals.
	Leaving Drain `json:"-"`
}

// Actual is what exists.
type Actual struct {
	// Name is the stack's.
	Name string
	// Record is Stored as it stands: see provider.CurrentRecord. Both are nil for a stack that does not exist yet.
	Record, Stored *record.Record
	Secret         record.Secret
	// KeyLost says that the stack's secret is gone. Secret is then a new one.
	KeyLost bool
	// OwnedBy is the stack's owner, if that is not who asks.
	OwnedBy string
	// Others are the records of the hypervisor's other stacks.
	Others []*record.Record
	Survey *provider.Survey
}

// Desired is what is wanted.
type Desired struct {
	Stack *spec.Stack
	Texts seal.Texts
	// Nonce sets this run's new objects apart from those of any other.
	Nonce string
	// Editions says which content each image has now, by ImageKey. An image that is not listed counts as unchanged.
	Editions map[string]string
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
	// OnlyRenew renews the ttl and changes nothing else. It stands in for a run that its command refused to start.
	OnlyRenew bool `json:"onlyRenew,omitempty"`
	// Grace is how long each guest gets to shut down. After that, Force cuts its power. With neither, it is DefaultGrace.
	Grace time.Duration `json:"grace,omitempty"`
	Force bool          `json:"force,omitempty"`
	// Snapshot names the snapshot to save, restore or delete.
	Snapshot string `json:"snapshot,omitempty"`
}

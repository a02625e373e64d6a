// Package plan compares what a stack asks for with what exists on the hypervisor, and lists the changes. It changes nothing itself.
package plan

import (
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
	// Finish runs the waits that a running machine has not passed yet.
	Finish Action = "finish"
	Update Action = "update"
	// Provision changes files, packages or settings in a guest, or runs commands there. A machine can have it beside another action.
	Provision Action = "provision"
	Restart   Action = "restart"
	Replace   Action = "replace"
	Remove    Action = "remove"
	// Rename gives a machine the name that `moved` asks for. A machine can have it beside another action.
	Rename Action = "rename"
	// Move takes a machine to another host. A machine can have it beside another action.
	Move    Action = "move"
	Stop    Action = "stop"
	Restore Action = "restore"
	// Abandon lets machines run after a restore that did not finish.
	Abandon Action = "abandon"
)

// Cost is how disruptive a change is.
type Cost string

// The costs. All but Live need consent.
const (
	Live         Cost = "live"
	RunsCommands Cost = "run"
	NeedsRestart Cost = "restart"
	LosesData    Cost = "data"
)

// Kind is the kind of thing that changes.
type Kind string

// The kinds.
const (
	Machine Kind = "machine"
	// Interface is a network interface of a machine that is kept. Its name is the hostname and its index, as in "shop-db/1".
	Interface Kind = "interface"
	// Leftover is a copy of a machine that the stack no longer has on that host.
	Leftover Kind = "leftover"
	// HostKind is a host that joins or leaves the stack.
	HostKind Kind = "host"
	Network  Kind = "network"
	Image    Kind = "image"
	// Layer is a layer to bake. Its name is Bake.Name. Builder is the temporary stack of a bake.
	Layer         Kind = "layer"
	Builder       Kind = "builder"
	Pool          Kind = "pool"
	Snapshot      Kind = "snapshot"
	SecurityGroup Kind = "security-group"
	// WholeStack is for a change that belongs to no single object, such as a change of the ttl.
	WholeStack Kind = "stack"
)

// Change is one step of a plan.
type Change struct {
	Action Action `json:"action"`
	Kind   Kind   `json:"kind"`
	Name   string `json:"name"`
	// ID is the UUID of a machine, network or security group that exists, an image's key, a snapshot's ID, or the name of a layer's builder.
	ID   string `json:"id,omitempty"`
	Cost Cost   `json:"cost"`
	// Host is set in a stack on several hosts, for a change on one of them. For a move, it is the new host.
	Host    string   `json:"host,omitempty"`
	Reasons []string `json:"reasons,omitempty"`
	// Keeps names the extra disks that the new machine takes over in a replacement.
	Keeps []string `json:"keeps,omitempty"`
	// KeepsFloatingIP is true if the new machine takes over the old machine's own floating IP.
	KeepsFloatingIP bool `json:"keeps_floating_ip,omitempty"`
	// Lost names the extra disks that were deleted outside Drover. They are recreated empty.
	Lost []string `json:"lost,omitempty"`
	// Rolling is true if the change is part of a rolling replacement (a roll).
	// A machine then keeps running until its turn, and an image is removed only after the roll.
	Rolling bool `json:"rolling,omitempty"`
	// Later is true if the old machine's host is out of reach. It becomes a leftover.
	Later bool `json:"later,omitempty"`
	// Unfinished is true for a leftover that is the new copy of a move.
	Unfinished bool `json:"-"`
	// Cached is true for an image that other stacks may use too. It is removed when the record drops it, unless one has begun to.
	Cached bool `json:"cached,omitempty"`
}

// Removes reports whether the change deletes an object in the removal phase, which comes before anything is created.
func (c Change) Removes() bool {
	return (c.Action == Remove || c.Action == Replace) && !c.Rolling && !c.Cached && !c.Later && !c.RemovesBuilder() && c.Kind != HostKind
}

// RemovesBuilder reports whether the change removes a builder. Any run that needs the same layer may do that first.
func (c Change) RemovesBuilder() bool { return c.Kind == Builder }

// Target returns the part of the machine that a provider must remove: the machine without what the change keeps.
func (c Change) Target(m *record.Machine) *record.Machine {
	if m = m.WithoutDisks(c.Keeps); c.KeepsFloatingIP {
		return m.WithoutFloatingIP()
	}
	return m
}

// Stale is a machine that is kept although it no longer matches the stack file. Keys lists the settings that differ.
type Stale struct {
	Machine string   `json:"machine"`
	Keys    []string `json:"keys"`
	// Accepted is true if the stack file asks to keep the machine, with `on_change: keep`.
	Accepted bool `json:"accepted,omitempty"`
	// NeedsLogin is true if Drover could apply the keys if the machine had `wait: provisioned`.
	NeedsLogin bool `json:"needs_login,omitempty"`
}

// Matches reports whether the stack is as its file says: there is no change, and no stale machine that the file does not accept.
func (p *Plan) Matches() bool {
	return len(p.Changes) == 0 && Incomplete(p.Unreachable) == nil && !slices.ContainsFunc(p.Stale, func(s Stale) bool { return !s.Accepted })
}

// Plan lists the changes that turn the actual state into the desired state.
type Plan struct {
	Changes  []Change `json:"changes"`
	Stale    []Stale  `json:"stale"`
	Warnings []string `json:"warnings"`
	// OwnedBy is the stack's owner, if that is not the current user.
	OwnedBy string `json:"owned_by,omitempty"`
	// Project is the cloud project that holds the stack, if it is on a cloud.
	Project provider.Project `json:"project,omitzero"`
	// Cached lists the images that stay on the hypervisor after `down`.
	Cached []Kept `json:"cached,omitempty"`
	// Unreachable lists the stack's hosts that did not answer.
	Unreachable []Unreachable `json:"unreachable,omitempty"`
	// Moves has a task for each machine that moves. They come after Tasks.
	Moves []Task `json:"-"`
	// Gateways come before Tasks and Moves.
	Gateways []GatewayTask `json:"-"`
	// Bakes lists the layers that are not cached yet. If there are any, Record has placeholders for them, and must not be stored.
	Bakes []Bake `json:"-"`
	// Record is the stack's record once the removals are done.
	Record *record.Record `json:"-"`
	// Uploads lists the images that are not in the pool yet.
	Uploads []spec.Image `json:"-"`
	// UploadPools has the pools that need each of them.
	UploadPools map[spec.Image][]string `json:"-"`
	// ImageLimits has the size limits of the Uploads that have one.
	ImageLimits map[spec.Image]provider.ImageLimit `json:"-"`
	// Reused lists the images for which a new machine uses a copy or a layer that is already in the pool.
	Reused []spec.Image `json:"-"`
	// Stopping has a task for each machine that must shut down before the removals, because some of its data is kept.
	Stopping []Task `json:"-"`
	// Tasks has the work for each machine, in the order of the record.
	Tasks []Task `json:"-"`
	// Leaving lists the machines to drain from their load balancers before the removals.
	Leaving Drain `json:"-"`
}

// Actual is the state that exists on the hypervisor.
type Actual struct {
	// Name is the stack's name.
	Name string
	// Stored is the record as it is stored. Record is the same, but lists the machines that exist now: see provider.CurrentRecord.
	// Both are nil for a stack that does not exist yet.
	Record, Stored *record.Record
	Secret         record.Secret
	// KeyLost is true if the stack's secret is lost. Secret is then a new one.
	KeyLost bool
	// OwnedBy is the stack's owner, if that is not the current user.
	OwnedBy string
	// Others are the records of the hypervisor's other stacks.
	Others []*record.Record
	Cache  Cache
	Survey *provider.Survey
}

// Desired is the state that the user asks for.
type Desired struct {
	Stack *spec.Stack
	Texts seal.Texts
	// Nonce is unique to the run, so that its new objects get different UUIDs from those of any other run.
	Nonce string
	// Editions has each image's current content version, by ImageKey. An image that is not listed counts as unchanged.
	Editions map[string]string
	// Digests has the digest of each streamed file and folder.
	Digests map[seal.Ref]string
	// Now is the time from which the age of a layer is counted.
	Now time.Time
	// Baked has the layers that this run has baked, or has waited for, by Bake.Name.
	Baked map[string]record.Volume
	// Builder is set if Stack is a builder.
	Builder *record.Builder
	// repairs is true if the plan is for a repair. A machine is then replaced on the host that it is on.
	repairs bool
	Options
}

// Options are the settings that come from the command, and not from the stack file.
type Options struct {
	// Replace names the machines and groups to recreate.
	Replace []string `json:"replace,omitempty"`
	// Machines names the machines and groups to stop, start or restart. If it is empty, the command acts on all.
	Machines []string `json:"machines,omitempty"`
	// MaxUnavailable is how many machines of a group may be down at the same time during a roll. 0 means 1.
	MaxUnavailable int `json:"maxUnavailable,omitempty"`
	// OnlyStart refuses a plan that does more than start existing objects.
	OnlyStart bool `json:"onlyStart,omitempty"`
	// OnlyRenew renews the ttl and changes nothing else.
	// A command uses it if it was refused or interrupted before it started its own run.
	OnlyRenew bool `json:"onlyRenew,omitempty"`
	// Grace is how long each guest gets to shut down. If Force is set, its power is cut after that.
	// If neither is set, the guest gets DefaultGrace.
	Grace time.Duration `json:"grace,omitempty"`
	Force bool          `json:"force,omitempty"`
	// Rebake bakes each layer again, even if it is cached.
	Rebake bool `json:"rebake,omitempty"`
	// KeepImages makes `down` leave the stack's base images in the cache.
	KeepImages bool `json:"keepImages,omitempty"`
	// To is the host to which `move` takes the Machines. From is the host that `drain` empties.
	To   string `json:"to,omitempty"`
	From string `json:"from,omitempty"`
	// Placed has the hosts that the run's first plan has chosen, by hostname. It never comes from the command.
	Placed map[string]string `json:"-"`
	// Snapshot names the snapshot to save, restore or delete.
	Snapshot string `json:"snapshot,omitempty"`
}

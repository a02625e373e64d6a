package plan

import (
	"cmp"
	"slices"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
)

// planner holds the state of one plan while it is made.
type planner struct {
	Desired
	Actual
	// old is Actual.Record. For a new stack it is an empty record, never nil.
	old  *record.Record
	plan *Plan
	// draft is shared with hooks, which is the provider's own part of planning.
	draft *provider.Draft
	hooks provider.Planner
	caps  provider.Capabilities

	// fixed has the addresses that the stack file sets.
	fixed map[networkAddress]bool
	// dhcpServers is the result of findDHCPServers.
	dhcpServers map[string][]string
	// pushed caches the Pushed fingerprint of each set of roles.
	pushed map[string]string
	// wanted has the items of each profile. guests has the result of compareGuest for each machine that is kept, by UUID.
	wanted []*Wanted
	guests map[string]provisioning
	// outputsMayChange is the result of findChangingOutputs.
	outputsMayChange map[string]bool
	// live has the provider's Differences.Live for each machine that is kept, by UUID.
	live map[string][]string
	// hardware has the result of keepMachine for each machine that is kept, and renamed has the machines that this plan renames, by UUID.
	hardware map[string]hardware
	renamed  map[string]bool
	// macs has the MACs that macFor must avoid.
	macs map[string]bool
	// toReplace has the machines that Options.Replace names.
	toReplace map[spec.ID]bool
	// recipeOf has the recipe of each profile that has a bake, by the profile's index.
	recipeOf map[int]*recipe
	// nextBase is the next number to try for the name of a new base volume, by host.
	nextBase map[string]int
	// nextCopy is the number of the next new copy of each image. copies has the key of each one that this plan makes or reuses.
	nextCopy map[string]int
	copies   map[hostCopy]string
	// hostOf has the host on which each machine should be.
	hostOf map[spec.ID]string
	// kept has the leftovers that stay in the record.
	kept []record.Leftover
}

// Up plans the changes that bring a stack to the desired state. If that is not possible, the error joins all the reasons.
func Up(desired Desired, actual Actual) (*Plan, error) { return planUp(desired, actual).result() }

func planUp(desired Desired, actual Actual) *planner {
	p := newPlanner(actual)
	p.Desired, p.pushed, p.live, p.guests = desired, map[string]string{}, map[string][]string{}, map[string]provisioning{}
	p.hardware = map[string]hardware{}
	p.draft.Stack, p.draft.Nonce, p.draft.ImageLimits = p.Stack, p.Nonce, map[spec.Image]provider.ImageLimit{}
	p.plan.Record = &record.Record{
		Stack: p.Stack.Name, ID: cmp.Or(p.old.ID, p.draft.NewUUID("stack", "")), Revision: p.old.Revision,
		Owner: cmp.Or(p.old.Owner, p.Stack.Owner), Created: p.old.Created,
		KeyCheck: p.Secret.Check(), Jump: p.Stack.Target.Jump, Groups: p.Stack.Groups, TTL: p.Stack.TTL, Expires: p.old.Expires, Snapshots: p.old.Snapshots,
		Builder: desired.Builder,
	}
	p.draft.Next, p.plan.ImageLimits = p.plan.Record, p.draft.ImageLimits
	// Stop at the first stage with errors: later ones would repeat them.
	for _, stage := range []func(){
		p.hosts, p.rename, p.addGateways, p.hooks.Begin, p.pools, p.networks, p.selectReplacements, p.checkKey, p.includeGateways,
		p.leftovers, p.place, p.recipes, p.machines, p.balance, p.checkIdentities, p.addBases, p.moves, p.dropBases, p.bakes, p.removeBuilders,
		p.noteSnapshots, p.abandonRestore, p.ttl, p.healing, p.checkOnlyStart, p.checkNames, p.hooks.Finish, p.splitGateways, p.securityGroup, p.recordSettings, p.warnOfUnreadable,
	} {
		if stage(); p.draft.Refused() {
			break
		}
	}
	p.plan.Record.Leftovers = p.kept
	order := []Kind{HostKind, Pool, Snapshot, Builder, Leftover, Network, SecurityGroup, Image, Layer, Interface, Machine, WholeStack}
	slices.SortStableFunc(p.plan.Changes, func(a, b Change) int { return slices.Index(order, a.Kind) - slices.Index(order, b.Kind) })
	return p
}

// Down plans the removal of everything that a stack owns.
func Down(options Options, actual Actual) (*Plan, error) {
	if err := actual.Survey.Orphaned; err != nil {
		return nil, err
	}
	p := newPlanner(actual)
	p.Options = options
	if p.Record != nil { // The same command may have removed the stack already, and with it the host.
		p.refuse(p.Survey.UnknownHost)
	}
	p.warnOfLeftovers()
	p.includeGateways()
	p.leftovers()
	for i := range p.old.Machines {
		p.removeMachine(&p.old.Machines[i])
	}
	p.splitGateways()
	for _, n := range p.old.Networks {
		p.removeNetwork(n)
	}
	if group := p.old.SecurityGroup; group != nil && p.Survey.HasSecurityGroup {
		p.change(Change{Action: Remove, Kind: SecurityGroup, Name: group.Name, ID: group.UUID})
	}
	p.removeBuilders()
	for _, b := range p.old.Bases {
		if !options.KeepImages || !Cacheable(b) {
			p.removeBase(b, false)
		}
	}
	volumes, keep := Leaves(options, actual)
	p.plan.Cached = p.sweep(volumes, slices.DeleteFunc(slices.Clone(p.Others), func(r *record.Record) bool { return r.Builder != nil && r.Builder.For == p.Name }), keep, false)
	return p.result()
}

func newPlanner(actual Actual) *planner {
	p := &planner{
		Actual: actual, old: cmp.Or(actual.Record, &record.Record{}), caps: actual.Survey.Capabilities,
		plan: &Plan{Changes: []Change{}, Stale: []Stale{}, OwnedBy: actual.OwnedBy, Project: actual.Survey.Project, UploadPools: map[spec.Image][]string{}},

		nextBase: map[string]int{}, nextCopy: map[string]int{}, copies: map[hostCopy]string{},
	}
	p.draft = &provider.Draft{Old: p.old, Others: actual.Others, Survey: actual.Survey, KeyLost: actual.KeyLost, ConnectsTo: connectsTo}
	p.hooks = actual.Survey.Details.Planner(p.draft)
	p.noteUnreachable()
	return p
}

// result returns the finished plan, or the errors that refuse it.
func (p *planner) result() (_ *Plan, err error) {
	if p.plan.Warnings, err = p.draft.Result(); err != nil {
		return nil, err
	}
	p.nameHosts()
	return p.plan, nil
}

func (p *planner) change(c Change) {
	c.Cost = cmp.Or(c.Cost, Live)
	p.plan.Changes = append(p.plan.Changes, c)
}

func (p *planner) refuse(err error) { p.draft.Refuse(err) }

func (p *planner) warn(format string, args ...any) { p.draft.Warn(format, args...) }

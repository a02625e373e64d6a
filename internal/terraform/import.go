package terraform

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/drover-vm/drover/internal/compile"
	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/locks"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/spec"
)

// Import describes how to turn a Terraform state into a stack.
type Import struct {
	State  *State
	Store  provider.Store
	Driver Driver
	// Name is the stack's name. URI is the libvirt URI to write in the stack file.
	Name, URI string
	// User is the login name on the machines. If it is empty, each machine's user-data is searched for one.
	User string
	// Output is the path that the stack file will have.
	Output string
	// Holder is the name that the locks show during the import. Owner will own the stack.
	Holder, Owner string
}

// Action is what an import does with an object.
type Action string

// The actions.
const (
	// Adopt makes the stack own the object, so `down` removes it.
	Adopt Action = "adopt"
	// Borrow means that the machines use the object, but `down` does not remove it.
	Borrow Action = "borrow"
	// Leave means that the object does not become part of the stack.
	Leave Action = "leave"
)

// Item is an object that is in the state, or that the state's machines need.
type Item struct {
	Action Action `json:"action"`
	Kind   string `json:"kind"`
	Name   string `json:"name"`
	// Resource is its address in the state, if it has one.
	Resource string `json:"resource,omitempty"`
	Note     string `json:"note,omitempty"`
}

// Proposal is what an import would do.
type Proposal struct {
	// Text is the stack file.
	Text     []byte
	Items    []Item
	Warnings []string
	// Done is true if the stack already has these machines.
	Done bool

	record *record.Record
	secret record.Secret
	// progress holds each machine's progress, by UUID.
	progress map[string]record.Progress
}

// Propose compares the state with the hypervisor, and returns what Adopt would do. It changes nothing.
func (in *Import) Propose(ctx context.Context) (*Proposal, error) {
	records, err := in.Store.List(ctx)
	if err != nil {
		return nil, err
	}
	others := slices.DeleteFunc(records, func(r *record.Record) bool { return r.Stack == in.Name })
	for _, other := range others {
		if other.Unreadable != nil {
			return nil, fmt.Errorf("another stack may own these machines already: %w", other.Unreadable)
		}
	}
	current, err := in.Driver.ListResources(ctx)
	if err != nil {
		return nil, err
	}
	joined, err := matchState(in.State, current, others)
	if err != nil {
		return nil, err
	}
	d := &draft{
		resources: joined, state: in.State, folders: folders{in.State.dir(), filepath.Dir(in.Output)},
		stackNetworks: map[attachment]*stackNetwork{}, macs: map[string]bool{}, usedAddresses: map[netip.Addr]bool{},
	}
	if err := d.describe(ctx, in, current.Pools); err != nil {
		return nil, err
	}
	p := &Proposal{Items: d.items, secret: record.NewSecret(), progress: map[string]record.Progress{}}
	p.Text, err = d.file.text("Imported from a Terraform state. The machines' user-data and Ignition configs are not carried over:\n" +
		"give cloud_init or ignition before you add a machine or replace one.")
	if err != nil {
		return nil, err
	}
	desired, err := compileText(p.Text, in.Output)
	if err != nil {
		return nil, err
	}
	p.record = d.record(desired.Stack, func(profile *spec.Profile) map[string]string { return plan.Inputs(p.secret, desired.Texts, profile) })
	for _, m := range d.members {
		p.progress[m.UUID] = record.Progress{Address: m.observedAddress, Provisioned: true, Finished: true, Ready: true}
	}
	if err := in.checkName(ctx, p); err != nil {
		return nil, err
	}
	if err := in.checkFirstUp(ctx, d, p, desired, others); err != nil {
		return nil, err
	}
	d.warnOfGaps(p.record, current.Pools)
	for _, warning := range d.warnings {
		if !slices.Contains(p.Warnings, warning) {
			p.Warnings = append(p.Warnings, warning)
		}
	}
	return p, nil
}

func compileText(text []byte, name string) (plan.Desired, error) {
	s, err := load(text, name)
	if err != nil {
		return plan.Desired{}, fault.Permanent("the state would not make a valid stack file, so nothing was changed:\n%s", err.Error())
	}
	key := seal.NewKey()
	compiled := compile.Stack(s, key)
	texts, err := compiled.Sealed.Open(key)
	return plan.Desired{Stack: compiled, Texts: texts}, err
}

// checkName fails if a different stack already has the name. It also sets the record's ID, and p.Done.
func (in *Import) checkName(ctx context.Context, p *Proposal) error {
	old, secret, err := in.Store.Load(ctx, in.Name)
	switch {
	case err != nil:
		return err
	case old == nil:
		p.record.ID = uuid.NewString()
		return nil
	}
	p.record.ID = old.ID
	has := map[string]bool{}
	for _, m := range old.Machines {
		has[m.UUID] = true
	}
	if slices.ContainsFunc(p.record.Machines, func(m record.Machine) bool { return !has[m.UUID] }) {
		return fault.Permanent("the hypervisor already has a stack named %s, with other machines", in.Name).Try("give another --name")
	}
	// An interrupted import may have saved these same machines without the secret. That import is not done, and must run again.
	p.Done = !secret.Lost() || len(old.Machines) > len(p.record.Machines)
	return nil
}

// checkFirstUp plans the first `up` after the import. It fails if that `up` would restart, replace or remove anything, and warns
// about any other change.
func (in *Import) checkFirstUp(ctx context.Context, d *draft, p *Proposal, desired plan.Desired, others []*record.Record) error {
	survey, err := in.Driver.Survey(ctx, provider.Query{Record: p.record, Pool: desired.Stack.Target.Pool})
	if err != nil {
		return err
	}
	for id, seen := range survey.Machines {
		seen.Progress = p.progress[id]
		survey.Machines[id] = seen
	}
	first, err := plan.Up(desired, plan.Actual{Record: p.record, Secret: p.secret, Others: others, Survey: survey})
	if err != nil {
		return err
	}
	for _, c := range first.Changes {
		what := strings.Join(append([]string{fmt.Sprintf("%s %s %s", c.Action, c.Kind, c.Name)}, c.Reasons...), ": ")
		if c.Cost != plan.Live || c.Removes() {
			return fault.Permanent("the first `drover up` would %s; nothing was changed", what)
		}
		d.warn("`drover up` will %s", what)
	}
	return nil
}

// warnOfGaps warns about the pools that the import could not inspect, and about Terraform outputs that `drover output` will not
// have.
func (d *draft) warnOfGaps(rec *record.Record, pools map[string]provider.Pool) {
	for _, name := range slices.Sorted(maps.Keys(pools)) {
		if !pools[name].Active {
			d.warn("pool %s is not running, so Drover cannot see whether its volumes are built on the ones to adopt", name)
		}
	}
	outputs := OutputsOf(rec)
	for _, name := range d.state.outputs {
		if outputs[name].IsNull() {
			d.warn("`drover output` will have no %s: its outputs are %s", name, strings.Join(outputs.names(), ", "))
		}
	}
}

// Adopt carries out the proposal that the user was shown. It fails if the hypervisor has changed since then. The record is saved
// last: until then the stack owns nothing, and the metadata written to the domains has no effect.
func (in *Import) Adopt(ctx context.Context, shown *Proposal) (err error) {
	id := uuid.NewString()
	stackLock := locks.Lock{Store: in.Store, Name: in.Name, Term: time.Minute, Lease: record.Lease{ID: id, Holder: in.Holder, Operation: "import", Engine: id}}
	hostLock := stackLock
	hostLock.Name = record.HostLock
	if err := stackLock.TakeStack(ctx); err != nil {
		return err
	}
	defer func() {
		for _, lock := range []locks.Lock{hostLock, stackLock} { // WithLock cannot release its lock once ctx has ended
			err = errors.Join(err, lock.Release(context.WithoutCancel(ctx)))
		}
	}()
	return hostLock.WithLock(ctx, func(*record.Lease) {}, func(confirm func() error) error { return in.adopt(ctx, shown, confirm) })
}

func (in *Import) adopt(ctx context.Context, shown *Proposal, confirmLock func() error) error {
	p, err := in.Propose(ctx)
	switch {
	case err != nil || p.Done:
		return err
	case !bytes.Equal(p.Text, shown.Text) || !slices.Equal(p.Items, shown.Items):
		return fault.Permanent("the hypervisor changed after the list was printed, so nothing was adopted").Try("run the command again, with --force")
	}
	for _, m := range p.record.Machines {
		if err := in.Driver.Mark(ctx, &m, p.progress[m.UUID]); err != nil {
			return fmt.Errorf("mark domain %s: %w", m.Domain, err)
		}
	}
	if err := confirmLock(); err != nil {
		return fault.Permanent("nothing was adopted: %w", err).Try("run the command again")
	}
	p.record.Owner, p.record.Created, p.record.KeyCheck = in.Owner, time.Now().UTC(), p.secret.Check()
	return in.Store.Save(ctx, p.record, p.secret)
}

// Driver is the part of a provider's driver that an import needs.
type Driver interface {
	provider.Importer
	provider.Surveyor
	provider.Inspector
	Mark(ctx context.Context, m *record.Machine, progress record.Progress) error
}

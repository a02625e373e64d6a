package providertest

import (
	"bytes"
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/drover-vm/drover/internal/compile"
	"github.com/drover-vm/drover/internal/live"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/templates"
	"github.com/drover-vm/drover/test/check"
)

// Runner calls a provider in the same way as the workflows, but without an engine and without waiting for guests.
type Runner struct {
	provider.Store
	provider.Driver
	T testing.TB
	// Cloud puts each stack on OpenStack.
	Cloud bool
}

// NewRunner returns a Runner that uses p.
func NewRunner(t testing.TB, p *provider.Provider) Runner {
	return Runner{Store: p.Store, Driver: p.Driver, T: t}
}

// Job is a plan together with its inputs.
type Job struct {
	*plan.Plan
	Desired plan.Desired
	Actual  plan.Actual
}

// Must ends the test on an error.
func (s Runner) Must(err error) {
	s.T.Helper()
	if err != nil {
		s.T.Fatal(err)
	}
}

// Twice makes a change and repeats it, as a retry does when the first reply is lost.
func (s Runner) Twice(change func(context.Context) error) {
	s.T.Helper()
	s.Must(change(context.Background()))
	s.Must(change(context.Background()))
}

// TryPlan plans a stack. It uses a new seal key each time, as if a different user ran it.
func (s Runner) TryPlan(source *stack.Stack) (Job, error) {
	s.T.Helper()
	if s.Cloud {
		moveToCloud(source)
	}
	key := seal.NewKey()
	compiled := compile.Stack(source, key)
	texts, err := compiled.Sealed.Open(key)
	s.Must(err)
	job := Job{Desired: plan.Desired{Stack: compiled, Texts: texts, Nonce: uuid.NewString()}}
	if job.Actual, err = live.Observe(context.Background(), s, s, compiled); err != nil {
		return job, err
	}
	job.Plan, err = plan.Up(job.Desired, job.Actual)
	return job, err
}

// Plan is like TryPlan, but ends the test on an error.
func (s Runner) Plan(source *stack.Stack) Job {
	s.T.Helper()
	job, err := s.TryPlan(source)
	s.Must(err)
	return job
}

var plainSeed = []provider.File{{Name: "user-data", Content: []byte("{}")}}

// Machine returns everything that a driver needs to create the record's i-th machine.
func (j Job) Machine(i int) provider.Machine {
	profile := j.Desired.Stack.ProfileOf(j.Desired.Stack.Machines[i])
	return provider.Machine{
		Machine: &j.Record.Machines[i], Record: j.Record, Profile: profile, XML: j.Desired.Texts[profile.XML],
		Render: func() ([]provider.File, error) { return plainSeed, nil },
	}
}

// Prepare plans a stack and runs every step except those of its machines. The stack is removed when the test ends.
func (s Runner) Prepare(source *stack.Stack) Job {
	s.T.Helper()
	job := s.Plan(source)
	s.T.Cleanup(func() { s.Down(source.Name) })
	old := job.Actual.Record
	if old != nil {
		old = old.Renamed(check.Must(plan.NewNames(job.Desired.Stack, old))(s.T))
	}
	s.remove(old, job.Changes)
	rec := job.Record
	for i := range rec.Bases {
		if base := &rec.Bases[i]; !base.Complete {
			s.Twice(func(ctx context.Context) error {
				return s.Upload(ctx, base.Volume, bytes.NewReader(make([]byte, ImageSize)), ImageSize)
			})
			base.Format, base.Size, base.Complete = "raw", ImageSize, true
		}
	}
	s.Twice(func(ctx context.Context) error { return s.Save(ctx, rec, job.Actual.Secret) })
	for i := range rec.Networks {
		if n := &rec.Networks[i]; !n.Borrowed() {
			s.Twice(func(ctx context.Context) error { return s.EnsureNetwork(ctx, rec, n) })
		}
	}
	if rec.SecurityGroup != nil {
		s.Twice(func(ctx context.Context) error {
			return s.Driver.(provider.SecurityGroups).EnsureSecurityGroup(ctx, rec.SecurityGroup)
		})
	}
	return job
}

// Build creates and starts a machine.
func (s Runner) Build(m provider.Machine, seed ...provider.File) {
	s.T.Helper()
	if seed == nil {
		seed = plainSeed
	}
	s.Twice(func(ctx context.Context) error { return s.EnsureVolumes(ctx, m) })
	if m.Guest != stack.NoGuest {
		s.Twice(func(ctx context.Context) error { return s.EnsureSeed(ctx, m, seed) })
	}
	s.Twice(func(ctx context.Context) error { return s.EnsureDomain(ctx, m) })
}

// Up brings a stack up and marks its machines as ready. It does not restart any machine.
func (s Runner) Up(source *stack.Stack) Job {
	s.T.Helper()
	job := s.Prepare(source)
	for i, task := range job.Tasks {
		if !task.Build && !task.Provision {
			continue
		}
		m := job.Machine(i)
		if task.RemoveOld {
			s.Twice(func(ctx context.Context) error {
				return s.Remove(ctx, job.Record, plan.RemoveReplaced(m.Machine).Target(m.Replaces))
			})
		}
		if task.Plug {
			s.Twice(func(ctx context.Context) error { return s.EnsureVolumes(ctx, m) })
			s.Twice(func(ctx context.Context) error { return s.Plug(ctx, m) })
		}
		s.Build(m)
		progress := record.Progress{
			Provisioned: true, Finished: true, Ready: true,
			Pushed: plan.Pushed(job.Actual.Secret, job.Desired.Texts, job.Record, m.Profile.Roles),
		}
		if m.FirstHostname != "" {
			progress.Name = m.Name().String()
		}
		if progress.Applied = job.Actual.Survey.Machines[m.UUID].Progress.Applied; task.Provision {
			progress.Applied = job.provisioned(m)
		}
		s.Twice(func(ctx context.Context) error { return s.Mark(ctx, m.Machine, progress) })
	}
	if s.Observe(job.Record).RecordIDs(job.Record) {
		s.Must(s.Save(context.Background(), job.Record, job.Actual.Secret))
	}
	for _, c := range job.Changes {
		if c.Rolling && c.Kind == plan.Image {
			s.Must(s.RemoveImage(context.Background(), *job.Record.Base(c.ID)))
		}
	}
	return job
}

// provisioned returns what a machine's progress says once provisioning has finished.
func (j Job) provisioned(m provider.Machine) *record.Applied {
	sources := plan.Sources{Secret: j.Actual.Secret, Texts: j.Desired.Texts, Outputs: plan.OutputFingerprints(j.Record, j.Actual.Survey)}
	wanted := plan.Want(sources, m.Profile)
	applied := wanted.Begin(wanted.Applied(m.Machine, j.Actual.Survey.Machines[m.UUID].Progress))
	for _, item := range wanted.Pending(applied) {
		if item.Key == templates.RunKey {
			applied = wanted.BeforeCommand(applied)
		}
		item.AddTo(&applied)
	}
	return new(wanted.Finish(applied))
}

// Down removes a stack, and returns the changes that it made.
func (s Runner) Down(name string) []plan.Change {
	s.T.Helper()
	actual, err := live.Observe(context.Background(), s, s, &spec.Stack{Name: name})
	s.Must(err)
	p, err := plan.Down(plan.Options{}, actual)
	s.Must(err)
	changes := p.Changes
	s.remove(actual.Record, changes)
	s.Twice(func(ctx context.Context) error { return s.Forget(ctx, name) })
	return changes
}

func (s Runner) remove(old *record.Record, changes []plan.Change) {
	s.T.Helper()
	for _, kind := range []plan.Kind{plan.Machine, plan.Interface, plan.Network, plan.SecurityGroup, plan.Image} {
		for _, c := range changes {
			if c.Kind != kind || !c.Removes() {
				continue
			}
			s.Twice(func(ctx context.Context) error {
				switch kind {
				case plan.Machine:
					i := slices.IndexFunc(old.Machines, func(m record.Machine) bool { return m.UUID == c.ID })
					return s.Remove(ctx, old, c.Target(&old.Machines[i]))
				case plan.Interface:
					hostname, _, _ := strings.Cut(c.Name, "/")
					index, _ := c.NIC(old.Machine(hostname))
					return s.RemoveNIC(ctx, old, old.Machine(hostname), index)
				case plan.Network:
					i := slices.IndexFunc(old.Networks, func(n record.Network) bool { return n.UUID == c.ID })
					return s.RemoveNetwork(ctx, &old.Networks[i])
				case plan.SecurityGroup:
					return s.Driver.(provider.SecurityGroups).RemoveSecurityGroup(ctx, old.SecurityGroup)
				}
				return s.RemoveImage(ctx, *old.Base(c.ID))
			})
		}
	}
}

// RemoveVolume deletes a volume, as a user might by hand.
func (s Runner) RemoveVolume(ctx context.Context, v record.Volume) error {
	return s.RemoveImage(ctx, record.Base{Volume: v})
}

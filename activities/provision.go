package activities

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/guest"
	"github.com/drover-vm/drover/internal/live"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/tree"
	"github.com/drover-vm/drover/templates"
)

// provisioner is an attempt at a step of provisioning. Each attempt works out from the machine's progress what is left to do.
type provisioner struct {
	*machine
	wanted *plan.Wanted
	trees  map[seal.Ref]*tree.Tree

	// load sets the fields below.
	state   provider.State
	applied record.Applied
	pending []plan.Item
}

// provisioner starts an attempt. streams is Step.Streams, or "" if the local files do not matter to the step.
func (m *machine) provisioner(ctx context.Context, streams string) (*provisioner, error) {
	if err := m.resolve(ctx); err != nil {
		return nil, err
	}
	trees, err := m.planner.Trees(ctx, m.Stack, m.texts, *m.want.Profile)
	if err != nil {
		return nil, err
	}
	sources := plan.Sources{Secret: m.live.Secret, Texts: m.texts, Digests: live.Digests(trees), Outputs: m.want.Outputs}
	wanted := plan.Want(sources, m.want.Profile)
	if streams != "" && streams != wanted.Streams {
		return nil, localFileChanged()
	}
	return &provisioner{machine: m, wanted: wanted, trees: trees}, nil
}

func localFileChanged() error {
	return fault.Permanent("a local file or folder has changed since the run began").Try("run the same command again")
}

func (p *provisioner) load(state provider.State) {
	p.state, p.applied = state, p.wanted.Applied(p.self, state.Progress)
	p.pending = p.wanted.Pending(p.applied)
}

// save stores applied in the machine's progress.
func (p *provisioner) save(ctx context.Context, applied record.Applied) error {
	err := p.mark(ctx, p.state, func(progress *record.Progress) { progress.Applied = &applied })
	if err == nil {
		p.state.Progress.Applied = &applied
		p.load(p.state)
	}
	return err
}

// complete stores that the guest has the pending items that done selects.
func (p *provisioner) complete(ctx context.Context, done func(templates.Item) bool) error {
	applied := p.applied.Clone()
	for _, item := range p.pending {
		if done(item.Item) {
			item.AddTo(&applied)
		}
	}
	return p.save(ctx, applied)
}

func (p *provisioner) todo() templates.Todo {
	progress := p.state.Progress
	todo := templates.Todo{HostKey: p.self.BootHostKey && !progress.HostKeyReplaced, InFirstBoot: !progress.Provisioned, WasReady: progress.Finished}
	for _, item := range p.pending {
		todo.Items = append(todo.Items, item.Item)
	}
	return todo
}

// source returns what the guest's files are rendered from.
func (p *provisioner) source() templates.Machine {
	self := *p.self
	if !self.NICs[0].Address.IsValid() {
		self.NICs = slices.Clone(self.NICs)
		self.NICs[0].Address = p.state.Progress.Address
	}
	return p.live.ForGuest(&self, p.want)
}

// BeginStep is the input of BeginProvisioning.
type BeginStep struct {
	// StaysReady is false if the machine must pass its probes again. If the run is cancelled before that, the next roll waits for it.
	StaysReady bool `json:"staysReady,omitempty"`
	Step
}

// BeginProvisioning lists the steps that bring a guest up to date. There are none if it is up to date.
func (a *Activities) BeginProvisioning(ctx context.Context, in BeginStep) (steps []templates.Step, err error) {
	err = a.changeMachine(ctx, in.Step, func(m *machine) error {
		p, err := m.provisioner(ctx, in.Streams)
		if err != nil {
			return err
		}
		state, err := m.running(ctx)
		if err != nil {
			return err
		}
		if err := m.mark(ctx, state, func(progress *record.Progress) { progress.Ready = progress.Ready && in.StaysReady }); err != nil {
			return err
		}
		state.Progress.Ready = state.Progress.Ready && in.StaysReady
		p.load(state)
		if err := p.learnFromSeed(ctx); err != nil {
			return err
		}
		if todo := p.todo(); len(todo.Items) == 0 && !todo.HostKey && !todo.InFirstBoot {
			return p.save(ctx, p.wanted.Finish(p.wanted.Begin(p.applied)))
		}
		if steps, err = templates.Steps(p.source(), p.todo()); err != nil {
			return asPermanent(err)
		}
		return p.save(ctx, p.wanted.Begin(p.applied))
	})
	return steps, err
}

// learnFromSeed asks the guest which commands and files its seed had, if the record cannot tell which of them have changed.
// Its first boot has succeeded, so the commands have all run.
func (p *provisioner) learnFromSeed(ctx context.Context) error {
	lacks := func(key string) bool { return p.self.Inputs[key] != "" && len(p.todo().Indexes(key)) > 0 }
	if p.self.BareSeed || p.state.Progress.Applied != nil || !lacks(templates.RunKey) && !lacks(templates.FilesKey) {
		return nil
	}
	return p.withSSH(ctx, func(client *guest.Client, _ provider.State) error {
		var paths []string
		for _, f := range p.want.Profile.FirstBoot.Files {
			paths = append(paths, f.Path)
		}
		if err := client.NoteSeededFiles(paths); err != nil {
			return err
		}
		commands, err := client.SeededCommands()
		p.applied.Ran = plan.CommandFingerprints(p.live.Secret, commands)
		p.pending = p.wanted.Pending(p.applied)
		return err
	})
}

// Provision does one step of provisioning, other than a transfer. A retry only watches a job that the guest has already started.
func (a *Activities) Provision(ctx context.Context, in WaitStep) (WaitResult, error) {
	var p *provisioner
	return a.poll(ctx, in, func(w *waiter, ctx context.Context) (err error) {
		if p == nil {
			if p, err = w.provisioner(ctx, in.Streams); err != nil {
				return err
			}
		}
		err = w.withSSH(ctx, func(client *guest.Client, state provider.State) error {
			p.load(state)
			return p.step(ctx, w, client, in.Provisioning)
		})
		if in.Provisioning.Kind == templates.UserScriptsStep || in.Provisioning.Kind == templates.FinishStep {
			return w.explainFirstBoot(ctx, err)
		}
		return err
	})
}

func (p *provisioner) step(ctx context.Context, w *waiter, client *guest.Client, step templates.Step) error {
	switch step.Kind {
	case templates.UserScriptsStep:
		if err := client.OpenGate(templates.BeforeUserScripts); err != nil {
			return err
		}
		return w.checkFirstBoot(ctx, client, p.state, templates.BeforeEnd)
	case templates.FinishStep:
		return p.finish(ctx, w, client, step)
	case templates.HostKeyStep:
		return p.replaceHostKey(ctx, w, client, step)
	case templates.EnvStep:
		env, err := p.source().EnvFile()
		if err != nil {
			return asPermanent(err)
		}
		if err := client.Put(env); err != nil {
			return err
		}
	default:
		if !slices.ContainsFunc(p.pending, func(item plan.Item) bool { return item.Item == step.Item }) && step.Item.Key != "" {
			return nil // An earlier attempt has finished it.
		}
		if err := p.runJob(ctx, w, client, step); err != nil {
			return err
		}
	}
	return p.complete(ctx, step.Completes)
}

func (p *provisioner) runJob(ctx context.Context, w *waiter, client *guest.Client, step templates.Step) error {
	job, _, err := templates.JobOf(p.source(), p.todo(), step)
	if err != nil {
		return asPermanent(err)
	}
	if step.Kind != templates.RunStep {
		return w.awaitJob(client, job, "the step", p.isObsolete)
	}
	// An earlier step may have created the owner of a file that this command needs.
	if _, err := p.sendFiles(ctx, client, nil); err != nil {
		return err
	}
	if err := client.ForgetJobs(p.isObsoleteCommand); err != nil {
		return err
	}
	if err := p.save(ctx, p.wanted.BeforeCommand(p.applied)); err != nil {
		return err
	}
	subject := "the command"
	if origins := p.want.Profile.FirstBoot.RunOrigins; len(origins) > 0 {
		subject += " at " + origins[step.Item.Index]
	}
	job.ID = templates.CommandJobID(p.wanted.Fingerprint(step.Item))
	return w.awaitJob(client, job, subject, p.isObsolete)
}

// awaitJob runs a job in the guest. subject names the job in the error, if it fails.
func (w *waiter) awaitJob(client *guest.Client, job templates.Job, subject string, obsolete func(id string) bool) error {
	err := client.RunJob(job, guest.Watch{Token: w.Token(), Until: w.until, Obsolete: obsolete})
	if _, exited := errors.AsType[guest.ExitError](err); exited || errors.Is(err, guest.ErrCutShort) {
		return fault.Permanent("%s %w", subject, err).
			Try("fix the cause and run `drover up`, which goes on from this step; `drover ssh %s` lets you look first", w.self.Hostname)
	}
	return err
}

// isObsolete reports whether a job that an earlier run has left running may be ended.
func (p *provisioner) isObsolete(id string) bool {
	return p.isObsoleteCommand(id) || strings.HasPrefix(id, templates.OutputsStepName+".")
}

// isObsoleteCommand reports whether a job is a command that the stack file no longer has.
func (p *provisioner) isObsoleteCommand(id string) bool {
	fingerprint, isCommand := strings.CutPrefix(id, templates.CommandJobID(""))
	return isCommand && !slices.ContainsFunc(p.wanted.Items, func(item plan.Item) bool { return item.Fingerprint == fingerprint })
}

// replaceHostKey gives the guest its lasting host key. From then on, Drover no longer accepts the key of the seed.
func (p *provisioner) replaceHostKey(ctx context.Context, w *waiter, client *guest.Client, step templates.Step) error {
	if p.state.Progress.HostKeyReplaced {
		return nil
	}
	if err := p.runJob(ctx, w, client, step); err != nil {
		return err
	}
	replaced := p.state
	replaced.Progress.HostKeyReplaced = true
	proof, err := p.login(ctx, live.Address(p.self, p.state), replaced.Progress)
	if err != nil {
		return fmt.Errorf("sshd does not present the new host key: %w", err)
	}
	proof.Close()
	return p.mark(ctx, p.state, func(progress *record.Progress) { progress.HostKeyReplaced = true })
}

func (p *provisioner) finish(ctx context.Context, w *waiter, client *guest.Client, step templates.Step) error {
	switch {
	case !p.state.Progress.Provisioned:
		if err := client.OpenGate(templates.BeforeEnd); err != nil {
			return err
		}
		if err := w.checkFirstBoot(ctx, client, p.state); err != nil {
			return err
		}
		p.state.Progress.Provisioned = true
	case step.AfterCommands: // A command may have asked for a reboot.
		if err := w.awaitSteadyBoot(ctx, client); err != nil {
			return err
		}
	}
	if step.AfterCommands { // A command that was ended to make room has left its folder.
		if err := client.ForgetJobs(p.isObsoleteCommand); err != nil {
			return err
		}
	}
	if err := client.RemoveAll(templates.StagingFolder); err != nil {
		return err
	}
	return p.save(ctx, p.wanted.Finish(p.applied))
}

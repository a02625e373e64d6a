package ops

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/drover-vm/drover/internal/guest"
	"github.com/drover-vm/drover/internal/live"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/templates"
)

const (
	// machinesAtOnce is how many machines a report reads at the same time.
	machinesAtOnce = 16
	// loginTimeout keeps a hung guest from using up the time of the machines after it.
	loginTimeout = 20 * time.Second
)

// The names of a machine's files in a report. A gap can also be about the definition, or about all logs that need a login.
const (
	consoleFile, previousFile, journalFile, stepsFile = "console.log", "previous-console.log", "journal.log", "steps.log"
	definitionItem, guestItem                         = "definition", "logs in the guest"
)

var cloudInitLogs = []string{"/var/log/cloud-init.log", "/var/log/cloud-init-output.log"}

// evidence is what was read of one machine. Nothing in it is masked yet.
type evidence struct {
	*record.Machine
	// progress is nil if it could not be read.
	progress   *record.Progress
	definition provider.File
	previous   *live.Previous
	logs       []File
	// outputs has the values of the machine's outputs. env is the file with its variables, which may have other machines' outputs.
	outputs []string
	env     string
	// loggedIn is true if the guest has answered.
	loggedIn bool
	gaps     []Gap
}

// gather reads every machine until ctx ends. It asks the hypervisor about all of them first, so that hung guests cannot delay that.
func (s Existing) gather(ctx context.Context) []*evidence {
	all := make([]*evidence, len(s.Record.Machines))
	for i := range all {
		all[i] = &evidence{Machine: &s.Record.Machines[i]}
	}
	forEachMachine(all, func(e *evidence) { s.readFromHypervisor(ctx, e) })
	forEachMachine(all, func(e *evidence) {
		if e.User != "" || e.Adopted != nil {
			e.check(ctx, guestItem, s.withGuest(ctx, e.Machine, func(client *guest.Client) { e.readFromGuest(ctx, client) }))
		}
	})
	return all
}

func forEachMachine(all []*evidence, work func(*evidence)) {
	var group errgroup.Group
	group.SetLimit(machinesAtOnce)
	for _, e := range all {
		group.Go(func() error {
			work(e)
			return nil
		})
	}
	_ = group.Wait() // work returns no error
}

// check notes a gap if err is not nil. It reports whether err is nil.
func (e *evidence) check(ctx context.Context, item string, err error) bool {
	if err != nil {
		e.gaps = append(e.gaps, gapFor(ctx, e.Hostname, item, err))
	}
	return err == nil
}

// addLog keeps a log, or the part of it that was read before an error.
func (e *evidence) addLog(ctx context.Context, name, text string, err error) {
	if e.check(ctx, name, err) || text != "" {
		e.logs = append(e.logs, File{Path: name, Content: text})
	}
}

func (s Existing) readFromHypervisor(ctx context.Context, e *evidence) {
	driver := s.Provider.Driver
	state, err := driver.Inspect(ctx, e.Machine)
	// A machine's progress is deleted with its definition. That does not matter if Drover has put nothing into the guest.
	if undefined := state.Power == provider.Absent || state.Transient; e.check(ctx, "state", err) && (!undefined || e.User == "") {
		e.progress = &state.Progress
	}
	absent := fmt.Errorf("%s is absent", e.Hostname)
	console, err := driver.Console(ctx, e.Machine)
	if err == nil && len(console) == 0 && state.Power == provider.Absent {
		err = absent
	}
	e.addLog(ctx, consoleFile, string(console), err)
	e.previous, err = s.Previous(ctx, e.Machine)
	e.check(ctx, previousFile, err)
	if definitions, ok := driver.(provider.Definitions); ok {
		if e.definition, err = definitions.Definition(ctx, e.Machine); err == nil && e.definition.Name == "" {
			err = absent
		}
		e.check(ctx, definitionItem, err)
	}
}

// withGuest logs in to a machine, and calls work.
func (s Existing) withGuest(ctx context.Context, m *record.Machine, work func(*guest.Client)) error {
	if m.Adopted != nil {
		return errors.New("it was imported, so Drover has no login there")
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	limit := time.AfterFunc(loginTimeout, cancel)
	client, err := s.Login(ctx, m)
	if !limit.Stop() {
		return fmt.Errorf("%w within %s", guest.ErrNoAnswer, loginTimeout)
	}
	if err != nil {
		return err
	}
	defer client.Close()
	work(client)
	return nil
}

func (e *evidence) readFromGuest(ctx context.Context, client *guest.Client) {
	e.loggedIn = true
	// These are only for masking. If an output cannot be read, the report says so where it leaves out a log.
	if e.progress != nil {
		for name := range e.progress.Outputs {
			e.readOutput(client, templates.OutputPath(name))
		}
	}
	e.env, _ = client.ReadFile(stack.EnvPath, 1<<20)

	steps, err := client.StepLogs()
	if steps != "" || err != nil {
		e.addLog(ctx, stepsFile, steps, err)
	}
	for _, name := range cloudInitLogs {
		if text, err := client.LogFile(name); e.Guest == stack.CloudInit || !errors.Is(err, fs.ErrNotExist) {
			e.addLog(ctx, path.Base(name), text, err)
		}
	}
	journal, err := client.SystemJournal()
	e.addLog(ctx, journalFile, journal, err)
}

func (e *evidence) readOutput(client *guest.Client, file string) {
	if value, err := client.ReadFile(file, stack.MaxOutputSize); err == nil {
		e.outputs = append(e.outputs, value)
	}
}

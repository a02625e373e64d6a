package ops

import (
	"context"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/record"
)

// maxLogins is how many logins Exec has in progress at a time. Commands that have started do not count.
const maxLogins = 16

// Execution is a command's run on one machine.
type Execution struct {
	Machine string
	// Stdout and Stderr receive what the command prints. The caller sets them before it calls Exec.
	Stdout, Stderr io.Writer
	// Status is the command's exit status. It is nil if the command did not start, or if the connection was lost.
	Status *int

	machine *record.Machine
}

// Executions returns an Execution for each machine that the names select. A name is a machine, a group or AllMachines.
func (s Existing) Executions(names []string) ([]Execution, error) {
	machines, err := s.machinesNamed(names)
	if err != nil {
		return nil, err
	}
	if len(machines) == 0 {
		return nil, fault.Permanent("there is no machine in %s", strings.Join(names, " or ")).Try("`drover status` lists the machines")
	}
	all := make([]Execution, len(machines))
	for i, m := range machines {
		all[i] = Execution{Machine: m.Hostname, machine: m}
	}
	return all, nil
}

// Exec runs a shell command on all the machines at the same time, and waits for each. A failure on one machine does not stop the others.
func (s Existing) Exec(ctx context.Context, all []Execution, command string) Failures {
	failures, logins := make([]Failures, len(all)), make(chan struct{}, maxLogins)
	var running sync.WaitGroup
	for i := range all {
		running.Go(func() {
			e := &all[i]
			logins <- struct{}{}
			client, logOut, err := s.logIn(ctx, e.machine)
			<-logins
			if err != nil {
				failures[i] = failureOn(e.Machine, "log in", err)
				return
			}
			defer logOut()
			status, err := client.RunCommand(ctx, command, e.Stdout, e.Stderr)
			if err == nil {
				if e.Status = &status; status == 0 {
					return
				}
				err = fault.Permanent("the command exited with status %d", status)
			}
			failures[i] = failureOn(e.Machine, "exec", err)
		})
	}
	running.Wait()
	return slices.Concat(failures...)
}

package workflows

import (
	"slices"
	"strings"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/drover-vm/drover/activities"
	"github.com/drover-vm/drover/internal/plan"
)

const (
	// balanceTimeout is how long a balancer that was at work gets to take a configuration.
	balanceTimeout = 3 * time.Minute
	// drainTimeout is how long open connections may hold up a machine. Some, such as a watch, never end.
	drainTimeout = 30 * time.Second
)

// balancers keeps machines out of the balancers that are at work.
type balancers struct {
	// pushing keeps an older list from overtaking a newer one.
	pushing workflow.Mutex
	out     []string
}

func newBalancers(ctx workflow.Context) *balancers {
	return &balancers{pushing: workflow.NewMutex(ctx)}
}

// drain takes machines out, and gives their connections time to end.
func (b *balancers) drain(ctx workflow.Context, d plan.Drain) error {
	b.out = append(b.out, d.Machines...)
	name := "drain " + describe(d.Machines)
	if err := b.push(ctx, name, d.Balancers); err != nil {
		return err
	}
	for _, balancer := range d.Balancers {
		in := activities.WaitStep{Budget: drainTimeout, Without: d.Machines, Step: activities.Step{Machine: balancer, Run: thisRun(ctx).Run}}
		if _, err := get(ctx, step{machine: balancer, name: name}, steps.Drain, in); err != nil {
			return err
		}
	}
	return nil
}

// admit puts a machine that is ready into the balancers.
func (b *balancers) admit(ctx workflow.Context, task plan.Task) error {
	b.out = slices.DeleteFunc(b.out, func(name string) bool { return name == task.Machine })
	return b.push(ctx, "admit "+task.Machine, task.Balancers)
}

func (b *balancers) push(ctx workflow.Context, name string, balancers []string) error {
	if len(balancers) == 0 {
		return nil
	}
	if err := b.pushing.Lock(ctx); err != nil {
		return err
	}
	defer b.pushing.Unlock()
	for _, balancer := range balancers {
		in := activities.WaitStep{Without: slices.Clone(b.out), Step: activities.Step{Machine: balancer, Run: thisRun(ctx).Run}}
		s := step{machine: balancer, name: name}
		waited, err := await(ctx, s, balanceTimeout, steps.Balance, in)
		if err == nil && !waited.Done {
			err = s.overdue(balanceTimeout, waited, "`drover up` tries again")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func describe(machines []string) string {
	const most = 3
	if len(machines) > most {
		return strings.Join(machines[:most], ", ") + " and others"
	}
	return strings.Join(machines, ", ")
}

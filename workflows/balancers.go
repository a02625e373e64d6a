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
	// balanceTimeout is how long a running balancer gets to load a new configuration.
	balanceTimeout = 3 * time.Minute
	// drainTimeout is how long to wait for a machine's open connections to close. Some, such as a watch, never do.
	drainTimeout = 30 * time.Second
)

// balancers takes machines out of the running load balancers, and puts them back.
type balancers struct {
	// pushing makes sure that an older backend list never overwrites a newer one.
	pushing workflow.Mutex
	// out has the machines that the balancers must not use now.
	out []string
}

func newBalancers(ctx workflow.Context) *balancers {
	return &balancers{pushing: workflow.NewMutex(ctx)}
}

// drain takes machines out of the balancers, and waits for their connections to close.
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
	const limit = 3
	if len(machines) > limit {
		return strings.Join(machines[:limit], ", ") + " and others"
	}
	return strings.Join(machines, ", ")
}

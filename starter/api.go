package starter

import (
	"context"
	"errors"
	"io"
	"net/netip"

	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/workflows"
)

// ErrNoConsent means that nothing was changed, since the change needs what the Options do not allow.
var ErrNoConsent = errors.New("the options do not allow that")

// Options say how a Go program runs an operation. The environment chooses the Temporal, as it does for a command.
type Options struct {
	// AllowRestart agrees to restarts. AllowDataLoss is --yes: it also agrees to loss of data, and to changing someone else's stack.
	// Nobody is ever asked.
	AllowRestart, AllowDataLoss bool
	// Force cuts the power of a guest that has not shut down within two minutes. Without it, such a guest fails the run.
	Force bool
	// Progress gets a line for each step and warning.
	Progress io.Writer
	// Drover is the command that is started as the embedded engine, if one is needed. The default is drover, on the PATH.
	Drover string
}

// Ready is a stack whose machines have all passed their waits.
type Ready struct {
	Stack string `json:"stack"`
	// Inventory is the path of its Ansible inventory.
	Inventory string    `json:"inventory"`
	Machines  []Machine `json:"machines"`
}

// Machine is a machine of a stack that is ready.
type Machine struct {
	Hostname string     `json:"hostname"`
	Group    string     `json:"group"`
	Index    int        `json:"index"`
	Address  netip.Addr `json:"address"`
}

// Up does what `drover up` does, for a stack from [stack.Load]. A run that fails returns [Failures].
// The end of ctx cancels the run. The end of the program does not, and the same call then joins it.
func Up(ctx context.Context, s *stack.Stack, options Options) (*Ready, error) {
	o := options.operation(workflows.UpName, "up")
	o.options.MaxUnavailable = defaultMaxUnavailable
	out, err := o.up(ctx, s)
	if err != nil {
		return nil, err
	}
	return &out.Ready, nil
}

// Down does what `drover down` does, for a stack from [stack.Load] or [stack.Locate]. It needs AllowDataLoss if there are machines.
func Down(ctx context.Context, s *stack.Stack, options Options) error {
	_, err := options.operation(workflows.DownName, "down").down(ctx, s)
	return err
}

func (options Options) operation(workflow, command string) *operation {
	return &operation{
		workflow: workflow, command: command, caller: &options, options: plan.Options{Grace: plan.DefaultGrace, Force: options.Force},
		allowance: allowance{all: options.AllowDataLoss, restart: options.AllowRestart},
	}
}

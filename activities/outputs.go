package activities

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/guest"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/templates"
	"github.com/drover-vm/drover/templates/role"
)

// ReadOutputs reads a machine's outputs. It keeps a copy of each in the guest, and stores only fingerprints on the hypervisor.
func (a *Activities) ReadOutputs(ctx context.Context, in WaitStep) (WaitResult, error) {
	return a.poll(ctx, in, func(w *waiter, ctx context.Context) error {
		return w.withSSH(ctx, func(client *guest.Client, state provider.State) error {
			fingerprints := map[string]string{}
			for _, output := range w.wanted[w.self.ID].Outputs {
				value, err := w.readOutput(ctx, client, output)
				if err != nil {
					return err
				}
				if err := client.Put(role.File{Path: templates.OutputPath(output.Name), Mode: 0o600, Content: value}); err != nil {
					return err
				}
				fingerprints[output.Name] = w.live.KeepOutput(value)
			}
			for name := range state.Progress.Outputs {
				if fingerprints[name] == "" {
					if err := client.RemoveAll(templates.OutputPath(name)); err != nil {
						return err
					}
				}
			}
			return w.mark(ctx, state, func(p *record.Progress) {
				p.Outputs, p.OutputDefinitions = fingerprints, plan.OutputDefinitions(w.live.Secret, w.texts, w.wanted[w.self.ID].Outputs)
			})
		})
	})
}

func (w *waiter) readOutput(ctx context.Context, client *guest.Client, output spec.Output) (value string, err error) {
	const limit = stack.MaxOutputSize + 1
	name := "outputs." + output.Name
	if output.File != "" {
		value, err = client.ReadFile(output.File, limit)
	} else {
		value, err = w.runOutputCommand(ctx, client, output, limit)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist) && output.File != "":
		return "", fault.Permanent("%s: the guest has no file %s", name, output.File).
			Try("correct the path; if a service writes the file later, add a probe that waits for it")
	case err != nil:
		return "", fmt.Errorf("%s: %w", name, err)
	case len(value) == limit:
		return "", fault.Permanent("%s is larger than the limit of %d KiB", name, stack.MaxOutputSize>>10).Try("output only the part that is needed")
	}
	return value, nil
}

func (w *waiter) runOutputCommand(ctx context.Context, client *guest.Client, output spec.Output, limit int64) (string, error) {
	p, err := w.provisioner(ctx, "")
	if err != nil {
		return "", err
	}
	job := templates.OutputJob(w.live.ForGuest(w.self, w.want), output)
	if err := w.awaitJob(client, job, "its command", p.isObsolete); err != nil {
		return "", err
	}
	return client.ReadJobFile(job.ID, "value", limit)
}

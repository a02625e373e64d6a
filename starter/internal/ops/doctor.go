package ops

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"go.temporal.io/api/enums/v1"

	"github.com/drover-vm/drover/internal/engine"
	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/provider/registry"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/session"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/stack"
)

// Doctor checks the engine and the hypervisor. If there is a stack file, it also checks that the stack can be planned.
func Doctor(ctx context.Context, source stack.Options) []provider.Finding {
	var c checkup
	c.engine(ctx)
	if c.hypervisor(ctx, source) && hasFile(source) {
		c.stack(ctx, source)
	}
	return c
}

type checkup []provider.Finding

func (c *checkup) note(check string, l provider.Level, detail, remedy string) {
	*c = append(*c, provider.Finding{Check: check, Level: l, Detail: detail, Remedy: remedy})
}

// passes reports whether err is nil. If it is not, passes records it as a problem.
func (c *checkup) passes(check string, err error) bool {
	if err != nil {
		*c = append(*c, provider.Problems(check, err)...)
	}
	return err == nil
}

func (c *checkup) engine(ctx context.Context) {
	home, err := engine.DefaultHome()
	if !c.passes("engine", err) {
		return
	}
	if !engine.Shared() {
		if c.passes("engine", checkEmbedded(ctx, home)) {
			c.note("engine", provider.OK, "embedded, in "+string(home), "")
		}
		if problem := home.Autostart().Problem; problem != "" {
			c.note("engine", provider.Warning, problem, "run `drover engine enable`, or `drover engine disable`")
		}
		return
	}
	conn, err := engine.Connect(ctx, home)
	if !c.passes("engine", err) {
		return
	}
	defer conn.Close()
	queue, err := conn.Client.DescribeTaskQueue(ctx, conn.TaskQueue, enums.TASK_QUEUE_TYPE_WORKFLOW)
	if err == nil && len(queue.GetPollers()) == 0 {
		err = fault.Permanent("no worker is on task queue %s", conn.TaskQueue).Try("start `drover worker`")
	}
	if c.passes("engine", err) {
		c.note("engine", provider.OK, fmt.Sprintf("shared, with %s on %s", Count(len(queue.GetPollers()), "worker"), conn.TaskQueue), "")
	}
}

// checkEmbedded stops at the first problem, since that would cause the later ones.
func checkEmbedded(ctx context.Context, home engine.Home) error {
	if err := home.CheckWritable(); err != nil {
		return err
	}
	if _, err := home.SealKey(); err != nil {
		return err
	}
	if err := home.CheckDatabase(ctx); err != nil {
		return err
	}
	_, err := engine.Status(ctx, home)
	return err
}

// hypervisor checks the hypervisor, and reports whether a stack could be planned there.
func (c *checkup) hypervisor(ctx context.Context, source stack.Options) bool {
	s, err := locateHypervisor(source)
	if !c.passes("stack file", err) {
		return false
	}
	target := spec.Locate(s).Target
	byHost := onEachHost(target, func(host spec.Host) []provider.Finding {
		findings := registry.For(target).Diagnose(ctx, target.On(host), session.Current())
		for i := range findings {
			findings[i].Host = host.Name
		}
		return findings
	})
	findings := slices.Concat(byHost...)
	plannable := !slices.ContainsFunc(findings, isProblem)
	// The first check is the connection. The stack still works without one host, but not without all.
	if slices.ContainsFunc(byHost, func(own []provider.Finding) bool { return !isProblem(own[0]) }) {
		for _, own := range byHost {
			if isProblem(own[0]) {
				own[0].Level = provider.Warning
			}
		}
	}
	*c = append(*c, slices.Concat(byHost...)...)
	return plannable
}

func isProblem(f provider.Finding) bool { return f.Level == provider.Problem }

func (c *checkup) stack(ctx context.Context, source stack.Options) {
	s, err := loadComplete(source)
	if err != nil {
		c.note("stack", provider.Problem, "the stack file has errors, or needs a secret or file that is missing", "`drover validate` lists the problems")
		return
	}
	desired, err := desiredState(s, seal.NewKey())
	if !c.passes("stack", err) {
		return
	}
	p, err := planUp(ctx, desired)
	if !c.passes("stack", err) {
		return
	}
	c.note("stack", provider.OK, "the names and subnets of "+s.Name+" have no conflicts", "")
	for _, warning := range p.Warnings {
		// The hypervisor's checks may already have said the same, for example that KVM is missing.
		if !slices.ContainsFunc(*c, func(f provider.Finding) bool { return f.Remedy != "" && strings.HasSuffix(warning, f.Remedy) }) {
			c.note("stack", provider.Warning, warning, "")
		}
	}
}

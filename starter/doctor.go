package starter

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"go.temporal.io/api/enums/v1"

	"github.com/drover-vm/drover/activities"
	"github.com/drover-vm/drover/internal/engine"
	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/spec"
)

type level string

const (
	fine    level = "ok"
	worry   level = "warning"
	problem level = "problem"

	// Below these, one ordinary guest may not fit.
	littleSpace  = 5 << 30
	littleMemory = 1 << 30
)

type finding struct {
	Check  string `json:"check"`
	Level  level  `json:"level"`
	Detail string `json:"detail"`
	Remedy string `json:"remedy"`
}

type checkup []finding

func (c *checkup) note(check string, l level, detail, remedy string) {
	*c = append(*c, finding{Check: check, Level: l, Detail: detail, Remedy: remedy})
}

// passes notes err, if there is one, and reports whether there is none.
func (c *checkup) passes(check string, err error) bool {
	if err != nil {
		for _, failure := range activities.Failures(err) {
			c.note(check, problem, failure.Cause, failure.Remedy)
		}
	}
	return err == nil
}

func doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check this host and the hypervisor",
		Long:  "Check the engine, the way to libvirt, KVM, the pool and memory; and, with a stack file, its names, subnets and sizes.",
		Args:  cobra.NoArgs,
	}
	flags, asJSON := addStackFlags(cmd), addJSONFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		var c checkup
		c.engine(cmd.Context())
		if c.hypervisor(cmd.Context(), flags) && flags.hasFile() {
			c.stack(cmd.Context(), flags)
		}
		if *asJSON {
			err = printJSON(c)
		} else {
			c.print()
		}
		if slices.ContainsFunc(c, func(f finding) bool { return f.Level == problem }) {
			return exitStatus(1)
		}
		return err
	}
	return cmd
}

func (c checkup) print() {
	var rows [][]string
	for _, f := range c {
		rows = append(rows, []string{string(f.Level), f.Check, f.Detail})
		if f.Remedy != "" {
			rows = append(rows, []string{"", "", "next: " + f.Remedy})
		}
	}
	printTable(os.Stdout, rows)
}

func (c *checkup) engine(ctx context.Context) {
	home, err := engine.DefaultHome()
	if !c.passes("engine", err) {
		return
	}
	if !engine.Shared() {
		if c.passes("engine", checkEmbedded(ctx, home)) {
			c.note("engine", fine, "embedded, in "+string(home), "")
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
		c.note("engine", fine, fmt.Sprintf("shared, with %s on %s", count(len(queue.GetPollers()), "worker"), conn.TaskQueue), "")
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

// hypervisor reports whether a stack could be planned there.
func (c *checkup) hypervisor(ctx context.Context, flags *stackFlags) bool {
	s, err := flags.locateHypervisor()
	if !c.passes("stack file", err) {
		return false
	}
	target := spec.Locate(s).Target
	kind := "libvirt"
	if s.OpenStack != nil {
		kind = "OpenStack"
	}
	p, err := open(target)
	if !c.passes(kind, err) {
		return false
	}
	defer p.Close()
	survey, err := p.Survey(ctx, provider.Query{Pool: target.Pool})
	if !c.passes(kind, err) {
		return false
	}
	host := survey.Host
	c.note(kind, fine, host.Version+" at "+target.URI, "")
	if s.OpenStack != nil {
		return true
	}
	// With modular daemons, the records have one of their own.
	records, err := p.List(ctx)
	if err != nil {
		c.note("records", problem, err.Error(), cmp.Or(fault.Remedy(err), "on the hypervisor, run `sudo systemctl enable --now virtsecretd.socket`"))
		return false
	}
	for _, rec := range records {
		if rec.Unreadable != nil {
			c.note("records", worry, rec.Unreadable.Error(), fault.Remedy(rec.Unreadable))
		}
	}
	if host.Accelerated {
		c.note("KVM", fine, count(host.CPUs, "CPU"), "")
	} else {
		c.note("KVM", worry, "there is none, so guests are emulated and slow", plan.EnableKVM)
	}
	c.room("memory", "", host.FreeMemory, littleMemory, "stop some guests")
	if !c.passes("pool", plan.CheckPool(survey, target.Pool)) {
		return false
	}
	c.room("pool", target.Pool+" has ", survey.Pools[target.Pool].Free, littleSpace, "free some space, or set libvirt.pool to another pool")
	return true
}

func (c *checkup) room(check, subject string, free, little int64, remedy string) {
	detail := subject + humanize.IBytes(uint64(free)) + " free"
	if free < little {
		c.note(check, worry, detail, remedy)
	} else {
		c.note(check, fine, detail, "")
	}
}

func (c *checkup) stack(ctx context.Context, flags *stackFlags) {
	s, err := flags.loadWhole()
	if err != nil {
		c.note("stack", problem, "the stack file cannot be brought up as it is", "`drover validate` says why")
		return
	}
	desire, err := desireOf(s, seal.NewKey())
	if !c.passes("stack", err) {
		return
	}
	p, err := planUp(ctx, desire)
	if !c.passes("stack", err) {
		return
	}
	c.note("stack", fine, s.Name+" has no clash of names or subnets", "")
	for _, warning := range p.Warnings {
		if warning != plan.Emulated {
			c.note("stack", worry, warning, "")
		}
	}
}

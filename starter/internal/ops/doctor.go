package ops

import (
	"cmp"
	"context"
	"fmt"

	"github.com/dustin/go-humanize"
	"go.temporal.io/api/enums/v1"

	"github.com/drover-vm/drover/activities"
	"github.com/drover-vm/drover/internal/engine"
	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/stack"
)

// Level says how serious a Finding is.
type Level string

// The levels. Only a problem makes `drover doctor` fail.
const (
	LevelOK      Level = "ok"
	LevelWarning Level = "warning"
	LevelProblem Level = "problem"
)

// With less free space or memory than this, one ordinary guest may not fit.
const (
	lowSpace  = 5 << 30
	lowMemory = 1 << 30
)

// Finding is the result of one of Doctor's checks.
type Finding struct {
	Check  string `json:"check"`
	Level  Level  `json:"level"`
	Detail string `json:"detail"`
	Remedy string `json:"remedy"`
}

// Doctor checks the engine and the hypervisor. If there is a stack file, it also checks that the stack can be planned.
func Doctor(ctx context.Context, source stack.Options) []Finding {
	var c checkup
	c.engine(ctx)
	if c.hypervisor(ctx, source) && hasFile(source) {
		c.stack(ctx, source)
	}
	return c
}

type checkup []Finding

func (c *checkup) note(check string, l Level, detail, remedy string) {
	*c = append(*c, Finding{Check: check, Level: l, Detail: detail, Remedy: remedy})
}

// passes reports whether err is nil. If it is not, passes records it as a problem.
func (c *checkup) passes(check string, err error) bool {
	if err != nil {
		for _, failure := range activities.Failures(err) {
			c.note(check, LevelProblem, failure.Cause, failure.Remedy)
		}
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
			c.note("engine", LevelOK, "embedded, in "+string(home), "")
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
		c.note("engine", LevelOK, fmt.Sprintf("shared, with %s on %s", Count(len(queue.GetPollers()), "worker"), conn.TaskQueue), "")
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
	c.note(kind, LevelOK, host.Version+" at "+target.URI, "")
	if s.OpenStack != nil {
		return true
	}
	// With libvirt's modular daemons, a separate daemon stores the records.
	records, err := p.List(ctx)
	if err != nil {
		c.note("records", LevelProblem, err.Error(), cmp.Or(fault.Remedy(err), "on the hypervisor, run `sudo systemctl enable --now virtsecretd.socket`"))
		return false
	}
	for _, rec := range records {
		if rec.Unreadable != nil {
			c.note("records", LevelWarning, rec.Unreadable.Error(), fault.Remedy(rec.Unreadable))
		}
	}
	if host.Accelerated {
		c.note("KVM", LevelOK, Count(host.CPUs, "CPU"), "")
	} else {
		c.note("KVM", LevelWarning, "there is none, so guests are emulated and slow", plan.EnableKVM)
	}
	c.freeSpace("memory", "", host.FreeMemory, lowMemory, "stop some guests")
	if !c.passes("pool", plan.CheckPool(survey, target.Pool)) {
		return false
	}
	c.freeSpace("pool", target.Pool+" has ", survey.Pools[target.Pool].Free, lowSpace, "free some space, or set libvirt.pool to another pool")
	return true
}

func (c *checkup) freeSpace(check, subject string, free, low int64, remedy string) {
	detail := subject + humanize.IBytes(uint64(free)) + " free"
	if free < low {
		c.note(check, LevelWarning, detail, remedy)
	} else {
		c.note(check, LevelOK, detail, "")
	}
}

func (c *checkup) stack(ctx context.Context, source stack.Options) {
	s, err := LoadComplete(source)
	if err != nil {
		c.note("stack", LevelProblem, "the stack file cannot be brought up as it is", "`drover validate` says why")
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
	c.note("stack", LevelOK, s.Name+" has no clash of names or subnets", "")
	for _, warning := range p.Warnings {
		if warning != plan.Emulated {
			c.note("stack", LevelWarning, warning, "")
		}
	}
}

package workflows

import (
	"cmp"
	"fmt"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/drover-vm/drover/activities"
	"github.com/drover-vm/drover/internal/plan"
)

const (
	// joinTimeout is how long a gateway may take to accept its configuration. After that, it counts as broken.
	// firstJoinTimeout is for one that has just started, and is still busy with its boot.
	joinTimeout, firstJoinTimeout = 90 * time.Second, 5 * time.Minute
	// pathTimeout allows for several of WireGuard's handshakes, which are five seconds apart.
	pathTimeout = 20 * time.Second

	joinStep, checkStep = "join the tunnel", "check the tunnels"
)

// joinHosts makes the gateways ready, and proves the path between each two of them. Machines must wait for that, since they may need each other.
func joinHosts(ctx workflow.Context, gateways []plan.GatewayTask, result *Result) error {
	var joins, checks []func(workflow.Context) error
	for i, g := range gateways {
		joins = append(joins, func(ctx workflow.Context) error { return joinOrRebuild(ctx, g, result) })
		if later := gateways[i+1:]; len(later) > 0 {
			checks = append(checks, func(ctx workflow.Context) error { return checkTunnels(ctx, g, later) })
		}
	}
	if err := inParallel(ctx, len(joins), joins); err != nil {
		return err
	}
	return inParallel(ctx, len(checks), checks)
}

// dropPeers tells the gateways that stay to accept nothing more from those that have left.
func dropPeers(ctx workflow.Context, gateways []plan.GatewayTask) error {
	var jobs []func(workflow.Context) error
	for _, g := range gateways {
		if !g.Leaves {
			jobs = append(jobs, func(ctx workflow.Context) error {
				_, err := configureGateway(ctx, g.Task)
				return err
			})
		}
	}
	if len(jobs) == len(gateways) || len(jobs) < 2 { // The last gateway is removed too.
		return nil
	}
	return inParallel(ctx, len(jobs), jobs)
}

// joinOrRebuild makes a gateway ready. A gateway has no data, so one that does not work is made again.
func joinOrRebuild(ctx workflow.Context, g plan.GatewayTask, result *Result) error {
	broken, err := joinTunnel(ctx, g.Task)
	if !broken || !g.Repairable {
		return err
	}
	result.Warnings = append(result.Warnings, fmt.Sprintf("the gateway on %s was broken, and was made again: %s", g.Host, Failures(err)[0].Cause))
	if err := do(ctx, step{machine: g.Machine, name: "remove the broken gateway"}, steps.RemoveGateway, gatewayStep(ctx, g.Task)); err != nil {
		return err
	}
	_, err = joinTunnel(ctx, g.Rebuild())
	return err
}

// joinTunnel runs a gateway's task, and configures it. broken is true if a new gateway may do better.
// That is not so if Drover is refused on its way to one that runs, which may well be carrying traffic.
func joinTunnel(ctx workflow.Context, task plan.Task) (broken bool, err error) {
	if !task.Idle() {
		if err := startMachine(ctx, MachineInput{Task: task, Run: thisRun(ctx).Run}).Get(ctx, nil); err != nil {
			return !endsRun(err), err
		}
	}
	return configureGateway(ctx, task)
}

func configureGateway(ctx workflow.Context, task plan.Task) (overdue bool, err error) {
	s, timeout := step{machine: task.Machine, name: joinStep}, firstJoinTimeout
	if task.Idle() {
		timeout = joinTimeout
	}
	waited, err := await(ctx, s, timeout, steps.JoinTunnel, activities.WaitStep{Step: gatewayStep(ctx, task)})
	if waited.Done || err != nil {
		return false, err
	}
	return true, s.overdue(timeout, waited,
		"Drover must be able to log in to the gateway through its host, and libvirt.gateway.image needs Python 3, iproute2, and a kernel with WireGuard and VXLAN")
}

func checkTunnels(ctx workflow.Context, from plan.GatewayTask, to []plan.GatewayTask) error {
	in := activities.WaitStep{Step: gatewayStep(ctx, from.Task)}
	for _, g := range to {
		in.Hosts = append(in.Hosts, g.Host)
	}
	waited, err := await(ctx, step{machine: from.Machine, name: checkStep}, pathTimeout, steps.CheckTunnels, in)
	if waited.Done || err != nil {
		return err
	}
	return failed(activities.Failure{Step: checkStep + " of " + from.Host, Cause: waited.Reason, Remedy: cmp.Or(waited.Remedy, "run the same command again")})
}

func gatewayStep(ctx workflow.Context, task plan.Task) activities.Step {
	return activities.Step{Machine: task.Machine, Run: thisRun(ctx).Run}
}

//go:build lab

package main

import (
	"context"
	"fmt"
	"log"
	"time"

	"go.temporal.io/sdk/client"

	"github.com/drover-vm/drover/activities"
	"github.com/drover-vm/drover/internal/compile"
	"github.com/drover-vm/drover/internal/engine"
	"github.com/drover-vm/drover/internal/session"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/workflows"
)

// simulatedStart is how long a simulated host takes for each machine. It is what the part `scale` has measured on libvirt.
const simulatedStart = 500 * time.Millisecond

// hostsCost is what `up` takes on simulated hosts.
type hostsCost struct{ seconds, megabytes, events samples }

// onHosts measures `up` of some blank machines. It starts the workflow itself, because the command would plan against real hosts.
func (b bench) onHosts(machines, hosts int) (c hostsCost) {
	for range b.runs {
		d := newDrover(b.inMemory, blankJob(machines))
		d.time("ui", "--print")
		set := []string{"network={bridge: br0, cidr: null}"}
		for i := range hosts {
			set = append(set, fmt.Sprintf("libvirt.hosts.host%d.uri=qemu+ssh://host%[1]d/system", i))
		}
		ctx := context.Background()
		conn := must(engine.Attach(ctx, d.home()))
		compiled := compile.Stack(must(stack.Load(stack.Options{Files: []string{d.file("stack.yaml")}, Set: set})), conn.SealKey)
		options := client.StartWorkflowOptions{ID: "bench", TaskQueue: conn.TaskQueue, WorkflowTaskTimeout: workflows.TaskTimeoutFor(machines)}
		check(conn.SaveEnv(options.ID, session.Env{"DROVER_CACHE": d.file("cache")}))
		var result workflows.Result
		c.seconds.add(timed(func() {
			check(must(conn.Client.ExecuteWorkflow(ctx, options, workflows.UpName, activities.Request{Holder: "bench", Stack: compiled})).Get(ctx, &result))
		}))
		if made := len(result.MachineList.Hosts); made != machines {
			log.Panicf("`up` made %d of %d machines", made, machines)
		}
		conn.Close()
		c.megabytes.add(d.peakMegabytes())
		c.events.add(d.longestHistory())
		d.close()
		log.Println(machines, "machines on", hosts, "hosts: seconds, MB and events", c)
	}
	return c
}

func (b bench) hosts() (rows []row) {
	one := b.onHosts(100, 1)
	for _, hosts := range []int{2, 4, 8} {
		rows = append(rows, faster(fmt.Sprintf("`up` of 100 simulated machines on %d hosts", hosts), b.onHosts(100, hosts).seconds, "On 1", one.seconds))
	}
	return rows
}

func (b bench) fleet() []row {
	twenty, five := b.onHosts(stack.MaxMachines, 20), b.onHosts(stack.MaxMachines, 5)
	return []row{
		faster("`up` of 2,000 simulated machines on 20 hosts", twenty.seconds, "On 5", five.seconds),
		asMuch("Memory, with 2,000 simulated machines on 20 hosts", "MB", twenty.megabytes, "On 5", five.megabytes),
		droverOnly("Longest workflow history in that `up`", "events", twenty.events),
	}
}

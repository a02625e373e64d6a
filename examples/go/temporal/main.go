// This program has its own Temporal client, worker and workflow, and runs Drover's workflows as children of that workflow.
// Run it beside a stack.yaml, with TEMPORAL_ADDRESS and DROVER_SEAL_KEY set.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"go.temporal.io/sdk/client"
	sdkworker "go.temporal.io/sdk/worker"

	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/starter"
	"github.com/drover-vm/drover/worker"
)

const taskQueue = "with-cluster"

func main() {
	if err := run(context.Background(), os.Getenv("DROVER_SEAL_KEY")); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, sealKey string) error {
	options := client.Options{HostPort: os.Getenv("TEMPORAL_ADDRESS")}
	options.ConnectionOptions.DialOptions = append(options.ConnectionOptions.DialOptions, worker.DialOption())
	c, err := client.DialContext(ctx, options)
	if err != nil {
		return err
	}
	defer c.Close()

	w := sdkworker.New(c, taskQueue, worker.TemporalOptions())
	w.RegisterWorkflow(WithCluster)
	if err := worker.Register(w, worker.Config{Client: c, TaskQueue: taskQueue, SealKey: sealKey}); err != nil {
		return err
	}
	if err := w.Start(); err != nil {
		return err
	}
	defer w.Stop()

	job, err := newJob(stack.Options{Name: "with-cluster"}, sealKey)
	if err != nil {
		return err
	}
	started, err := c.ExecuteWorkflow(ctx, client.StartWorkflowOptions{TaskQueue: taskQueue}, WithCluster, job)
	if err != nil {
		return err
	}
	var hostnames []string
	if err := started.Get(ctx, &hostnames); err != nil {
		return err
	}
	fmt.Println(hostnames)
	return nil
}

func newJob(source stack.Options, sealKey string) (job Job, err error) {
	s, err := stack.Load(source)
	if err != nil {
		return job, err
	}
	options := starter.RequestOptions{TaskQueue: taskQueue, SealKey: sealKey}
	if job.Up, err = starter.UpRequest(s, options); err != nil {
		return job, err
	}
	job.Down, err = starter.DownRequest(s, options)
	return job, err
}

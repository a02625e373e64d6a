package workflows

import (
	"fmt"
	"strings"

	"go.temporal.io/sdk/workflow"

	"github.com/drover-vm/drover/activities"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/record"
)

const (
	// bakesAtOnce limits the temporary machines of one run.
	bakesAtOnce = 4
	// maxBuilders is how many builders a bake tries, if they are interrupted at a point from which they cannot go on.
	maxBuilders = 3

	// BakeStepPrefix starts the name of a bake's step in a failure, as in "bake: run[0]".
	BakeStepPrefix = "bake: "
	// CleanStep is the name of the step after which no one can log in to a builder.
	CleanStep = "clean"
)

// BakeInput is the input of Bake.
type BakeInput struct {
	Bake plan.Bake      `json:"bake"`
	Run  activities.Run `json:"run"`
}

// Bake returns a layer, which it holds in the cache until the stack's run ends. If no other run has made the layer meanwhile, it boots
// a temporary machine, runs the steps, cleans the machine, and keeps its disk. It leaves no machine behind, even if it fails.
func Bake(ctx workflow.Context, in BakeInput) (layer activities.Layer, err error) {
	for try := range maxBuilders {
		run := in.Run
		run.Bake = activities.BakeRun{Bake: in.Bake, Try: fmt.Sprint(workflow.GetInfo(ctx).WorkflowExecution.RunID, "/", try)}
		err = withLock(workflow.WithValue(ctx, runKey{}, run), "bake", func(ctx workflow.Context) (err error) {
			if layer, err = get(ctx, step{name: "look for the layer"}, steps.FindLayer, thisRun(ctx)); err != nil || layer.Cached {
				return err
			}
			return withBuilder(ctx, func() error { return bakeLayer(ctx, layer) })
		})
		if !IsType(err, activities.StartOver) {
			break
		}
	}
	return layer, blameBake(err, in.Bake)
}

func bakeLayer(ctx workflow.Context, layer activities.Layer) error {
	work, err := get(ctx, step{name: "record the builder"}, steps.Claim, activities.ClaimStep{Layer: layer, Step: thisRun(ctx)})
	if err != nil {
		return err
	}
	if err := createShared(ctx, work); err != nil {
		return err
	}
	in := MachineInput{Task: work.Tasks[0], Run: thisRun(ctx).Run}
	if _, err := Machine(ctx, in); err != nil {
		return withLog(ctx, err)
	}
	m := &machine{MachineInput: in, ctx: ctx}
	m.do(CleanStep, steps.CleanBuilder)
	m.do("power off", steps.PowerOff)
	if m.begin("save the layer") {
		m.err = do(ctx, step{name: "save the layer"}, steps.SaveLayer, activities.LayerStep{Layer: layer, Step: thisRun(ctx)})
	}
	return m.err
}

// withBuilder calls work, and then removes the builder, even if work has failed or was cancelled.
func withBuilder(ctx workflow.Context, work func() error) error {
	err := work()
	cleanup, _ := workflow.NewDisconnectedContext(ctx)
	s := step{name: "remove the builder"}
	if err == nil {
		return do(cleanup, s, steps.RemoveBuilder, thisRun(ctx))
	}
	// If this fails too, the stack's next `up` or `down` removes the builder.
	s.attempts = fewAttempts
	_ = do(cleanup, s, steps.RemoveBuilder, thisRun(ctx))
	return err
}

// withLog adds the builder's log to its failure, because the builder is gone when the user reads that.
func withLog(ctx workflow.Context, err error) error {
	if endsRun(err) {
		return err
	}
	failures := Failures(err)
	in := activities.BakeLogStep{Failed: failures[0].Step, Step: thisRun(ctx)}
	failures[0].BakeLog, _ = get(ctx, step{name: "read the log", attempts: 3}, steps.ReadBakeLog, in)
	return failed(failures...)
}

// blameBake makes a builder's failures name the machine that needs the layer. It replaces advice about the builder, which is gone.
func blameBake(err error, bake plan.Bake) error {
	if err == nil || endsRun(err) && !IsType(err, activities.StartOver) {
		return err
	}
	failures := Failures(err)
	for i, f := range failures {
		if strings.Contains(f.Remedy, "waits again") {
			f.Remedy = "`drover up` bakes again from the start; raise `timeout` if the guest is only slow"
		} else if f.Machine != "" && strings.Contains(f.Remedy, f.Machine) {
			f.Remedy = "fix the cause and run `drover up`, which bakes again from the start"
		}
		f.Machine, f.Step = bake.For, strings.TrimSuffix(BakeStepPrefix+f.Step, ": ")
		failures[i] = f
	}
	return failed(failures...)
}

// bakeLayers runs a child workflow for each bake, and adds the layers to baked.
func bakeLayers(ctx workflow.Context, bakes []plan.Bake, baked map[string]record.Volume) error {
	var jobs []func(workflow.Context) error
	for _, bake := range bakes {
		jobs = append(jobs, func(ctx workflow.Context) error {
			run := thisRun(ctx).Run
			ctx = workflow.WithChildOptions(ctx, workflow.ChildWorkflowOptions{
				WorkflowID: MachineID(run.Workflow, activities.BakePrefix+bake.Name), StaticSummary: "bake the layer of " + bake.Name,
				WorkflowTaskTimeout: TaskTimeout, WaitForCancellation: true,
			})
			var layer activities.Layer
			err := workflow.ExecuteChildWorkflow(ctx, BakeName, BakeInput{Bake: bake, Run: run}).Get(ctx, &layer)
			baked[bake.Name] = layer.Volume
			return err
		})
	}
	return inParallel(ctx, bakesAtOnce, jobs)
}

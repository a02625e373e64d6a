package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/drover-vm/drover/activities"
	"github.com/drover-vm/drover/internal/live"
	"github.com/drover-vm/drover/internal/plan"
)

// Result is what a stack's workflow returns.
type Result struct {
	plan.Plan
	// Roster is the inventory. Only Up has one.
	Roster *live.Roster `json:"roster,omitempty"`
}

// Up brings a stack to what the request asks for. It succeeds only when every machine is ready and the inventory is made.
func Up(ctx workflow.Context, _ activities.Request) (*Result, error) {
	in, result := thisRun(ctx), &Result{}
	err := locked(ctx, "up", func(ctx workflow.Context) error {
		outline, err := get(ctx, step{name: "plan"}, steps.PlanUp, in)
		if err != nil {
			return err
		}
		result.Plan = *outline.Plan
		// A bad image must stop the run before any machine has been removed for it.
		if err := fetchImages(ctx, outline.Images); err != nil {
			return err
		}
		if err := remove(ctx, outline.Changes); err != nil {
			return err
		}
		work, err := get(ctx, step{name: "record the stack"}, steps.Claim, in)
		if err != nil {
			return err
		}
		if err := prepareSite(ctx, work); err != nil {
			return err
		}
		warnings, err := runMachines(ctx, work.Tasks)
		result.Warnings = append(result.Warnings, warnings...)
		return err
	})
	if err != nil {
		return nil, err
	}
	if result.Roster, err = get(ctx, step{name: "inventory"}, steps.WriteInventory, in); err != nil {
		return nil, err
	}
	return result, nil
}

func fetchImages(ctx workflow.Context, images []activities.Image) error {
	var jobs []func(workflow.Context) error
	for _, image := range images {
		jobs = append(jobs, func(ctx workflow.Context) error {
			s := step{machine: image.For, name: "fetch " + image.Label, attempts: brief}
			return do(ctx, s, steps.FetchImage, activities.ImageStep{Image: image, Step: thisRun(ctx)})
		})
	}
	return sideBySide(ctx, 4, jobs)
}

// prepareSite makes what the machines share.
func prepareSite(ctx workflow.Context, work activities.Work) error {
	in := thisRun(ctx)
	uploads := func(ctx workflow.Context) error {
		// One at a time, since each edits the record.
		for _, image := range work.Images {
			s := step{machine: image.For, name: "upload " + image.Label}
			if err := do(ctx, s, steps.UploadImage, activities.ImageStep{Image: image, Step: in}); err != nil {
				return err
			}
		}
		return nil
	}
	jobs := []func(workflow.Context) error{uploads}
	for _, name := range work.Networks {
		jobs = append(jobs, func(ctx workflow.Context) error {
			return do(ctx, step{name: "network " + name}, steps.EnsureNetwork, activities.NetworkStep{Network: name, Step: in})
		})
	}
	return sideBySide(ctx, len(jobs), jobs)
}

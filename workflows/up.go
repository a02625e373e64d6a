package workflows

import (
	"slices"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/drover-vm/drover/activities"
	"github.com/drover-vm/drover/internal/live"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/record"
)

// Result is what a stack's workflow returns.
type Result struct {
	plan.Plan
	// MachineList is the inventory. Up, Replace, Start and Restart have one.
	MachineList *live.MachineList `json:"roster,omitempty"`
	// Expires is set if a ttl's timer started the Down, and the ttl had been renewed. It is the new time of expiry.
	Expires time.Time `json:"expires,omitzero"`
	// Machines is the stack's number of machines, in the same case.
	Machines int `json:"machines,omitempty"`
	// Skipped says why a Repair has not done its work.
	Skipped string `json:"skipped,omitempty"`
}

// Up brings a stack to what the request asks for. It succeeds only when every machine is ready and the inventory is made.
func Up(ctx workflow.Context, _ activities.Request) (*Result, error) { return apply(ctx, "up") }

// Replace is Up, for a request that names machines to recreate.
func Replace(ctx workflow.Context, _ activities.Request) (*Result, error) {
	return apply(ctx, "replace")
}

func apply(ctx workflow.Context, operation string) (*Result, error) {
	return operateWithInventory(ctx, operation, steps.PlanUp, func(ctx workflow.Context, outline activities.Outline, result *Result) error {
		work, err := claim(ctx, outline, result)
		if err != nil {
			if outline.HasTTL && !endsRun(err) {
				_ = do(ctx, step{name: "renew the ttl", attempts: fewAttempts}, steps.ExtendTTL, thisRun(ctx)) // the plan step has extended it once
			}
			return err
		}
		result.Unreachable = work.Unreachable
		return withHealing(ctx, work, func() error {
			return withTTL(ctx, work, func() error {
				if err := withTidying(ctx, work.Tidies, func() error { return build(ctx, outline, work, result) }); err != nil {
					return err
				}
				return dropPeers(ctx, work.Gateways)
			})
		})
	})
}

// claim removes what the plan removes, and then records everything that the stack will own.
func claim(ctx workflow.Context, outline activities.Outline, result *Result) (activities.Work, error) {
	if err := clearLeftovers(ctx, outline.Changes); err != nil {
		return activities.Work{}, err
	}
	if err := remove(ctx, outline.Changes, plan.Change.RemovesBuilder); err != nil {
		return activities.Work{}, err
	}
	// A bad image or a failed bake must stop the run before any machine has been removed for it.
	if err := fetchImages(ctx, outline.Images, result); err != nil {
		return activities.Work{}, err
	}
	baked := map[string]record.Volume{}
	if err := bakeLayers(ctx, outline.Bakes, baked); err != nil {
		return activities.Work{}, err
	}
	if slices.ContainsFunc(outline.Changes, func(c plan.Change) bool { return c.Action == plan.Rename }) {
		if err := do(ctx, step{name: "rename machines"}, steps.Rename, thisRun(ctx)); err != nil {
			return activities.Work{}, err
		}
	}
	if err := newBalancers(ctx).drain(ctx, outline.Leaving); err != nil {
		return activities.Work{}, err
	}
	if err := stopLeaving(ctx, outline.Stopping); err != nil {
		return activities.Work{}, err
	}
	if err := remove(ctx, outline.Changes, plan.Change.Removes); err != nil {
		return activities.Work{}, err
	}
	return recordStack(ctx, activities.ClaimStep{Baked: baked, PlannedAt: outline.At, Placed: plan.Placed(outline.Changes), Step: thisRun(ctx)})
}

// maxRebakes limits how often a run bakes layers that it has lost. A layer that the run has baked is held, so once is usually enough.
const maxRebakes = 3

// recordStack writes the record. If a layer was deleted after the plan had found it, it first bakes that layer.
func recordStack(ctx workflow.Context, in activities.ClaimStep) (activities.Work, error) {
	s := step{name: "record the stack"}
	for round := 0; ; round++ {
		work, err := get(ctx, s, steps.Claim, in)
		if err != nil || len(work.Bakes) == 0 {
			return work, err
		}
		if round == maxRebakes {
			return work, failed(activities.Failure{
				Machine: work.Bakes[0].For, Step: s.name, Cause: "its layer is gone or changed each time that it has been baked",
				Remedy: "stop the program that writes to the pool's volumes, and run the same command again",
			})
		}
		if err := bakeLayers(ctx, work.Bakes, in.Baked); err != nil {
			return work, err
		}
	}
}

// build creates what the record lists.
func build(ctx workflow.Context, outline activities.Outline, work activities.Work, result *Result) error {
	if err := createShared(ctx, work); err != nil {
		return err
	}
	if err := joinHosts(ctx, work.Gateways, result); err != nil {
		return err
	}
	err := runMachines(ctx, work.Tasks, limits{maxUnavailable: work.MaxUnavailable, hostCPUs: work.HostCPUs, hosts: work.Hosts}, result)
	if work.RecordsObjects && !endsRun(err) {
		err = join([]error{err, do(ctx, step{name: "record what was made"}, steps.RecordDisks, thisRun(ctx))})
	}
	if err == nil && len(work.Moves) > 0 {
		err = runMachines(ctx, work.Moves, limits{maxUnavailable: work.MaxUnavailable}, result)
	}
	if err != nil || !work.Rolls {
		return err
	}
	if err := remove(ctx, outline.Changes, func(c plan.Change) bool { return c.Rolling && c.Kind == plan.Image && !c.Cached }); err != nil {
		return err
	}
	return do(ctx, step{name: "end the roll"}, steps.EndRoll, activities.EndRollStep{Unreachable: work.Unreachable, Tidies: work.Tidies, Step: thisRun(ctx)})
}

// withTTL renews the stack's ttl before and after build. The first renewal makes sure that a stack that fails also expires.
func withTTL(ctx workflow.Context, work activities.Work, build func() error) error {
	if !work.HasTTL {
		return build()
	}
	renew := func() error { return do(ctx, step{name: "renew the ttl"}, steps.RenewTTL, thisRun(ctx)) }
	if err := renew(); err != nil {
		return err
	}
	err := build()
	if endsRun(err) {
		return err
	}
	return join([]error{err, renew()})
}

// withHealing starts or ends the stack's healer before build, so that a run that fails leaves the right one too.
func withHealing(ctx workflow.Context, work activities.Work, build func() error) error {
	if !work.Heals {
		return build()
	}
	// The new record has ended the old healer, so Ctrl-C must not skip this step.
	uncancelled, _ := workflow.NewDisconnectedContext(ctx)
	if err := do(uncancelled, step{name: "set up healing"}, steps.SetHealing, thisRun(ctx)); err != nil {
		return err
	}
	if err := build(); err != nil || slices.ContainsFunc(work.Unreachable, func(u plan.Unreachable) bool { return len(u.Machines) > 0 }) {
		return err
	}
	return do(ctx, step{name: "hand over to the healer"}, steps.MarkApplied, thisRun(ctx))
}

func fetchImages(ctx workflow.Context, images []activities.Image, result *Result) error {
	var jobs []func(workflow.Context) error
	for _, image := range images {
		jobs = append(jobs, func(ctx workflow.Context) error {
			s := step{machine: image.For, name: "fetch " + image.Label, attempts: fewAttempts}
			fetched, err := get(ctx, s, steps.FetchImage, activities.ImageStep{Image: image, Step: thisRun(ctx)})
			if fetched.Warning != "" {
				result.Warnings = append(result.Warnings, fetched.Warning)
			}
			return err
		})
	}
	return inParallel(ctx, 4, jobs)
}

// createShared creates what the machines share: images, networks and the security group.
func createShared(ctx workflow.Context, work activities.Work) error {
	in := thisRun(ctx)
	uploads := func(ctx workflow.Context) error {
		// One at a time, since each edits the record.
		for _, image := range work.Images {
			s := step{machine: image.For, name: "upload " + image.Label}
			if err := do(ctx, s, steps.UploadImage, activities.ImageStep{Image: image, Step: in}); err != nil {
				return err
			}
		}
		if len(work.Moves) == 0 {
			return nil
		}
		return do(ctx, step{name: "copy and compare the images"}, steps.CopyImages, in)
	}
	jobs := []func(workflow.Context) error{uploads}
	for _, name := range work.Networks {
		jobs = append(jobs, func(ctx workflow.Context) error {
			return do(ctx, step{name: "network " + name}, steps.EnsureNetwork, activities.NetworkStep{Network: name, Step: in})
		})
	}
	if work.SecurityGroup != "" {
		jobs = append(jobs, func(ctx workflow.Context) error {
			return do(ctx, step{name: "security group " + work.SecurityGroup}, steps.EnsureSecurityGroup, in)
		})
	}
	return inParallel(ctx, len(jobs), jobs)
}

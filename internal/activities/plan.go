package activities

import (
	"context"
	"slices"
	"time"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
)

// Outline is what a run is about to do.
type Outline struct {
	*plan.Plan
	// Images are those that the hypervisor lacks.
	Images []Image `json:"images,omitempty"`
	// Leaving is the draining that comes before the removals.
	Leaving plan.Drain `json:"leaving,omitzero"`
	// Tasks is the machines' work, in an operation that writes no record first.
	Tasks []plan.Task `json:"tasks,omitempty"`
	// Spared says that an expiry is not due after all. Expires is then the stack's new time, if it has one.
	Spared  bool      `json:"spared,omitempty"`
	Expires time.Time `json:"expires,omitzero"`
}

// Image is an image or an ISO, with the first machine that needs it.
type Image struct {
	spec.Image
	For string `json:"for"`
}

// Work is what is left to do once the stack's record lists all that it will own.
type Work struct {
	// Networks are the names of the stack's own networks.
	Networks []string    `json:"networks,omitempty"`
	Images   []Image     `json:"images,omitempty"`
	Tasks    []plan.Task `json:"tasks,omitempty"`
	// MaxUnavailable is how many machines of a group may be down before another takes its turn. 0 stands for 1.
	MaxUnavailable int `json:"maxUnavailable,omitempty"`
	// Rolls says that the record lists machines that are being replaced.
	Rolls bool `json:"rolls,omitempty"`
	// Timed says that the stack has a ttl, or had one.
	Timed bool `json:"timed,omitempty"`
}

// PlanUp compares the request with the hypervisor, and checks that the changes are possible and allowed.
func (a *Activities) PlanUp(ctx context.Context, in Step) (Outline, error) {
	return try(ctx, a, in.Run, "record", func(t *attempt) (Outline, error) {
		p, _, err := t.planUp(ctx)
		if err != nil {
			return Outline{}, err
		}
		return Outline{Plan: p, Images: t.images(p), Leaving: p.Leaving}, nil
	})
}

// PlanDown lists what the stack owns, and checks that its removal is allowed.
func (a *Activities) PlanDown(ctx context.Context, in Step) (Outline, error) {
	return try(ctx, a, in.Run, "record", func(t *attempt) (Outline, error) {
		world, err := plan.Look(ctx, t.provider, t.Stack)
		if err != nil {
			return Outline{}, err
		}
		if rec := world.Record; t.Expired != "" {
			if rec == nil || rec.ID != t.Expired {
				return Outline{Plan: &plan.Plan{}, Spared: true}, nil
			}
			if rec.Expires.IsZero() || time.Now().Before(rec.Expires) {
				return Outline{Plan: &plan.Plan{}, Spared: true, Expires: rec.Expires}, nil
			}
		}
		p := plan.Down(world)
		return Outline{Plan: p}, t.checkConsent(p)
	})
}

// Claim writes the stack's record, before anything that it lists is made.
func (a *Activities) Claim(ctx context.Context, in Step) (Work, error) {
	var work Work
	err := change(ctx, a, in.Run, "record", func(t *attempt) error {
		return a.exclusively(ctx, t, func() error {
			p, world, err := t.planUp(ctx)
			if err != nil {
				return err
			}
			// Dropping an object from the record would orphan it.
			if i := slices.IndexFunc(p.Changes, plan.Change.Removes); i >= 0 {
				return fault.Permanent("%s %s changed while the run was under way", p.Changes[i].Kind, p.Changes[i].Name).Try("run `drover up` again")
			}
			work = Work{
				Images: t.images(p), Tasks: p.Tasks, MaxUnavailable: t.Options.MaxUnavailable,
				Rolls: slices.ContainsFunc(p.Record.Machines, func(m record.Machine) bool { return m.Former != nil }),
				Timed: t.Stack.TTL > 0 || !p.Record.Expires.IsZero(),
			}
			for _, network := range p.Record.Networks {
				if !network.Borrowed() {
					work.Networks = append(work.Networks, network.Name)
				}
			}
			if world.Stored != nil && record.Encode(world.Stored) == record.Encode(p.Record) {
				return nil
			}
			return t.provider.Save(ctx, p.Record, world.Secret)
		})
	})
	return work, err
}

func (r *runState) planUp(ctx context.Context) (*plan.Plan, plan.World, error) {
	world, err := plan.Look(ctx, r.provider, r.Stack)
	if err != nil {
		return nil, world, err
	}
	p, err := plan.Up(plan.Desire{Stack: r.Stack, Texts: r.texts, Nonce: r.Workflow + r.ID, Options: r.Options}, world)
	if err != nil {
		return nil, world, err
	}
	return p, world, r.checkConsent(p)
}

func (r *runState) images(p *plan.Plan) []Image {
	var images []Image
	for _, image := range p.Uploads {
		i := slices.IndexFunc(r.Stack.Machines, func(m spec.Machine) bool {
			profile := r.Stack.ProfileOf(m)
			return profile.Image == image || profile.CDROM == image
		})
		images = append(images, Image{Image: image, For: p.Record.Machines[i].Hostname})
	}
	return images
}

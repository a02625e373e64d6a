package activities

import (
	"context"
	"slices"
	"time"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/imagecache"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
)

// Outline is what a run is about to do.
type Outline struct {
	*plan.Plan
	// Images lists the images that must be uploaded to the hypervisor.
	Images []Image `json:"images,omitempty"`
	// Bakes lists the layers that must be baked.
	Bakes []plan.Bake `json:"bakes,omitempty"`
	// At is when the plan was made. It is set only by PlanUp.
	At time.Time `json:"at,omitzero"`
	// Leaving lists the machines to drain from their load balancers before the removals.
	Leaving plan.Drain `json:"leaving,omitzero"`
	// Stopping lists the machines that must shut down before the removals.
	Stopping []plan.Task `json:"stopping,omitempty"`
	// HasTTL is true if the stack already has a ttl.
	HasTTL bool `json:"timed,omitempty"`
	// Tasks is the work for each machine. It is set only by operations that have no Claim step.
	Tasks []plan.Task `json:"tasks,omitempty"`
	// Gateways is set with Tasks.
	Gateways []plan.GatewayTask `json:"gateways,omitempty"`
	// NothingToDo is true if the run can end here: it only renewed the ttl, or it is an expiry that is no longer due.
	// For such an expiry, Expires is the stack's new expiry time, if it has one.
	NothingToDo bool      `json:"spared,omitempty"`
	Expires     time.Time `json:"expires,omitzero"`
	// Machines is the number of machines in a stack whose expiry was postponed.
	Machines int `json:"machines,omitempty"`
	// Repair is set only by PlanRepair.
	Repair *RepairOutline `json:"repair,omitempty"`
}

// Image is an image or an ISO, with the first machine that needs it.
type Image struct {
	spec.Image
	For string `json:"for"`
	// Limit is checked once the image is downloaded and its size is known.
	Limit provider.ImageLimit `json:"limit,omitzero"`
	// Pools lists the pools that need it, in a stack on several hosts.
	Pools []string `json:"pools,omitempty"`
}

func (i Image) needs(pool string) bool { return slices.Contains(i.Pools, pool) }

// Work is what remains to be done after Claim has written the stack's record.
type Work struct {
	// Bakes is set if Claim could not write the record yet. The other fields are then empty.
	Bakes []plan.Bake `json:"bakes,omitempty"`
	// Networks are the names of the stack's own networks.
	Networks []string    `json:"networks,omitempty"`
	Images   []Image     `json:"images,omitempty"`
	Tasks    []plan.Task `json:"tasks,omitempty"`
	// SecurityGroup is the name of the stack's own security group, if it has one.
	SecurityGroup string `json:"securityGroup,omitempty"`
	// MaxUnavailable is how many machines of a group may be down at the same time. 0 means 1.
	MaxUnavailable int `json:"maxUnavailable,omitempty"`
	// HostCPUs counts the CPUs of the hypervisor, or of an average host. It is 0 if that number is not known.
	HostCPUs int `json:"hostCPUs,omitempty"`
	// Hosts counts the hosts on which there is work. It is 0 for a stack on one hypervisor.
	Hosts int `json:"hosts,omitempty"`
	// Gateways come before Tasks.
	Gateways []plan.GatewayTask `json:"gateways,omitempty"`
	// Moves come after Tasks. Tidies is true if machines move, or a host leaves the stack.
	Moves  []plan.Task `json:"moves,omitempty"`
	Tidies bool        `json:"tidies,omitempty"`
	// Unreachable replaces that of the run's first plan.
	Unreachable []plan.Unreachable `json:"unreachable,omitempty"`
	// Rolls is true if the record lists machines that are being replaced.
	Rolls bool `json:"rolls,omitempty"`
	// HasTTL is true if the stack has a ttl, or had one before this run.
	HasTTL bool `json:"timed,omitempty"`
	// Heals is true if the stack has `heal`, or had it before this run.
	Heals bool `json:"heals,omitempty"`
	// RecordsObjects is true if the run must call RecordDisks: it creates extra disks, or objects whose IDs must be recorded.
	RecordsObjects bool `json:"newDisks,omitempty"`
}

// PlanUp compares the request with the hypervisor, and checks that the changes are possible and allowed.
// It first extends the stack's ttl, so that the stack does not expire because the plan failed. It also creates or starts the pool.
func (a *Activities) PlanUp(ctx context.Context, in Step) (Outline, error) {
	return a.renewAndPlan(ctx, in, func(t *attempt) (Outline, error) {
		now := time.Now().UTC()
		p, actual, err := t.planUp(ctx, ClaimStep{PlannedAt: now})
		if err != nil {
			return Outline{}, err
		}
		if err := a.holdCachedImages(ctx, t, p, actual); err != nil {
			return Outline{}, err
		}
		return Outline{Plan: p, Images: t.images(p), Bakes: p.Bakes, At: now, Leaving: p.Leaving, Stopping: p.Stopping}, t.recordIDs(ctx, actual)
	})
}

// holdCachedImages keeps the cached images that a plan counts on until the record lists them. Without that, a prune could remove a layer
// while the run removes the machines that it replaces, and the bake that then follows could fail.
func (a *Activities) holdCachedImages(ctx context.Context, t *attempt, p *plan.Plan, actual plan.Actual) error {
	added := plan.Dropped(p.Record, actual.Stored)
	volumes := slices.DeleteFunc(added, func(v record.Volume) bool { return actual.Cache.Find(v) == nil })
	for _, bake := range p.Bakes {
		if base := actual.Cache.Base(record.PoolOn(bake.Host.Name, plan.BuilderTarget(t.Stack.Target, bake).Pool), bake.Edition); base != nil {
			volumes = append(volumes, base.Volume)
		}
	}
	if len(volumes) == 0 {
		return nil
	}
	return a.withCache(ctx, t, func(c imagecache.Locked) error {
		cache, err := c.Load(ctx)
		for _, v := range volumes {
			if image := cache.Find(v); image != nil && image.Usable && err == nil { // If it is gone, Claim plans again.
				err = c.Hold(ctx, image.CachedImage, t.hold())
			}
		}
		return err
	})
}

// renewAndPlan extends the stack's ttl, and then calls makePlan, unless the run only renews the ttl.
func (a *Activities) renewAndPlan(ctx context.Context, in Step, makePlan func(*attempt) (Outline, error)) (Outline, error) {
	return try(ctx, a, in.Run, "record", func(t *attempt) (Outline, error) {
		hasTTL, err := a.extendTTL(ctx, t)
		if err != nil {
			return Outline{}, err
		}
		if t.Options.OnlyRenew {
			return Outline{Plan: &plan.Plan{}, NothingToDo: true}, nil
		}
		outline, err := makePlan(t)
		outline.HasTTL = hasTTL
		return outline, err
	})
}

// PlanDown lists what the stack owns, and checks that its removal is allowed.
func (a *Activities) PlanDown(ctx context.Context, in Step) (Outline, error) {
	return try(ctx, a, in.Run, "record", func(t *attempt) (Outline, error) {
		options := t.Options
		if t.Expired != "" {
			if outline, err := a.skipUnlessExpired(ctx, t); outline.NothingToDo || err != nil {
				return outline, err
			}
			options.Grace, options.Force = plan.DefaultGrace, true // An expiry has no user who could add --force.
		}
		actual, err := t.observe(ctx)
		if err != nil {
			return Outline{}, err
		}
		p, err := plan.Down(options, actual)
		if err != nil {
			return Outline{}, err
		}
		if err := t.checkConsent(p); err != nil {
			return Outline{}, err
		}
		if err := a.endHealing(ctx, t, actual.Stored); err != nil {
			return Outline{}, err
		}
		return Outline{Plan: p, Stopping: p.Stopping}, t.recordIDs(ctx, actual)
	})
}

// ClaimStep is the input of Claim.
type ClaimStep struct {
	// Baked has the layers that the run's bakes have returned, by the bake's name.
	Baked map[string]record.Volume `json:"baked,omitempty"`
	// PlannedAt is the Outline's At. A layer that was young enough then stays so, because machines may have been removed since.
	PlannedAt time.Time `json:"plannedAt,omitzero"`
	// Placed has the hosts that the Outline has chosen. See plan.Placed.
	Placed map[string]string `json:"placed,omitempty"`
	// Layer is set for a builder. It is the layer to make.
	Layer Layer `json:"layer,omitzero"`
	Step
}

// Claim writes the stack's record. It runs before any object in the record is created.
// If a layer that the plan counted on has been deleted, Claim writes nothing, and returns only the Bakes.
func (a *Activities) Claim(ctx context.Context, in ClaimStep) (Work, error) {
	var work Work
	err := change(ctx, a, in.Run, "record", func(t *attempt) error {
		return a.withCache(ctx, t, func(cache imagecache.Locked) error {
			p, actual, err := t.planUp(ctx, in)
			if err != nil {
				return err
			}
			if err := checkNothingToRemove(p, in.Placed); err != nil {
				return err
			}
			if work.Bakes = p.Bakes; len(p.Bakes) > 0 {
				return nil
			}
			if work = t.work(p); actual.Stored == nil {
				p.Record.Created = time.Now().UTC()
			}
			if healing := p.Record.Heal; healing != nil {
				healing.By, healing.Workflow = t.Holder, t.Workflow
			}
			work.Heals = p.Record.Heal != nil || actual.Stored != nil && actual.Stored.Heal != nil
			work.HostCPUs = actual.Survey.CPUs / max(1, len(actual.Survey.Hosts)-len(p.Unreachable))
			if _, _, err := cache.Release(ctx, t.Stack.Name, p.Record, plan.Dropped(actual.Stored, p.Record), plan.KeepLayers); err != nil {
				return err
			}
			if err := cache.FinishUploads(ctx, actual.Cache, p.Record); err != nil {
				return err
			}
			if err := cache.Confirm(); err != nil {
				return err
			}
			return t.provider.Store.Save(ctx, p.Record, actual.Secret)
		})
	})
	return work, err
}

// checkNothingToRemove fails if a plan still removes something: dropping an object from the record would orphan it.
// It lets pass the moves that an earlier attempt of the same step has recorded, for which nothing exists yet.
func checkNothingToRemove(p *plan.Plan, placed map[string]string) error {
	for _, c := range p.Changes {
		if isOwnMove := c.Unfinished && placed[c.Name] == c.Host; c.Removes() && !isOwnMove {
			return fault.Permanent("%s %s changed during the run", c.Kind, c.Name).Try("run the same command again")
		}
	}
	return nil
}

func (r *runState) work(p *plan.Plan) Work {
	work := Work{
		Images: r.images(p), Tasks: p.Tasks, MaxUnavailable: r.Options.MaxUnavailable,
		Rolls: slices.ContainsFunc(p.Record.Machines, func(m record.Machine) bool { return m.Replaces != nil }),
		Moves: p.Moves, Gateways: p.Gateways, Unreachable: p.Unreachable,
		Tidies: len(p.Moves) > 0 || slices.ContainsFunc(p.Changes, func(c plan.Change) bool { return c.Kind == plan.HostKind && c.Action == plan.Remove }),
		HasTTL: r.Stack.TTL > 0 || !p.Record.Expires.IsZero(),
		RecordsObjects: r.provider.Capabilities.AssignsIDs && len(p.Changes) > 0 ||
			slices.ContainsFunc(p.Record.Machines, func(m record.Machine) bool { return len(m.MadeDisks) < len(m.Disks) }),
	}
	busy := map[string]bool{}
	for _, c := range p.Changes {
		if c.Kind == plan.Machine && c.Host != "" {
			busy[c.Host] = true
		}
	}
	work.Hosts = len(busy)
	if group := p.Record.SecurityGroup; group != nil {
		work.SecurityGroup = group.Name
	}
	for _, network := range p.Record.Networks {
		if !network.Borrowed() {
			work.Networks = append(work.Networks, network.Name)
		}
	}
	return work
}

func (t *attempt) planWithPoolsAsTheyAre(ctx context.Context, in ClaimStep) (p *plan.Plan, actual plan.Actual, err error) {
	if actual, err = t.observe(ctx); err != nil {
		p, err = plan.StartPoolsFirst(actual, err)
	} else {
		p, err = t.planFor(ctx, actual, in)
	}
	if err != nil {
		return nil, actual, err
	}
	return p, actual, t.checkConsent(p)
}

func (t *attempt) planFor(ctx context.Context, actual plan.Actual, in ClaimStep) (*plan.Plan, error) {
	desired := plan.Desired{Stack: t.Stack, Texts: t.texts, Nonce: t.nonce(), Options: t.Options, Baked: in.Baked, Now: in.PlannedAt}
	desired.Placed = in.Placed
	if t.bakesFor != nil {
		if err := t.describeBuilder(ctx, &desired, actual.Secret, in.Layer); err != nil {
			return nil, err
		}
	}
	return t.planner.Up(ctx, desired, actual, t.reportImage)
}

func (r *runState) images(p *plan.Plan) []Image {
	var images []Image
	for _, image := range p.Uploads {
		i := slices.IndexFunc(r.Stack.Machines, func(m spec.Machine) bool {
			profile := r.Stack.ProfileOf(m)
			return profile.Image == image || profile.CDROM == image
		})
		if i < 0 { // It is the gateways' image.
			i = len(p.Record.Machines)
		}
		images = append(images, Image{Image: image, For: p.Record.WithGateways()[i].Hostname, Limit: p.ImageLimits[image]})
		if len(r.Stack.Target.Hosts) > 0 {
			images[len(images)-1].Pools = p.UploadPools[image]
		}
	}
	return images
}

package activities

// The steps of a bake work on its builder, which is a stack of its own. See plan.BuilderStack.

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/drover-vm/drover/internal/imagecache"
	"github.com/drover-vm/drover/internal/live"
	"github.com/drover-vm/drover/internal/locks"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/seal"
)

// BakePrefix starts the name of a bake in its workflow's ID and in the progress display, as in "bake:web".
const BakePrefix = "bake:"

// BakeRun is the part of a Run that turns it into the run of a builder.
type BakeRun struct {
	plan.Bake
	// Try differs each time that a builder is created.
	Try string `json:"try,omitempty"`
}

// Layer is the result of FindLayer.
type Layer struct {
	Volume record.Volume `json:"volume"`
	// Content identifies the image that the layer is baked on.
	Content string `json:"content"`
	// Cached is true if the layer exists. Otherwise Volume is the name that it will get.
	Cached bool `json:"cached,omitempty"`
}

// FindLayer looks for a layer that another run has baked since the plan was made, and holds it for this run.
// It first removes any builder that an earlier try has left, since no one knows what that has done.
func (a *Activities) FindLayer(ctx context.Context, in Step) (layer Layer, err error) {
	err = change(ctx, a, in.Run, "record", func(t *attempt) error {
		if err := imagecache.RemoveBuilder(ctx, t.provider, t.Stack.Name, a.cacheLock(t, t.provider)); err != nil {
			return err
		}
		actual, err := t.observe(ctx)
		if err != nil {
			return err
		}
		var edition string
		if layer.Content, edition, err = t.contentToBakeOn(ctx, actual); err != nil {
			return err
		}
		var rec *record.Record
		if i := slices.IndexFunc(actual.Others, func(r *record.Record) bool { return r.Stack == t.bakesFor.Name }); i >= 0 {
			rec = actual.Others[i]
		}
		query, pool := t.Bake.LayerQuery, t.Stack.Target.Pool
		query.Edition = layer.Content
		layer.Volume = record.Volume{Pool: pool, Name: plan.LayerName(layer.Content, query.Steps, t.nonce())}
		return a.withCache(ctx, t, func(c imagecache.Locked) error {
			cache, err := c.Load(ctx)
			found := cache.Layer(pool, query, plan.TrustedOwners(t.bakesFor, rec, t.bakesFor.Profiles[t.Bake.Profile].Bake))
			if err != nil || found == nil {
				return err
			}
			layer.Volume, layer.Cached = found.Volume, true
			found.AddEdition(edition)
			return c.Hold(ctx, found.CachedImage, t.holdForStack())
		})
	})
	return layer, err
}

// contentToBakeOn identifies the builder's image. It needs the image's file only if the cache does not have the image.
func (t *attempt) contentToBakeOn(ctx context.Context, actual plan.Actual) (content, edition string, err error) {
	want, pool := t.Stack.Profiles[0].Image, t.Stack.Target.Pool
	if want.Existing != "" {
		return plan.BorrowedContent(actual.Survey.Images, record.Volume{Pool: pool, Name: want.Existing}), "", nil
	}
	if base := actual.Cache.Base(pool, t.Bake.Edition); base != nil && base.Content != "" {
		return base.Content, t.Bake.Edition, nil
	}
	file, content, err := t.fetchWithContent(ctx, Image{Image: want})
	return content, file.Edition, err
}

// describeBuilder completes what a builder asks for. It fails if the bake's local files are no longer those that were planned with.
func (t *attempt) describeBuilder(ctx context.Context, desired *plan.Desired, secret record.Secret, layer Layer) error {
	trees, err := t.planner.Trees(ctx, t.Stack, t.texts, t.Stack.Profiles...)
	if err != nil {
		return err
	}
	if plan.StepsDigest(t.bakesFor.Profiles[t.Bake.Profile].Bake.Steps, t.texts, live.Digests(trees)) != t.Bake.Steps {
		return localFileChanged()
	}
	desired.Builder = &record.Builder{For: t.bakesFor.Name, Lease: t.stackLock().Lease.ID, Layer: layer.Volume}
	desired.Editions = map[string]string{plan.ImageKey(secret, t.texts, t.Stack.Profiles[0].Image): layer.Content}
	return nil
}

// holdForStack returns the hold that lasts until the run of the stack that needs the layer ends.
func (r *runState) holdForStack() record.Hold {
	return record.Hold{Lock: r.bakesFor.Name, Lease: r.stackRun().leaseID(r.bakesFor.Name)}
}

// LayerStep is the input of SaveLayer.
type LayerStep struct {
	Layer Layer `json:"layer"`
	Step
}

// SaveLayer makes the disk of a builder that is clean and off into a layer, and removes the machine. The layer counts as finished
// only after that, so that nothing can write to a layer that is in use.
func (a *Activities) SaveLayer(ctx context.Context, in LayerStep) error {
	return change(ctx, a, in.Run, "record", func(t *attempt) error {
		s, err := t.stack(ctx)
		if err != nil {
			return err
		}
		if !s.Record.Builder.Saved {
			if err := a.takeRootDisk(ctx, t, s, in.Layer); err != nil {
				return err
			}
		}
		if err := t.provider.Driver.Remove(ctx, s.Record, &s.Record.Machines[0]); err != nil {
			return err
		}
		return a.withCache(ctx, t, func(c imagecache.Locked) error { return t.publishLayer(ctx, c, in.Layer.Volume) })
	})
}

// takeRootDisk gives the cache an unfinished entry for the layer, and takes the layer out of what the builder owns.
func (a *Activities) takeRootDisk(ctx context.Context, t *attempt, s *live.Stack, layer Layer) error {
	m := &s.Record.Machines[0]
	state, err := t.provider.Driver.Inspect(ctx, m)
	if err != nil {
		return err
	}
	entries, err := t.provider.Store.CachedImages(ctx)
	if err != nil {
		return err
	}
	// A provider may have to delete the machine to save its disk. The entry then shows that an earlier attempt found it clean and off.
	begun := state.Power == provider.Absent && m.Root != "" && m.Root != layer.Volume.Name &&
		slices.ContainsFunc(entries, func(e *record.CachedImage) bool { return e.Volume == layer.Volume })
	if !begun && (!state.Progress.Cleaned || state.Power != provider.Stopped) {
		return startOver("the machine is " + string(state.Power) + ", and not clean and off")
	}
	entry := &record.CachedImage{
		Volume: layer.Volume, Label: t.Stack.Profiles[0].Image.Label, Owner: t.Stack.Owner, Created: time.Now().UTC(),
		Content: layer.Content, Steps: t.Bake.Steps, Holds: []record.Hold{t.holdForStack()},
	}
	if base := s.Record.Base(m.Image); base != nil {
		if err := t.describeParent(ctx, entry, base); err != nil {
			return err
		}
	}
	if err := a.withCache(ctx, t, func(c imagecache.Locked) error { return c.Save(ctx, entry) }); err != nil {
		return err
	}
	if err := t.provider.Driver.SaveLayer(ctx, m, layer.Volume); err != nil {
		return err
	}
	if s.Record.Builder.Saved = true; m.Root == layer.Volume.Name {
		m.Root = ""
	}
	if err := t.checkLock(ctx); err != nil {
		return err
	}
	return t.provider.Store.Save(ctx, s.Record, s.Secret)
}

// describeParent adds to a layer's entry what is known of the image that it was baked on.
func (t *attempt) describeParent(ctx context.Context, entry *record.CachedImage, base *record.Base) error {
	described, err := t.provider.Driver.DescribeImages(ctx, *base)
	if err != nil {
		return err
	}
	if base.Borrowed && plan.BorrowedContent(described, base.Volume) != entry.Content {
		return startOver("volume " + base.Volume.Name + " has changed")
	}
	if t.provider.Capabilities.Overlays {
		entry.Parent = &record.Parent{Volume: base.Volume, Format: base.Format, Size: base.Size, Version: described[base.Volume].Version}
	}
	entry.Content = cmp.Or(base.Content, entry.Content)
	return nil
}

// publishLayer lets stacks use a layer, and removes the older layers of the same bake that nothing uses.
func (t *attempt) publishLayer(ctx context.Context, c imagecache.Locked, volume record.Volume) error {
	cache, err := c.Load(ctx)
	if err != nil {
		return err
	}
	layer := cache.Find(volume)
	if layer == nil || layer.Unreadable != nil {
		return startOver("the layer was removed before it was finished")
	}
	if layer.Version == "" {
		if base := cache.Base(volume.Pool, layer.Content); base != nil {
			layer.Editions = base.Editions
		}
		if err := imagecache.Finish(ctx, c.Driver, layer.CachedImage); err != nil {
			return err
		}
		if err := c.Save(ctx, layer.CachedImage); err != nil {
			return err
		}
	}
	older := slices.DeleteFunc(cache, func(c *plan.Cached) bool {
		return c == layer || c.Steps != layer.Steps || c.Content != layer.Content || c.Owner != layer.Owner
	})
	_, _, err = c.Release(ctx, "", nil, older.Volumes(), plan.KeepLayers)
	return err
}

// RemoveBuilder removes the run's builder, whether or not its bake has succeeded.
func (a *Activities) RemoveBuilder(ctx context.Context, in Step) error {
	return change(ctx, a, in.Run, "record", func(t *attempt) error {
		// A cancelled workflow does not wait for an attempt that has timed out. That attempt may still be creating the machine.
		unlock, err := a.busy.lock(ctx, in.Run.scope()+" machine "+t.Stack.Machines[0].Hostname)
		if err != nil {
			return err
		}
		defer unlock()
		return imagecache.RemoveBuilder(ctx, t.provider, t.Stack.Name, a.cacheLock(t, t.provider))
	})
}

// removeOldBuilder removes a builder that an earlier run of this stack has left. That run is over, since this one has the stack's lock.
func (a *Activities) removeOldBuilder(ctx context.Context, t *attempt, c plan.Change) error {
	host, err := t.provider.On(c.Host)
	if err != nil {
		return err
	}
	rec, _, err := host.Store.Load(ctx, c.Name)
	if err != nil {
		return err
	}
	lock, err := a.withLeaseDetails(ctx, t.lock(c.Name, locks.ShortTerm), "down")
	if err != nil {
		return err
	}
	if lock.Store = host.Store; rec == nil || rec.Builder == nil || rec.Builder.For != t.Stack.Name {
		return lock.Release(ctx) // An earlier attempt may have taken it.
	}
	if err := host.Store.Release(ctx, c.Name, rec.Builder.Lease); err != nil {
		return err
	}
	_, err = imagecache.RemoveDeadBuilder(ctx, host, lock, a.cacheLock(t, host))
	return err
}

const (
	// maxBakeLog is how many bytes of a failed builder's log are kept.
	maxBakeLog     = 8 << 10
	bakeLogTimeout = 20 * time.Second
)

// BakeLog is the end of a log of a builder that has failed. It is sealed, because a command may print anything.
type BakeLog struct {
	// Name says which log it is, such as "console".
	Name   string   `json:"name"`
	Sealed seal.Box `json:"sealed"`
}

// BakeLogStep is the input of ReadBakeLog.
type BakeLogStep struct {
	// Failed names the step that has failed.
	Failed string `json:"failed"`
	Step
}

// ReadBakeLog returns the log that best explains why a builder has failed at a step. It must run before the builder is removed.
func (a *Activities) ReadBakeLog(ctx context.Context, in BakeLogStep) (*BakeLog, error) {
	return try(ctx, a, in.Run, "log", func(t *attempt) (*BakeLog, error) {
		s, err := t.stack(ctx)
		if err != nil {
			return nil, err
		}
		ctx, cancel := context.WithTimeout(ctx, bakeLogTimeout)
		defer cancel()
		name, text := s.FailureLog(ctx, &s.Record.Machines[0], in.Failed, t.Token())
		if len(text) > maxBakeLog {
			_, text, _ = strings.Cut(text[len(text)-maxBakeLog:], "\n")
		}
		log := &BakeLog{Name: name, Sealed: seal.NewBox()}
		log.Sealed.Put(a.engine.SealKey(), seal.Code, text)
		return log, nil
	})
}

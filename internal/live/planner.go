package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/drover-vm/drover/internal/image"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/session"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/internal/tree"
)

// Planner plans a stack using the current content of its images and local files. Package plan cannot do that, because it does no I/O.
// A Planner checks each image only once, so that all the plans of one run agree.
type Planner struct {
	Env session.Env
	// Images is used only if it is also a provider.Hasher.
	Images provider.Images
	// BakesFor is set if the planner is for a builder. It is the stack that needs the layer.
	BakesFor *spec.Stack

	mu    sync.Mutex
	known map[spec.Image]image.Edition

	scanning sync.Mutex
	trees    map[seal.Ref]*tree.Tree
}

// Up is like plan.Up, but first finds the current content version of the images and local files. report may be nil.
func (p *Planner) Up(ctx context.Context, desired plan.Desired, actual plan.Actual, report func(image.Progress)) (*plan.Plan, error) {
	trees, err := p.Trees(ctx, desired.Stack, desired.Texts, desired.Stack.Profiles...)
	if err != nil {
		return nil, err
	}
	desired.Digests, desired.Now = Digests(trees), cmp.Or(desired.Now, time.Now().UTC())
	result, err := p.withContentVersions(ctx, desired, actual, report)
	if err != nil {
		return nil, err
	}
	// The size of a download is known only once the run has fetched it, which is still before any change.
	for _, want := range result.Uploads {
		limit, limited := result.ImageLimits[want]
		if !limited || !want.Local {
			continue
		}
		file, err := image.Fetch(ctx, p.Env, image.Source{Location: desired.Texts[want.Source], SHA256: want.SHA256}, report)
		if err != nil {
			continue // The run's FetchImage step reports this error.
		}
		if err := limit.Check(want.Label, file.VirtualSize); err != nil {
			return nil, err
		}
	}
	return result, nil
}

// withContentVersions plans with the images' current content versions. It checks each local file that has a copy in the pool.
// It checks a URL or catalog name only if a new machine would otherwise get an old copy, or if the cache may save its upload.
func (p *Planner) withContentVersions(ctx context.Context, desired plan.Desired, actual plan.Actual, report func(image.Progress)) (*plan.Plan, error) {
	if actual.Record != nil {
		actual.Record = new(*actual.Record)
		actual.Record.Bases = slices.Clone(actual.Record.Bases)
	}
	c := versionCheck{Planner: p, desired: desired, actual: actual, report: report}
	c.desired.Editions = map[string]string{}
	maps.Copy(c.desired.Editions, desired.Editions)
	for _, profile := range desired.Stack.Profiles {
		for _, want := range []spec.Image{profile.Image, profile.CDROM} {
			if want.Local && c.hasCopy(want) {
				if err := c.check(ctx, want); err != nil {
					return nil, err
				}
			}
		}
	}
	result, err := plan.Up(c.desired, actual)
	if err != nil {
		return nil, err
	}
	checkedSoFar := len(c.desired.Editions)
	for _, want := range slices.Concat(result.Reused, slices.DeleteFunc(slices.Clone(result.Uploads), c.cannotBeCached)) {
		if err := c.check(ctx, want); err != nil {
			return nil, err
		}
	}
	if len(c.desired.Editions) > checkedSoFar {
		if result, err = plan.Up(c.desired, actual); err != nil {
			return nil, err
		}
	}
	result.Warnings = append(result.Warnings, c.warnings...)
	return result, nil
}

// versionCheck collects the content versions for one plan.
type versionCheck struct {
	*Planner
	desired  plan.Desired
	actual   plan.Actual
	report   func(image.Progress)
	warnings []string
}

func (c *versionCheck) source(want spec.Image) string {
	return plan.ImageKey(c.actual.Secret, c.desired.Texts, want)
}

// hasCopy reports whether the stack has a copy of the image, or a layer that was baked on it.
func (c *versionCheck) hasCopy(want spec.Image) bool {
	source := c.source(want)
	return c.actual.Record != nil && slices.ContainsFunc(c.actual.Record.Bases, func(b record.Base) bool { return b.Source() == source })
}

// cannotBeCached reports whether it is useless to look for an image in the cache. Some servers can be checked only by a download,
// so a plan does not ask them unless the cache has an image of that name. The run still finds an equal image, once it has the file.
func (c *versionCheck) cannotBeCached(want spec.Image) bool {
	return !slices.ContainsFunc(c.actual.Cache, func(cached *plan.Cached) bool { return cached.Usable && (want.Local || cached.Label == want.Label) })
}

func (c *versionCheck) check(ctx context.Context, want spec.Image) error {
	source := c.source(want)
	// If the stack file gives a sha256, different content counts as a different image, so there is nothing to check.
	if _, checked := c.desired.Editions[source]; checked || want.Source == "" || want.SHA256 != "" {
		return nil
	}
	version, err := c.identify(ctx, want, c.desired.Texts[want.Source], c.report)
	if c.desired.Editions[source] = version.ID; !c.hasCopy(want) {
		return ctx.Err() // The run has to fetch the image, and then reports what is wrong with it.
	}
	if version.Warning != "" {
		c.warnings = append(c.warnings, version.Warning)
	}
	if err == nil && want.Local && version.ID != "" {
		err = c.identifyCopies(ctx, c.actual, source)
	}
	return err
}

// identify returns an image's content version. The ID is empty if it cannot be found out, and the copy in the pool is then used.
func (p *Planner) identify(ctx context.Context, want spec.Image, location string, report func(image.Progress)) (image.Edition, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if version, ok := p.known[want]; ok {
		return version, nil
	}
	version, err := image.Identify(ctx, p.Env, image.Source{Location: location}, report)
	switch {
	case want.Local && errors.Is(err, fs.ErrNotExist): // The file is not needed once it has been uploaded.
	case want.Local && errors.Is(err, fs.ErrPermission):
		version.Warning = fmt.Sprintf("image %s cannot be read, so Drover uses the copy in the pool and cannot tell whether the file has changed", want.Label)
	case err != nil:
		return version, err
	case version.ID == "":
		version.Warning = fmt.Sprintf("the server of image %s is unreachable, so new machines get the copy in the pool, which may be old", want.Label)
	}
	if p.known == nil {
		p.known = map[spec.Image]image.Edition{}
	}
	p.known[want] = version
	return version, nil
}

// identifyCopies finds the content version of the bases that were recorded in format 1, which does not store it.
// It reads each volume once, and caches the hash.
func (p *Planner) identifyCopies(ctx context.Context, actual plan.Actual, source string) error {
	hasher, ok := p.Images.(provider.Hasher)
	for i := range actual.Record.Bases {
		base := &actual.Record.Bases[i]
		if !ok || base.Source() != source || base.Edition != "" || !base.Complete || !actual.Survey.Has(base.Volume) {
			continue
		}
		sum, err := image.Remember(p.Env, "volume "+actual.Record.ID+" "+base.Key+" "+base.Volume.Name, func() (string, error) { return hasher.SHA256(ctx, base.Volume) })
		if err != nil {
			return err
		}
		base.Edition = "sha256:" + sum
	}
	return nil
}

package live

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"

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
	desired.Digests = Digests(trees)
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
// It checks a URL or catalog name only if a new machine would otherwise get an old copy.
func (p *Planner) withContentVersions(ctx context.Context, desired plan.Desired, actual plan.Actual, report func(image.Progress)) (*plan.Plan, error) {
	if actual.Record == nil {
		return plan.Up(desired, actual)
	}
	rec := *actual.Record
	rec.Bases, actual.Record, desired.Editions = slices.Clone(rec.Bases), &rec, map[string]string{}
	var warnings []string
	check := func(want spec.Image) error {
		source := plan.ImageKey(actual.Secret, desired.Texts, want)
		_, checked := desired.Editions[source]
		// If the stack file gives a sha256, different content counts as a different image, so there is nothing to check.
		if checked || want.Source == "" || want.SHA256 != "" || !slices.ContainsFunc(rec.Bases, func(b record.Base) bool { return b.Source() == source }) {
			return nil
		}
		version, err := p.identify(ctx, want, desired.Texts[want.Source], report)
		if desired.Editions[source] = version.ID; version.Warning != "" {
			warnings = append(warnings, version.Warning)
		}
		if err == nil && want.Local && version.ID != "" {
			err = p.identifyCopies(ctx, actual, source)
		}
		return err
	}
	for _, profile := range desired.Stack.Profiles {
		for _, want := range []spec.Image{profile.Image, profile.CDROM} {
			if want.Local {
				if err := check(want); err != nil {
					return nil, err
				}
			}
		}
	}
	result, err := plan.Up(desired, actual)
	if err != nil {
		return nil, err
	}
	checkedSoFar := len(desired.Editions)
	for _, want := range result.Reused {
		if err := check(want); err != nil {
			return nil, err
		}
	}
	if len(desired.Editions) > checkedSoFar {
		if result, err = plan.Up(desired, actual); err != nil {
			return nil, err
		}
	}
	result.Warnings = append(result.Warnings, warnings...)
	return result, nil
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

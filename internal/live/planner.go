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
	"github.com/drover-vm/drover/internal/session"
	"github.com/drover-vm/drover/internal/spec"
)

// Planner plans a stack with the content that its images have now. Package plan cannot do that, since it reads no file and asks no server.
// A Planner checks each image only once, so that all the plans of one run agree.
type Planner struct {
	Env session.Env
	// Images is used only if it is also a provider.Hasher.
	Images provider.Images

	mu    sync.Mutex
	known map[spec.Image]image.Edition
}

// Up is plan.Up, with what the images hold now. report may be nil.
func (p *Planner) Up(ctx context.Context, desired plan.Desired, actual plan.Actual, report func(image.Progress)) (*plan.Plan, error) {
	result, err := p.withEditions(ctx, desired, actual, report)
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
			continue // the run's own fetch says why
		}
		if err := limit.Check(want.Label, file.VirtualSize); err != nil {
			return nil, err
		}
	}
	return result, nil
}

// withEditions checks each local file that the pool has a copy of. It checks a URL or catalog name only if a new machine would
// otherwise get an old copy.
func (p *Planner) withEditions(ctx context.Context, desired plan.Desired, actual plan.Actual, report func(image.Progress)) (*plan.Plan, error) {
	if actual.Record == nil {
		return plan.Up(desired, actual)
	}
	rec := *actual.Record
	rec.Bases, actual.Record, desired.Editions = slices.Clone(rec.Bases), &rec, map[string]string{}
	var warnings []string
	check := func(want spec.Image) error {
		source := plan.ImageKey(actual.Secret, desired.Texts, want)
		_, checked := desired.Editions[source]
		// With a sha256 in the stack file, other content is another image.
		if checked || want.Source == "" || want.SHA256 != "" || !slices.ContainsFunc(rec.Bases, func(b record.Base) bool { return b.Source() == source }) {
			return nil
		}
		edition, err := p.identify(ctx, want, desired.Texts[want.Source], report)
		if desired.Editions[source] = edition.ID; edition.Warning != "" {
			warnings = append(warnings, edition.Warning)
		}
		if err == nil && want.Local && edition.ID != "" {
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

// identify returns an empty ID if the content cannot be known. The copy in the pool then serves.
func (p *Planner) identify(ctx context.Context, want spec.Image, location string, report func(image.Progress)) (image.Edition, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if edition, ok := p.known[want]; ok {
		return edition, nil
	}
	edition, err := image.Identify(ctx, p.Env, image.Source{Location: location}, report)
	switch {
	case want.Local && errors.Is(err, fs.ErrNotExist): // a file is needed only until it is in the pool
	case want.Local && errors.Is(err, fs.ErrPermission):
		edition.Warning = fmt.Sprintf("image %s cannot be read, so Drover uses the copy in the pool and cannot tell whether the file has changed", want.Label)
	case err != nil:
		return edition, err
	case edition.ID == "":
		edition.Warning = fmt.Sprintf("the server of image %s is out of reach, so new machines get the copy in the pool, which may be old", want.Label)
	}
	if p.known == nil {
		p.known = map[spec.Image]image.Edition{}
	}
	p.known[want] = edition
	return edition, nil
}

// identifyCopies gives an edition to the bases that were recorded in format 1, which has none. It reads each volume back once.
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

package plan

import (
	"context"
	"slices"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
)

// Look gathers the World that a plan for s needs. It is this package's only reader of a provider.
func Look(ctx context.Context, p provider.Provider, s *spec.Stack) (World, error) {
	stored, secret, err := p.Load(ctx, s.Name)
	if err != nil {
		return World{}, err
	}
	rec, err := provider.Standing(ctx, p, stored)
	if err != nil {
		return World{}, err
	}
	if rec == nil {
		secret = record.NewSecret()
	}
	records, err := p.List(ctx)
	if err != nil {
		return World{}, err
	}
	survey, err := p.Survey(ctx, provider.Query{Record: rec, Pool: s.Target.Pool, Borrowed: borrowed(s), Profiles: s.Profiles})
	if err != nil {
		return World{}, err
	}
	others := slices.DeleteFunc(records, func(r *record.Record) bool { return r.Stack == s.Name })
	return World{Record: rec, Stored: stored, Secret: secret, Others: others, Survey: survey}, nil
}

// borrowed lists the volumes that the stack's images borrow.
func borrowed(s *spec.Stack) []record.Volume {
	var volumes []record.Volume
	for _, profile := range s.Profiles {
		for _, image := range []spec.Image{profile.Image, profile.CDROM} {
			if image.Existing != "" {
				volumes = append(volumes, record.Volume{Pool: s.Target.Pool, Name: image.Existing})
			}
		}
	}
	return volumes
}

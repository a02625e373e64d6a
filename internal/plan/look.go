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
	world := World{Name: s.Name, Record: rec, Stored: stored, Secret: secret, KeyLost: rec != nil && secret.Lost(), OwnedBy: OwnedBy(rec, s.Owner)}
	if secret.Lost() {
		world.Secret = record.NewSecret()
	}
	records, err := p.List(ctx)
	if err != nil {
		return World{}, err
	}
	world.Others = slices.DeleteFunc(records, func(r *record.Record) bool { return r.Stack == s.Name })
	world.Survey, err = p.Survey(ctx, provider.Query{
		Record: rec, Stack: s.Name, Pool: s.Target.Pool, Borrowed: borrowed(s), Profiles: s.Profiles,
		Sources: len(s.SSHFrom) == 0 && slices.ContainsFunc(s.Profiles, func(profile spec.Profile) bool { return profile.Server.InOwnGroup() }),
		// A stack whose record cannot be read may be built on one of this stack's images.
		Overlays: slices.ContainsFunc(world.Others, func(r *record.Record) bool { return r.Unreadable != nil }),
	})
	return world, err
}

// OwnedBy returns the stack's owner if that is someone other than who asks, and else "". The record may be nil.
func OwnedBy(rec *record.Record, asker string) string {
	if rec == nil || asker == "" || rec.Owner == asker {
		return ""
	}
	return rec.Owner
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

package workertest

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"slices"

	"github.com/drover-vm/drover/activities"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/session"
	"github.com/drover-vm/drover/internal/spec"
)

// offlineEngine stops the activities from using the network and the user's image cache.
type offlineEngine struct {
	activities.Engine
	hypervisor *Hypervisor
}

// Request returns a copy of the request in which every image is a blank local file.
func (e offlineEngine) Request(ctx context.Context, run activities.Run) (*activities.Request, error) {
	request, err := e.Engine.Request(ctx, run)
	if err != nil || request.Stack == nil {
		return request, err
	}
	offline, s := *request, *request.Stack
	offline.Stack, s.Profiles, s.Sealed = &s, slices.Clone(s.Profiles), seal.NewBox()
	maps.Copy(s.Sealed.Items, request.Stack.Sealed.Items)
	for i := range s.Profiles {
		profile := &s.Profiles[i]
		for _, image := range []*spec.Image{&profile.Image, &profile.CDROM} {
			if *image != (spec.Image{}) {
				source := s.Sealed.Put(e.SealKey(), seal.Secret, e.hypervisor.blankImage())
				*image = spec.Image{Label: cmp.Or(image.Label, image.Existing), Source: source, Local: true}
			}
		}
	}
	return &offline, nil
}

func (e offlineEngine) Env(workflowID string) (session.Env, error) {
	env, err := e.Engine.Env(workflowID)
	if err == nil {
		env["DROVER_CACHE"] = filepath.Join(e.hypervisor.dir, "cache")
	}
	return env, err
}

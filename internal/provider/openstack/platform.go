package openstack

import (
	"context"
	"slices"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/provider/openstack/cloudplan"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/session"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/stack"
)

// Platform implements provider.Platform.
type Platform struct{}

// Handles accepts openstack://CLOUD.
func (Platform) Handles(uri string) bool {
	_, ok := stack.ParseOpenStackURI(uri)
	return ok
}

// Open implements provider.Platform.
func (Platform) Open(target spec.Target, env session.Env) (*provider.Provider, error) {
	p, err := open(target, env)
	if err != nil {
		return nil, err
	}
	return p.parts(), nil
}

// Locate implements provider.Platform. On a shared Temporal, the workers' clouds.yaml says which project the URI means.
func (Platform) Locate(target spec.Target, env session.Env) provider.Location {
	where, _ := stack.ParseOpenStackURI(target.URI)
	name := label(where, env)
	return provider.Location{Label: name, SharedLabel: target.URI, Title: name, Env: env}
}

// Diagnose logs in, and lists the project's objects.
func (Platform) Diagnose(ctx context.Context, target spec.Target, env session.Env) []provider.Finding {
	const check = "OpenStack"
	p, err := open(target, env)
	if err != nil {
		return provider.Problems(check, err)
	}
	defer p.Close()
	survey, err := p.Survey(ctx, provider.Query{})
	if err != nil {
		return provider.Problems(check, err)
	}
	return []provider.Finding{{Check: check, Level: provider.OK, Detail: survey.Project.String() + " at " + target.URI}}
}

// EmptySurvey implements provider.Previewer.
func (Platform) EmptySurvey(s *spec.Stack) *provider.Survey { return cloudplan.EmptySurvey(s) }

// NetworkFiles returns nothing, since Neutron has no files that define a network.
func (Platform) NetworkFiles(*record.Record, *record.Network) ([]provider.File, error) {
	return nil, nil
}

// MachineFiles returns the seed without meta-data, which Nova writes itself.
func (Platform) MachineFiles(_ provider.Machine, seed []provider.File) ([]provider.File, error) {
	return slices.DeleteFunc(seed, func(file provider.File) bool { return file.Name == "meta-data" }), nil
}

// CheckSeed implements provider.SeedChecker.
func (Platform) CheckSeed(seed []provider.File) error {
	_, err := userData(seed)
	return err
}

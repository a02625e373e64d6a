package ops

import (
	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/provider/registry"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/stack"
)

// Load is stack.Load. If the platform has limits for user-data, Load also renders the user-data and checks it.
func Load(source stack.Options) (*stack.Stack, error) {
	s, err := stack.Load(source)
	if err != nil {
		return nil, err
	}
	platform := registry.For(spec.Locate(s).Target)
	checker, hasLimits := platform.(provider.SeedChecker)
	if !hasLimits {
		return s, nil
	}
	offline, err := planOffline(s, platform)
	if err != nil {
		return nil, err
	}
	var problems stack.Problems
	checked := map[*spec.Profile]bool{}
	for i := range offline.Record.Machines {
		m, want := offline.machine(i)
		if checked[want.Profile] {
			continue
		}
		checked[want.Profile] = true
		seed, err := offline.ForProvider(m, want).Render()
		if err != nil {
			continue // the machine's own step reports it, with the secrets masked
		}
		if err := checker.CheckSeed(seed); err != nil {
			problems = append(problems, stack.Problem{
				File: append(source.Files, stack.DefaultFile)[0], Key: "groups." + m.Group, Message: m.Hostname + ": " + err.Error() + ": " + fault.Remedy(err),
			})
		}
	}
	if len(problems) > 0 {
		return nil, problems
	}
	return s, nil
}

package ops

import (
	"strings"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/provider/registry"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/internal/spec/field"
	"github.com/drover-vm/drover/stack"
)

// Load is stack.Load. It also builds the seed of each kind of machine, so that no run starts with a seed that cannot be built.
func Load(source stack.Options) (*stack.Stack, error) {
	return stack.LoadAndCheck(source, func(s *stack.Stack) (map[string]string, error) {
		// If the stack cannot be planned offline, the real plan decides. It also knows the machines that exist.
		failures, _ := checkSeeds(s)
		return failures, nil
	})
}

// Validate is Load, but it also fails if the stack could not be planned on an empty hypervisor.
func Validate(source stack.Options) (*stack.Stack, error) {
	return stack.LoadAndCheck(source, checkSeeds)
}

// checkSeeds returns a message for each hostname whose seed cannot be built, or is more than the platform accepts.
func checkSeeds(s *stack.Stack) (map[string]string, error) {
	platform := registry.For(spec.Locate(s).Target)
	offline, err := planOffline(s, platform)
	if err != nil {
		return nil, err
	}
	checker, hasLimits := platform.(provider.SeedChecker)
	texts, redactor := offline.desired.Texts, offline.desired.Texts.Redactor()
	failures, checked := map[string]string{}, map[string]bool{}
	for i := range offline.Record.Machines {
		m, want := offline.machine(i)
		kind := string(field.JSON(spec.Profile{FirstBoot: want.Profile.FirstBoot, Roles: want.Profile.Roles}))
		if checked[kind] {
			continue
		}
		checked[kind] = true
		seed, err := offline.ForProvider(m, want).Render()
		if password := want.Profile.FirstBoot.Password; err == nil && hasLimits {
			err = checker.CheckSeed(seed)
		} else if err == nil && password != "" {
			texts[password] = seal.Mask // Hashing a password is slow, and once is enough.
		}
		if err != nil {
			failures[m.Hostname] = redactor.Replace(strings.TrimSuffix(err.Error()+": "+fault.Remedy(err), ": "))
		}
	}
	return failures, nil
}

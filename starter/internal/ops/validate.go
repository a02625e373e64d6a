package ops

import (
	"cmp"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/live"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/provider/registry"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/internal/spec/field"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/templates"
)

// Load is stack.Load. It also builds the files of each kind of machine, so that no run starts with a machine that cannot be built.
func Load(source stack.Options) (*stack.Stack, error) {
	return stack.LoadAndCheck(source, func(s *stack.Stack) (map[string]string, error) {
		// If the stack cannot be planned offline, the real plan decides. It also knows the machines that exist.
		failures, _ := checkMachines(s)
		return failures, nil
	})
}

// Validate is Load, but it also fails if the stack could not be planned on an empty hypervisor.
func Validate(source stack.Options) (*stack.Stack, error) {
	return stack.LoadAndCheck(source, checkMachines)
}

// checkMachines returns a message for each hostname whose files cannot be built, or are more than the platform accepts.
func checkMachines(s *stack.Stack) (map[string]string, error) {
	platform := registry.For(spec.Locate(s).Target)
	offline, err := planOffline(s, platform)
	if err != nil {
		return nil, err
	}
	texts, redactor := offline.desired.Texts, offline.desired.Texts.Redactor()
	failures, checked := map[string]string{}, map[string]bool{}
	peerVariables := noPeerVariables
	if _, hasLimits := platform.(provider.SeedChecker); hasLimits { // They count towards the size of a seed.
		peerVariables = templates.PeerVariables(offline.Record)
	}
	for _, m := range offline.machines() {
		kind := kindOf(*m.want.Profile, platform)
		if checked[kind] {
			continue
		}
		checked[kind] = true
		if err := build(platform, offline.Stack, m, peerVariables); err != nil {
			failures[m.Hostname] = redactor.Replace(fault.WithRemedy(err))
		} else if password := m.want.Profile.FirstBoot.Password; password != "" {
			texts[password] = seal.Mask // Hashing a password is slow, and once is enough.
		}
	}
	return failures, nil
}

// kindOf returns the settings that can make a build fail. Leaving out the others keeps the check quick for many named machines.
func kindOf(profile spec.Profile, platform provider.Platform) string {
	profile.Size, profile.FirstBoot.RunOrigins = spec.Size{}, nil
	profile.Readiness = spec.Readiness{Wait: profile.Readiness.Wait, Reboot: profile.Readiness.Reboot} // These two decide what the seed has.
	if _, hasLimits := platform.(provider.SeedChecker); !hasLimits {
		profile.FirstBoot.Env, profile.FirstBoot.Run = nil, nil
	}
	return string(field.JSON(profile))
}

// build makes a machine's seed, services and definition as `up` would, and returns the first error.
func build(platform provider.Platform, s *live.Stack, m offlineMachine, peerVariables string) error {
	source := s.ForGuest(m.Machine, m.want)
	source.PeerVariables = &peerVariables
	seed, err := templates.Boot(source)
	if checker, hasLimits := platform.(provider.SeedChecker); err == nil && hasLimits {
		err = checker.CheckSeed(seed)
	}
	_, sentErr := provisioning(source)
	_, servicesErr := templates.Services(source)
	_, definitionErr := platform.MachineFiles(m.onItsHost(s), seed)
	return cmp.Or(err, sentErr, servicesErr, definitionErr)
}

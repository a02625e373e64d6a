package templates

import (
	"slices"

	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/stack"
)

// Gate is a point at which the first boot of a machine with a bare seed waits for provisioning.
// So the user's own scripts still run between the packages and the commands, and a `power_state` still comes last.
type Gate string

// The gates. Ignition has only the second.
const (
	BeforeUserScripts Gate = "setup"
	BeforeEnd         Gate = "finish"
)

// WaitingPath exists while the guest waits at the gate.
func (g Gate) WaitingPath() string { return "/run/drover/waiting-" + string(g) }

// OpenPath is the file that lets the guest pass the gate.
func (g Gate) OpenPath() string { return StateFolder + "/passed-" + string(g) }

// forSeed returns the machine without the settings that provisioning sends.
func (m Machine) forSeed() Machine {
	profile := *m.Profile
	m.Profile = &profile
	boot := &profile.FirstBoot
	if !m.Self.BareSeed {
		// A machine that was provisioned later may have such entries. Its seed is made again only if someone has deleted it.
		boot.Files = slices.DeleteFunc(slices.Clone(boot.Files), func(f spec.File) bool { return f.Content.Class() == seal.Local })
		return m
	}
	boot.Env, boot.Files, boot.Packages, boot.Run = nil, nil, nil, nil
	// Where only root can read the seed, the password's hash stays in it. The console then works even if the network does not.
	if m.Capabilities.MetadataService {
		boot.Password = ""
	}
	return m
}

// addGates makes first boot wait for provisioning, if it has any of the user's work to order around that.
func (m Machine) addGates(b *firstBoot) {
	script := guestFiles.Script("firstboot/gates.sh")
	switch {
	case m.Profile.FirstBoot.Guest == stack.Ignition:
		b.finish.use(script)
		b.finish.lines = append(b.finish.lines, "await_drover "+string(BeforeEnd))
	case len(m.Profile.FirstBoot.CloudInit) > 0:
		b.setup.use(script)
		b.setup.lines = append(b.setup.lines, "hold_user_scripts "+string(BeforeUserScripts))
		b.finish.use(script)
		b.finish.lines = append(b.finish.lines, "hold_end "+string(BeforeEnd))
	}
}

// hasSecretsInMetadata reports whether the guest's metadata service must be closed to everyone but root.
func (m Machine) hasSecretsInMetadata() bool {
	return m.Capabilities.MetadataService && !m.Self.BareSeed
}

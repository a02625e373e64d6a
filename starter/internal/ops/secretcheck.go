package ops

import (
	"slices"
	"strings"
	"time"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/templates"
	"github.com/drover-vm/drover/templates/roles"
)

// secretKeys are the keys of the stack file that can put a secret into a guest, apart from the roles.
var secretKeys = []string{"password", templates.EnvKey, templates.FilesKey, "cloud_init", "network_config", "ignition"}

// secretCheck compares the known secrets with the fingerprints on the hypervisor.
type secretCheck struct {
	*knownSecrets
	Existing
	// outputs has the fingerprint of each output, by GROUP.NAME. knownValues has the fingerprint of each known value.
	outputs     map[string]string
	knownValues map[string]bool
}

func (k *knownSecrets) checkAgainst(s Existing, machines []*evidence) secretCheck {
	c := secretCheck{knownSecrets: k, Existing: s, outputs: map[string]string{}, knownValues: map[string]bool{}}
	for _, value := range k.values {
		c.knownValues[s.Secret.OutputFingerprint(value)] = true
	}
	for _, e := range machines {
		if e.progress != nil {
			for name, fingerprint := range e.progress.Outputs {
				c.outputs[e.Group+"."+name] = fingerprint
			}
		}
	}
	return c
}

// unmaskedRemedy ends the remedy for a log that is left out.
const unmaskedRemedy = "add --include-unmasked, and read the report before you share it"

// verify returns an error if a machine with these fingerprints may have a secret that is not known.
func (c secretCheck) verify(m *record.Machine, inputs map[string]string, progress record.Progress) error {
	switch keys := c.unknownKeys(m, inputs, progress); {
	case len(keys) > 0 && c.Secret.Lost():
		return fault.Permanent("Drover cannot mask its secrets, because the stack's key is lost").Try(unmaskedRemedy)
	case len(keys) > 0:
		return fault.Permanent("Drover cannot mask its %s: neither the stack file nor Temporal's history has the values", strings.Join(keys, ", ")).
			Try("use the stack file, --set and variables that `up` had; or " + unmaskedRemedy)
	}
	if names := c.unknownOutputs(m, progress); len(names) > 0 {
		return fault.Permanent("Drover cannot mask the output %s, because it could not read the value", strings.Join(names, ", ")).
			Try("start the machine that has the output; or " + unmaskedRemedy)
	}
	return nil
}

// unknownKeys lists the keys that can hold a secret, and whose values no version has.
func (c secretCheck) unknownKeys(m *record.Machine, created map[string]string, progress record.Progress) (keys []string) {
	check := func(inputs map[string]string) {
		for key, fingerprint := range inputs {
			fingerprint = plan.LatestFingerprint(fingerprint)
			if fingerprint != "" && (slices.Contains(secretKeys, key) || strings.HasPrefix(key, templates.RolePrefix)) &&
				!slices.ContainsFunc(c.versions, func(v *version) bool { return c.has(v, m, progress, key, fingerprint) }) {
				keys = append(keys, key)
			}
		}
	}
	if check(created); progress.Applied != nil {
		check(progress.Applied.Inputs)
	}
	if progress.Pushed != "" && !slices.ContainsFunc(c.versions, func(v *version) bool { return c.hasPushed(v, m, progress.Pushed) }) {
		keys = append(keys, "roles")
	}
	return slices.Compact(slices.Sorted(slices.Values(keys)))
}

// mayHaveSecrets reports whether a machine was given anything that can hold a secret.
func mayHaveSecrets(m *record.Machine, progress record.Progress) bool {
	return len(secretCheck{knownSecrets: &knownSecrets{}}.unknownKeys(m, m.Inputs, progress))+len(progress.Outputs) > 0
}

// has reports whether a version has the value of a machine's key.
func (c secretCheck) has(v *version, m *record.Machine, progress record.Progress, key, fingerprint string) bool {
	// The machine may have been renamed since, so any profile counts.
	for i := range v.Profiles {
		if c.inputsOf(v, &v.Profiles[i])[key] == fingerprint {
			return true
		}
	}
	profile := v.profileOf(m)
	if profile == nil {
		return false
	}
	// The fingerprint of `files` also covers folders and large files. Those are not masked, so only the other files must match.
	files := profile.FirstBoot.Files
	if key != templates.FilesKey || !slices.ContainsFunc(files, isStreamed) {
		return false
	}
	items := plan.Want(plan.Sources{Secret: c.Secret, Texts: v.texts, Outputs: c.outputs}, profile).Items
	return c.mayHaveApplied(v) || progress.Applied != nil && !slices.ContainsFunc(items, func(item plan.Item) bool {
		return item.Key == key && !isStreamed(files[item.Index]) && !slices.Contains(progress.Applied.Items, item.Fingerprint)
	})
}

func isStreamed(file spec.File) bool { return file.Content.Class() == seal.Local }

// hasPushed reports whether a version has the settings of a machine's pushed services.
func (c secretCheck) hasPushed(v *version, m *record.Machine, fingerprint string) bool {
	profile := v.profileOf(m)
	return profile != nil && (c.mayHaveApplied(v) || plan.Pushed(c.Secret, v.texts, c.Record, roles.Installed(profile.Roles, m)) == fingerprint)
}

// mayHaveApplied reports whether a version comes from a run that applied a stack file to this stack, and not to an earlier
// stack of the same name. It decides where no fingerprint can be compared.
func (c secretCheck) mayHaveApplied(v *version) bool {
	const clockSkew = time.Minute
	if v.run == nil || v.run.OnlyRenewed || v.run.Command != "up" && v.run.Command != "replace" {
		return false
	}
	return v.run.Ended.IsZero() || v.run.Ended.Add(clockSkew).After(c.Record.Created)
}

func (c secretCheck) inputsOf(v *version, profile *spec.Profile) map[string]string {
	if v.inputs == nil {
		v.inputs = map[*spec.Profile]map[string]string{}
	}
	if v.inputs[profile] == nil {
		v.inputs[profile] = plan.Inputs(c.Secret, v.texts, profile)
	}
	return v.inputs[profile]
}

// unknownOutputs lists the outputs that a machine has or uses, and whose values are not known.
func (c secretCheck) unknownOutputs(m *record.Machine, progress record.Progress) (names []string) {
	for name, fingerprint := range progress.Outputs {
		if !c.knownValues[fingerprint] {
			names = append(names, m.Group+"."+name)
		}
	}
	for _, v := range c.versions {
		profile := v.profileOf(m)
		if profile == nil || v.run != nil && !c.mayHaveApplied(v) {
			continue
		}
		// If no machine has an output now, a machine that has been given its settings can still have an earlier value.
		hasSettings := progress.Applied != nil || !m.BareSeed
		for _, name := range profile.UsedOutputs() {
			if fingerprint := c.outputs[name]; !c.knownValues[fingerprint] && (fingerprint != "" || hasSettings) {
				names = append(names, name)
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

package ops

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/drover-vm/drover/internal/guest"
	"github.com/drover-vm/drover/internal/live"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/internal/textfile"
	"github.com/drover-vm/drover/stack"
)

// A report may show a machine's logs only if it can mask the machine's secrets. The hypervisor has only their fingerprints.
// So knownSecrets collects the values from the stack file and from past runs, and secretCheck compares them with those fingerprints.

// knownSecrets is what a report knows of a stack's secrets.
type knownSecrets struct {
	versions []*version
	// values has the generated secrets and the outputs.
	values []string
}

// version is the stack file as it is now, or as a past run had it.
type version struct {
	*spec.Stack
	texts seal.Texts
	// run is nil for the stack file.
	run *PastRun
	// inputs caches plan.Inputs for each profile.
	inputs map[*spec.Profile]map[string]string
}

// addFile adds the stack file, if there is one that loads.
func (k *knownSecrets) addFile(source stack.Options) {
	if loaded, err := stack.Load(source); err == nil {
		if desired, err := desiredState(loaded, seal.NewKey()); err == nil {
			k.versions = append(k.versions, &version{Stack: desired.Stack, texts: desired.Texts})
		}
	}
}

// addRuns adds the requests of past runs, and the outputs that they saved. It skips what was sealed with another key.
func (k *knownSecrets) addRuns(runs []PastRun, key seal.Key) {
	for i, run := range runs {
		if texts, err := run.stack.Sealed.Open(key); err == nil {
			k.versions = append(k.versions, &version{Stack: run.stack, texts: texts, run: &runs[i]})
		}
		if saved, err := run.saved.Open(key); err == nil {
			k.values = slices.AppendSeq(k.values, maps.Values(saved))
		}
	}
}

// profileOf returns nil if the version has no such machine.
func (v *version) profileOf(m *record.Machine) *spec.Profile {
	if i := slices.IndexFunc(v.Machines, func(w spec.Machine) bool { return w.ID() == m.ID }); i >= 0 {
		return v.ProfileOf(v.Machines[i])
	}
	return nil
}

// addDeferred adds the generated secrets and the outputs.
func (k *knownSecrets) addDeferred(ctx context.Context, s Existing, machines []*evidence) {
	for _, v := range k.versions {
		for _, profile := range v.Profiles {
			for _, ref := range profile.Deferred {
				if d := spec.DeferredOf(ref); d.Kind == stack.Generated {
					k.values = append(k.values, s.Secret.Generate(d.Name))
				}
			}
		}
		for file := range v.SavedOutputs() {
			if value, err := textfile.ReadBytes(file, 1); err == nil {
				k.values = append(k.values, string(value))
			}
		}
	}
	forEachMachine(machines, func(e *evidence) {
		if files := k.unreadOutputs(e); len(files) > 0 && e.loggedIn {
			e.check(ctx, "outputs", s.withGuest(ctx, e.Machine, func(client *guest.Client) {
				for _, file := range files {
					e.readOutput(client, file)
				}
			}))
		}
	})
	for _, e := range machines {
		k.values = append(k.values, e.outputs...)
	}
	k.findLostOutputs(s.Secret, machines)
}

// unreadOutputs lists the files of the outputs that no `up` has read yet, for example because a step before that has failed.
func (k *knownSecrets) unreadOutputs(e *evidence) (files []string) {
	for _, v := range k.versions {
		for _, m := range v.Machines {
			for _, output := range m.Outputs {
				if m.ID() == e.ID && output.File != "" && (e.progress == nil || e.progress.Outputs[output.Name] == "") {
					files = append(files, output.File)
				}
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(files)))
}

// findLostOutputs looks for the outputs of machines that do not answer. It tries each word of the other machines' variables,
// and of the console logs, against the outputs' fingerprints.
func (k *knownSecrets) findLostOutputs(secret record.Secret, machines []*evidence) {
	lost := map[string]bool{}
	var texts []string
	for _, e := range machines {
		texts = append(texts, e.env)
		if i := slices.IndexFunc(e.logs, func(log File) bool { return log.Path == consoleFile }); i >= 0 {
			texts = append(texts, e.logs[i].Content)
		}
		for _, had := range e.incarnations() {
			for _, fingerprint := range had.Progress.Outputs {
				lost[fingerprint] = true
			}
			texts = append(texts, string(had.Console))
		}
	}
	for _, value := range k.values {
		delete(lost, secret.OutputFingerprint(value))
	}
	for _, text := range texts {
		for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune(" \t\r\n'\"", r) }) {
			if len(lost) == 0 {
				return
			}
			_, assigned, _ := strings.Cut(word, "=")
			for _, value := range []string{word, word + "\n", assigned, assigned + "\n"} {
				if fingerprint := secret.OutputFingerprint(value); lost[fingerprint] {
					k.values = append(k.values, value)
					delete(lost, fingerprint)
				}
			}
		}
	}
}

// incarnations returns the fingerprints of the machine, and those of the failed machine that it has replaced, as far as they are known.
func (e *evidence) incarnations() (all []live.Previous) {
	if e.progress != nil {
		all = append(all, live.Previous{Inputs: e.Inputs, Progress: *e.progress})
	}
	if e.previous != nil {
		all = append(all, *e.previous)
	}
	return all
}

func (k *knownSecrets) scrubber() *seal.Scrubber {
	values := seal.Texts{}
	for i, value := range k.values {
		values[seal.Ref(fmt.Sprint(seal.Content, ":", i))] = value
	}
	boxes := []seal.Texts{values}
	for _, v := range k.versions {
		boxes = append(boxes, v.texts)
	}
	return seal.NewScrubber(boxes...)
}

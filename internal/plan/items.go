package plan

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/internal/spec/field"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/templates"
	"github.com/drover-vm/drover/templates/roles"
)

// Item is one thing that provisioning puts into a guest: a file, a package, a command, a role, or a whole key such as `env`.
type Item struct {
	templates.Item
	// Name is what a plan calls it. It holds none of the user's secrets.
	Name        string
	Fingerprint string
	// unset is true if the stack file does not set the key. There is then work only on a machine that had a value.
	unset bool
	// streamed is true for a file that no seed can hold.
	streamed bool
	// usesOutput is true if the item uses an output, and unknown if that has not been read yet.
	usesOutput, unknown bool
}

// Sources are what a profile's items are fingerprinted from.
type Sources struct {
	Secret record.Secret
	Texts  seal.Texts
	// Digests has the digest of each streamed file and folder.
	Digests map[seal.Ref]string
	// Outputs has the fingerprint of each output's value, by GROUP.NAME.
	Outputs map[string]string
}

// Wanted is everything that provisioning gives a machine of one profile.
type Wanted struct {
	Items []Item
	// Inputs has the fingerprint of each key that provisioning applies.
	Inputs map[string]string
	// Streams is a fingerprint of the streamed files and folders. It is empty if there are none.
	Streams string

	profile *spec.Profile
	fingerprinter
	// prefixes caches the result of prefixLength for each key.
	prefixes map[string]map[string]int
}

// Want lists the items of a profile.
func Want(from Sources, profile *spec.Profile) *Wanted {
	f := newFingerprinter(from.Secret, from.Texts)
	maps.Copy(f.digests, from.Digests)
	return f.want(profile, f.inputs(profile), from.Outputs)
}

func (p fingerprinter) want(profile *spec.Profile, inputs, outputs map[string]string) *Wanted {
	w := &Wanted{Inputs: provisioned(inputs), profile: profile, fingerprinter: p, prefixes: map[string]map[string]int{}}
	boot := profile.FirstBoot
	if boot.Guest == stack.NoGuest {
		return w
	}
	if streamed := boot.Streamed(); len(streamed) > 0 {
		w.Streams = p.fingerprint(field.JSON(streamed))
	}
	add := func(key string, index int, name string, encoded []byte) *Item {
		item := Item{Item: templates.Item{Key: key, Index: index}, Name: name}
		for _, ref := range profile.Deferred {
			if d := spec.DeferredOf(ref); d.Kind == stack.FromOutput && bytes.Contains(encoded, []byte(ref)) {
				item.usesOutput = true
				encoded, item.unknown = append(encoded, outputs[d.Name]...), item.unknown || outputs[d.Name] == ""
			}
		}
		item.Fingerprint = p.fingerprint(append([]byte(key), encoded...))
		w.Items = append(w.Items, item)
		return &w.Items[len(w.Items)-1]
	}
	add(templates.EnvKey, 0, templates.EnvKey, field.JSON(boot.Env)).unset = len(boot.Env) == 0
	for i, file := range boot.Files {
		encoded, streamed := field.JSON(file), file.Content.Class() == seal.Local
		if streamed { // If an entry inside a folder is removed, the folder's own file must be sent.
			encoded = append(encoded, field.JSON(boot.FilesInside(file))...)
		}
		add(templates.FilesKey, i, file.Path, encoded).streamed = streamed
	}
	add(templates.KeysKey, 0, templates.KeysKey, fmt.Appendf(nil, "%q %t", boot.AuthorizedKeys, boot.OwnKeys))
	add(templates.PasswordKey, 0, templates.PasswordKey, fmt.Appendf(nil, "%q %t", boot.Password, boot.SSHPassword)).unset = boot.Password == ""
	for i, ref := range boot.LocalPackages {
		add(templates.LocalPackagesKey, i, path.Base(p.texts[ref]), field.JSON(ref))
	}
	for _, i := range templates.EffectivePackages(boot.Packages) {
		add(templates.PackagesKey, i, boot.Packages[i], field.JSON(boot.Packages[i]))
	}
	for _, r := range roles.Of(profile.Roles) {
		add(r.InputKey(), 0, r.InputKey(), field.FirstBootJSON(r.Config))
	}
	add(templates.MountsKey, 0, templates.MountsKey, field.JSON(boot.Mounts)).unset = len(boot.Mounts) == 0
	for i, fingerprint := range p.commands(boot.Run) {
		w.Items = append(w.Items, Item{Item: templates.Item{Key: templates.RunKey, Index: i}, Name: boot.CommandName(i), Fingerprint: fingerprint})
	}
	return w
}

// commands returns a fingerprint for each command. It depends on the command's text, and not on its place in the list.
// If the list has the same text twice, the second has a fingerprint of its own.
func (p fingerprinter) commands(run []seal.Ref) (fingerprints []string) {
	repeats := map[seal.Ref]int{}
	for _, ref := range run {
		fingerprints = append(fingerprints, p.fingerprint(fmt.Appendf(nil, "run %q %d", ref, repeats[ref])))
		repeats[ref]++
	}
	return fingerprints
}

// CommandFingerprints returns the fingerprints of commands with these texts.
func CommandFingerprints(secret record.Secret, commands []string) []string {
	box, key := seal.NewBox(), seal.Key(secret)
	texts, refs := seal.Texts{}, []seal.Ref{}
	for _, text := range commands {
		ref := box.Put(key, seal.Code, text)
		texts[ref], refs = text, append(refs, ref)
	}
	return newFingerprinter(secret, texts).commands(refs)
}

// OutputDefinitions returns a fingerprint of how a machine's outputs are read, or "" if it has none.
func OutputDefinitions(secret record.Secret, texts seal.Texts, outputs []spec.Output) string {
	if len(outputs) == 0 {
		return ""
	}
	shared := slices.Clone(outputs)
	for i := range shared {
		shared[i].Save = "" // It differs between users.
	}
	return newFingerprinter(secret, texts).fingerprint(field.JSON(shared))
}

var provisionedKeys = field.ProvisionedKeys[spec.FirstBoot]()

func isProvisioned(key string) bool {
	return strings.HasPrefix(key, templates.RolePrefix) || slices.Contains(provisionedKeys, key)
}

// provisioned returns the inputs that provisioning can change.
func provisioned(inputs map[string]string) map[string]string {
	kept := maps.Clone(inputs)
	maps.DeleteFunc(kept, func(key, _ string) bool { return !isProvisioned(key) })
	return kept
}

// Applied returns what a machine has been given. If its progress does not say, that is what its seed had.
func (w *Wanted) Applied(m *record.Machine, progress record.Progress) record.Applied {
	if progress.Applied != nil {
		return progress.Applied.Clone()
	}
	applied := record.Applied{Inputs: provisioned(m.Inputs)}
	same := func(key string) bool { return m.Inputs[key] == w.Inputs[key] }
	for _, item := range w.Items {
		switch key := item.Key; {
		case m.BareSeed && key != templates.KeysKey, item.streamed:
		case key == templates.PasswordKey && !same("ssh_password"):
		// The record does not say whether the seed had the user's own keys, and `authorized_keys: []` must take them away.
		case key == templates.KeysKey && progress.Finished && w.profile.OnChange == stack.Provision && Provisions(w.profile) &&
			!w.profile.FirstBoot.OwnKeys && w.Inputs[key] == "":
		case same(key) || item.Index < w.prefixLength(key, m.Inputs[key]):
			item.AddTo(&applied)
		}
	}
	return applied
}

// prefixLength returns how many entries `run` or `packages` had when it had that fingerprint, if entries have only been added
// at the end since. Otherwise it returns 0.
func (w *Wanted) prefixLength(key, fingerprint string) int {
	if w.prefixes[key] == nil {
		boot, lengths := w.profile.FirstBoot, map[string]int{}
		for n := 1; key == templates.RunKey && n < len(boot.Run); n++ {
			lengths[w.fingerprint(field.JSON(boot.Run[:n]))] = n
		}
		for n := 1; key == templates.PackagesKey && n < len(boot.Packages); n++ {
			lengths[w.fingerprint(field.JSON(boot.Packages[:n]))] = n
		}
		w.prefixes[key] = lengths
	}
	return w.prefixes[key][fingerprint]
}

// Fingerprint returns the fingerprint of one of the items.
func (w *Wanted) Fingerprint(of templates.Item) string {
	return w.Items[slices.IndexFunc(w.Items, func(item Item) bool { return item.Item == of })].Fingerprint
}

// AddTo notes that a machine has the item.
func (item Item) AddTo(applied *record.Applied) {
	if item.Key == templates.RunKey {
		applied.Ran = append(applied.Ran, item.Fingerprint)
	} else {
		applied.Items = append(applied.Items, item.Fingerprint)
	}
}

// Pending returns the items that a machine lacks.
func (w *Wanted) Pending(applied record.Applied) []Item {
	has := setOf(slices.Concat(applied.Items, applied.Ran))
	return slices.DeleteFunc(slices.Clone(w.Items), func(item Item) bool {
		return has[item.Fingerprint] || item.unset && applied.Inputs[item.Key] == ""
	})
}

// changing comes before a key's new fingerprint while provisioning changes the key.
// In the record, it stands alone for a role that was added to an existing machine.
const changing = "changing:"

// LatestFingerprint returns the fingerprint of a key's latest value, even if the guest does not have all of that value yet.
func LatestFingerprint(stored string) string { return strings.TrimPrefix(stored, changing) }

func isChanging(stored string) bool { return strings.HasPrefix(stored, changing) }

// Begin returns what to store before the first change to a guest. It forgets each item that is about to be overwritten.
// Otherwise, if the run were interrupted and the stack file changed back, the machine would seem to be up to date.
func (w *Wanted) Begin(applied record.Applied) record.Applied {
	next := applied.Clone()
	for _, key := range changedKeys(applied.Inputs, w.Inputs) {
		next.Inputs[key] = changing + w.Inputs[key]
	}
	next.Items = w.onlyWanted(next.Items)
	return next
}

// BeforeCommand returns what to store before a command starts. The command may undo what an earlier one did.
// So a command that is no longer in the stack file counts as new if it comes back.
func (w *Wanted) BeforeCommand(applied record.Applied) record.Applied {
	next := applied.Clone()
	next.Ran = w.onlyWanted(next.Ran)
	return next
}

// Finish returns what to store once a machine has every item.
func (w *Wanted) Finish(applied record.Applied) record.Applied {
	next := applied.Clone()
	next.Inputs = w.Inputs
	return next
}

func (w *Wanted) onlyWanted(fingerprints []string) (kept []string) {
	has := setOf(fingerprints)
	for _, item := range w.Items {
		if has[item.Fingerprint] {
			kept = append(kept, item.Fingerprint)
		}
	}
	return kept
}

// stackKey returns the key of the stack file that an input or an item comes from.
func stackKey(key string) string {
	return cmp.Or(map[string]string{templates.LocalPackagesKey: templates.PackagesKey}[key], key)
}

func setOf(list []string) map[string]bool {
	set := make(map[string]bool, len(list))
	for _, item := range list {
		set[item] = true
	}
	return set
}

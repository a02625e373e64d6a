package templates

import (
	"fmt"
	"slices"
	"strings"

	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/templates/role"
)

// The keys of the items. All but LocalPackagesKey are keys of the stack file. A role's key is RolePrefix and its name.
const (
	EnvKey           = "env"
	FilesKey         = "files"
	KeysKey          = "authorized_keys"
	PasswordKey      = "password"
	PackagesKey      = "packages"
	LocalPackagesKey = "local packages"
	MountsKey        = "mounts"
	RunKey           = "run"
	RolePrefix       = "roles."
)

// Item names one thing that provisioning puts into a guest. For a key with a list, Index is the place in that list.
type Item struct {
	Key   string `json:"key,omitempty"`
	Index int    `json:"index,omitempty"`
}

// Todo is what provisioning still has to do on a machine.
type Todo struct {
	Items []Item
	// HostKey is true if the guest still has the temporary host key of its seed.
	HostKey bool
	// InFirstBoot is true while the guest's first boot waits for provisioning.
	InFirstBoot bool
	// WasReady is true if the machine has been ready before, so its services may be in use.
	WasReady bool
}

// Indexes returns the places of a key's items.
func (t Todo) Indexes(key string) (indexes []int) {
	for _, item := range t.Items {
		if item.Key == key {
			indexes = append(indexes, item.Index)
		}
	}
	return indexes
}

func (t Todo) has(key string) bool { return len(t.Indexes(key)) > 0 }

// StepKind says what a Step does.
type StepKind string

// The kinds of step, in the order in which they run.
const (
	HostKeyStep        StepKind = "host key"
	EnvStep            StepKind = "env"
	FilesStep          StepKind = "files"
	KeysStep           StepKind = "authorized keys"
	PasswordStep       StepKind = "password"
	BeforePackagesStep StepKind = "role, before packages"
	PackagesStep       StepKind = "packages"
	AfterPackagesStep  StepKind = "role"
	MountsStep         StepKind = "mounts"
	// UserScriptsStep lets cloud-init run the scripts of the user's own cloud_init, and waits for them.
	UserScriptsStep StepKind = "user scripts"
	RunStep         StepKind = "run"
	// OwnersStep gives files to the owners that did not exist when the files were sent.
	OwnersStep   StepKind = "owners"
	AfterRunStep StepKind = "role, after run"
	// FinishStep lets first boot end, and records that the guest is up to date.
	FinishStep StepKind = "finish"
)

// Step is one step of provisioning. It is stored in workflow history.
type Step struct {
	Kind StepKind `json:"kind"`
	// Name is shown to everyone, so it holds none of the user's text.
	Name string `json:"name"`
	// Item is the step's command or role, if it has one.
	Item Item `json:"item,omitzero"`
	// Last is true for a role's last step.
	Last bool `json:"last,omitempty"`
	// AfterCommands is true for a FinishStep that follows commands.
	AfterCommands bool `json:"afterCommands,omitempty"`
}

// IsJobStep reports whether the step with that name runs a job in the guest, and so has a log there.
func IsJobStep(name string) bool {
	return slices.Contains([]string{KeysKey, PasswordKey, PackagesKey, MountsKey, OutputsStepName, DevicesStepName, RenameStepName}, name) ||
		strings.HasPrefix(name, RunKey+"[") || strings.HasPrefix(name, RolePrefix)
}

// OutputsStepName is the name of the step that reads a machine's outputs. It comes after the probes.
const OutputsStepName = "outputs"

// SendsFiles reports whether the step is a transfer, which may take any time.
func (s Step) SendsFiles() bool { return s.Kind == FilesStep || s.Kind == OwnersStep }

// Completes reports whether the guest has an item once the step has succeeded. Each file is completed by its own transfer.
func (s Step) Completes(item Item) bool {
	switch s.Kind {
	case PackagesStep:
		return item.Key == PackagesKey || item.Key == LocalPackagesKey
	case BeforePackagesStep, AfterPackagesStep, AfterRunStep:
		return s.Last && item == s.Item
	}
	return item == s.Item
}

// Steps lists the steps that do what is left to do, in order.
func Steps(m Machine, todo Todo) ([]Step, error) {
	setups, err := m.pendingRoles(todo)
	if err != nil {
		return nil, err
	}
	var steps []Step
	add := func(needed bool, step Step) {
		if needed {
			steps = append(steps, step)
		}
	}
	addRoles := func(kind StepKind, suffix string) {
		for _, s := range setups {
			kinds := s.stepKinds()
			add(slices.Contains(kinds, kind), Step{Kind: kind, Name: s.InputKey() + suffix, Item: Item{Key: s.InputKey()}, Last: kinds[len(kinds)-1] == kind})
		}
	}
	boot, commands := m.Profile.FirstBoot, todo.Indexes(RunKey)
	add(todo.HostKey, Step{Kind: HostKeyStep, Name: "replace the host key"})
	// The variables about other machines are renewed whenever there is anything else to do.
	add(len(todo.Items) > 0, Step{Kind: EnvStep, Name: EnvKey, Item: Item{Key: EnvKey}})
	add(todo.has(FilesKey) || len(m.Staged(todo)) > 0 || slices.ContainsFunc(setups, func(s roleSetup) bool { return len(s.Files) > 0 }),
		Step{Kind: FilesStep, Name: FilesKey})
	add(todo.has(KeysKey), Step{Kind: KeysStep, Name: KeysKey, Item: Item{Key: KeysKey}})
	add(todo.has(PasswordKey), Step{Kind: PasswordStep, Name: PasswordKey, Item: Item{Key: PasswordKey}})
	addRoles(BeforePackagesStep, "")
	add(todo.has(PackagesKey) || todo.has(LocalPackagesKey) || len(neededPackages(setups)) > 0, Step{Kind: PackagesStep, Name: PackagesKey})
	addRoles(AfterPackagesStep, "")
	add(todo.has(MountsKey), Step{Kind: MountsStep, Name: MountsKey, Item: Item{Key: MountsKey}})
	add(todo.InFirstBoot && m.Self.Guest == stack.CloudInit, Step{Kind: UserScriptsStep, Name: "cloud_init scripts"})
	for _, i := range commands {
		add(true, Step{Kind: RunStep, Name: fmt.Sprintf("run[%d]", i), Item: Item{RunKey, i}})
	}
	add(slices.ContainsFunc(todo.Indexes(FilesKey), func(i int) bool { return boot.Files[i].Owner != "" }), Step{Kind: OwnersStep, Name: "owners of files"})
	addRoles(AfterRunStep, " image")
	add(true, Step{Kind: FinishStep, Name: "finish provisioning", AfterCommands: len(commands) > 0})
	return steps, nil
}

// stepKinds lists the steps that a role has. It has at least one.
func (s roleSetup) stepKinds() (kinds []StepKind) {
	if len(s.BeforePackages.List) > 0 {
		kinds = append(kinds, BeforePackagesStep)
	}
	if len(s.AfterPackages.List)+len(s.Packages) > 0 || kinds == nil {
		kinds = append(kinds, AfterPackagesStep)
	}
	if len(s.AfterRun.List) > 0 {
		kinds = append(kinds, AfterRunStep)
	}
	return kinds
}

func (m Machine) pendingRoles(todo Todo) ([]roleSetup, error) {
	setups, err := m.roleSetups()
	return slices.DeleteFunc(setups, func(s roleSetup) bool { return !todo.has(s.InputKey()) }), err
}

// RoleFiles returns the files of the roles that are left to do. A file that the user also lists under `files` is left out.
func (m Machine) RoleFiles(todo Todo) (files []role.File, err error) {
	setups, err := m.pendingRoles(todo)
	for _, s := range setups {
		files = append(files, s.Files...)
	}
	return m.withoutUserFiles(files), err
}

// withoutUserFiles removes those of Drover's files that the user also lists under `files`.
func (m Machine) withoutUserFiles(files []role.File) []role.File {
	for _, listed := range m.Profile.FirstBoot.Files {
		files = slices.DeleteFunc(files, func(f role.File) bool { return f.Path == listed.Path })
	}
	return files
}

// StagingFolder holds local packages and large scripts in the guest, until provisioning has finished.
const StagingFolder = StateFolder + "/staged"

// Staged lists the local packages and large scripts that are left to do. Each must be sent to its StagedPath.
func (m Machine) Staged(todo Todo) (refs []seal.Ref) {
	for _, i := range todo.Indexes(LocalPackagesKey) {
		refs = append(refs, m.Profile.FirstBoot.LocalPackages[i])
	}
	for _, i := range todo.Indexes(RunKey) {
		if ref := m.Profile.FirstBoot.Run[i]; ref.Class() == seal.Local {
			refs = append(refs, ref)
		}
	}
	return distinct(refs)
}

// StagedPath returns where a local package or a large script is in the guest. A package manager needs the extension.
func (m Machine) StagedPath(ref seal.Ref) string {
	name := strings.Replace(string(ref), ":", "-", 1)
	for _, extension := range []string{".deb", ".rpm"} {
		if strings.HasSuffix(strings.ToLower(m.Texts[ref]), extension) {
			name += extension
		}
	}
	return StagingFolder + "/" + name
}

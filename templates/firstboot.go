package templates

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/shell"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/templates/render"
	"github.com/drover-vm/drover/templates/role"
)

// firstBoot is what a guest does at its first boot. It is the same for cloud-init and Ignition.
type firstBoot struct {
	files []role.File
	// folders and lines are only for Ignition. Each of lines is added to the end of its file.
	folders []string
	lines   []role.File
	// early is only for cloud-init. These scripts run at each boot, before any package is installed.
	early []render.Text
	// setup runs before the user's own cloud-init scripts, and finish runs after them.
	setup, finish phase
}

// phase collects the parts of one shell script. libraries are scripts that define the functions that lines call.
type phase struct {
	libraries []string
	lines     []string
}

// use makes a script's functions available to the steps.
func (p *phase) use(library string) { p.libraries = append(p.libraries, library) }

// step adds a command that makes the machine fail if it fails. The name is shown to everyone, so it must hold none of the user's text.
func (p *phase) step(name string, command ...string) {
	p.lines = append(p.lines, "step "+shell.Quote(name)+" "+shell.Join(command...))
}

// add appends a role's steps.
func (p *phase) add(steps role.Steps) {
	p.libraries = append(p.libraries, steps.Scripts...)
	for _, step := range steps.List {
		p.step(step.Name, step.Command...)
	}
}

func (p phase) then(next phase) phase {
	return phase{slices.Concat(p.libraries, next.libraries), slices.Concat(p.lines, next.lines)}
}

func (p phase) script() string {
	return p.join(guestFiles.Script("firstboot/steps.sh")) + ": >$state/step\n"
}

// join returns the phase as a script. start must define the function `step`.
func (p phase) join(start string) string {
	// The linter cannot see that step calls the functions that it is given.
	parts := []string{"#!/bin/sh\n# shellcheck disable=SC2317,SC2329\n" + start}
	parts = append(parts, distinct(p.libraries)...)
	return strings.Join(parts, "\n") + "\n" + strings.Join(p.lines, "\n") + "\n"
}

// spareCloudInit stops needrestart from restarting cloud-init after apt has replaced a library. That would end first boot.
var spareCloudInit = role.File{
	Path: "/etc/needrestart/conf.d/drover.conf", Mode: 0o644, Content: "$nrconf{override_rc}{qr(^cloud-(init|config|final))} = 0;\n",
}

func (m Machine) firstBoot() (*firstBoot, error) {
	if _, err := render.Word(m.Self.User); err != nil {
		return nil, fmt.Errorf("user: %w", err)
	}
	env, err := m.EnvFile()
	if err != nil {
		return nil, err
	}
	b := &firstBoot{files: []role.File{env, m.seededKeys()}}
	if m.Texts[m.Profile.FirstBoot.Password] != "" {
		m.setSSHPassword(b)
	}
	if m.Profile.FirstBoot.Guest == stack.CloudInit {
		if m.hasSecretsInMetadata() {
			b.early = append(b.early, render.Text(guestFiles.Script("firstboot/metadata.sh")))
		}
		b.files = append(b.files, spareCloudInit)
		if err := m.completeNetwork(b); err != nil {
			return nil, err
		}
	}
	if primary := m.Self.NICs[0]; !primary.Address.IsValid() {
		b.setup.use(guestFiles.Script("firstboot/address.sh"))
		b.setup.step("env", "learn_address", primary.MAC)
	}
	setups, err := m.roleSetups()
	if err != nil {
		return nil, err
	}
	for _, s := range setups {
		b.lines = append(b.lines, s.Lines...)
	}
	if m.Self.BareSeed {
		m.addGates(b)
	} else {
		err = m.addEverything(b, setups)
	}
	b.finish.lines = append(b.finish.lines, ": >"+DonePath)
	return b, err
}

// addEverything adds the roles, packages and commands of a machine that Drover does not provision over SSH.
func (m Machine) addEverything(b *firstBoot, setups []roleSetup) error {
	for _, s := range setups {
		b.files, b.folders = append(b.files, s.Files...), append(b.folders, s.Folders...)
		b.setup.add(s.BeforePackages)
	}
	if err := b.changePackages(neededPackages(setups), m.Profile.FirstBoot.Packages); err != nil {
		return err
	}
	for _, s := range setups {
		b.setup.add(s.AfterPackages)
	}

	// A file's owner may be created by the image, a package, cloud-init or any `run` command.
	// So the script tries to set the owners after each of those. Only the last try must succeed.
	chowns := ownerCommands(m.Profile.FirstBoot.Files)
	b.setup.trySetOwners(chowns)
	for i, ref := range m.Profile.FirstBoot.Run {
		b.finish.trySetOwners(chowns)
		b.run(i, m.Texts[ref])
	}
	for _, command := range chowns {
		b.finish.use(guestFiles.Script("firstboot/owners.sh"))
		b.finish.step("files: setting an owner", command...)
	}
	for _, s := range setups {
		b.finish.add(s.AfterRun)
	}
	return nil
}

// EffectivePackages returns the places of the entries of `packages` that count, in the order in which their packages first appear.
// If the user lists a package twice, the last entry wins.
func EffectivePackages(entries []string) (indexes []int) {
	places := map[string]int{}
	for i, entry := range entries {
		name := strings.TrimPrefix(strings.TrimSpace(entry), "-")
		if place, seen := places[name]; seen {
			indexes[place] = i
		} else if name != "" {
			places[name], indexes = len(indexes), append(indexes, i)
		}
	}
	return indexes
}

// changePackages adds the step that installs and removes packages.
func (b *firstBoot) changePackages(needed []role.Package, wanted []string) error {
	var items []string
	for _, p := range distinct(needed) {
		items = append(items, p.Program+":"+p.Deb+":"+p.RPM)
	}
	for _, i := range EffectivePackages(wanted) {
		switch entry := strings.TrimSpace(wanted[i]); {
		case strings.HasPrefix(entry, "--"):
			return fault.Permanent("packages[%d]: %q is an option, not a package", i, wanted[i])
		case strings.HasPrefix(entry, "-"):
			items = append(items, entry)
		default:
			items = append(items, "+"+entry)
		}
	}
	if len(items) > 0 {
		b.setup.use(role.PackagesScript)
		b.setup.step("packages", append([]string{"packages"}, items...)...)
	}
	return nil
}

// run adds one of the user's commands. It is written to a file, because it may be long, and `ps` shows arguments to everyone.
func (b *firstBoot) run(index int, command string) {
	file := role.File{Path: SeededCommandsFolder + "/" + strconv.Itoa(index), Mode: 0o700, Content: command}
	b.files = append(b.files, file)
	b.finish.use(guestFiles.Script("firstboot/run.sh"))
	b.finish.step(fmt.Sprintf("run[%d]", index), "run_script", file.Path)
}

// ownerCommands returns a command for each file that has an owner, or a special mode bit such as setuid.
func ownerCommands(files []spec.File) [][]string {
	var commands [][]string
	for i, f := range files {
		owner := f.Owner
		if owner == "" {
			if f.Mode <= 0o777 {
				continue
			}
			owner = "root"
		}
		command := []string{"give", strconv.Itoa(i), owner, fmt.Sprintf("%04o", f.Permissions()), f.Path}
		commands = append(commands, append(command, HomeFolders(f.Path, owner)...))
	}
	return commands
}

// HomeFolders lists the folders between a file and its owner's home folder. The owner gets them too:
// if root owned a folder such as ~/.config, the user could not write to it.
func HomeFolders(file, owner string) (folders []string) {
	user, _, _ := strings.Cut(owner, ":")
	for folder := path.Dir(file); strings.HasPrefix(folder, "/home/"+user+"/"); folder = path.Dir(folder) {
		folders = append(folders, folder)
	}
	return folders
}

// trySetOwners sets the owner of each file whose owner exists by now. It ignores failures.
func (p *phase) trySetOwners(chowns [][]string) {
	if len(chowns) == 0 {
		return
	}
	if !slices.Contains(p.lines, "give_files") {
		p.use(guestFiles.Script("firstboot/owners.sh"))
		p.lines = append(p.lines, "give_files() {")
		for _, command := range chowns {
			p.lines = append(p.lines, "  "+shell.Join(command...))
		}
		p.lines = append(p.lines, "} 2>/dev/null")
	}
	p.lines = append(p.lines, "give_files")
}

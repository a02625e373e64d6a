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
)

// guestFile is a file that cloud-init or Ignition writes, owned by root.
type guestFile struct {
	path    string
	mode    uint32
	content string
}

// firstBoot is the work of a first boot, whichever program starts it.
type firstBoot struct {
	files []guestFile
	// setup runs before the user's own cloud-init scripts, and finish after them.
	setup, finish phase
	// needs are the roles' packages, as packages.sh takes them.
	needs []string
}

// phase is a shell script in the making.
type phase struct {
	libraries []string
	lines     []string
}

// use makes the functions of an embedded script available.
func (p *phase) use(library string) { p.libraries = append(p.libraries, library) }

// step adds a command whose failure fails the machine. Its name must hold none of the user's text.
func (p *phase) step(name string, command ...string) {
	p.lines = append(p.lines, "step "+shell.Quote(name)+" "+shell.Join(command...))
}

func (p phase) then(next phase) phase {
	return phase{slices.Concat(p.libraries, next.libraries), slices.Concat(p.lines, next.lines)}
}

func (p phase) script() string {
	// The linter cannot see that step calls the functions that it is given.
	parts := []string{"#!/bin/sh\n# shellcheck disable=SC2317,SC2329\n" + script("firstboot/steps.sh")}
	for _, library := range distinct(p.libraries) {
		parts = append(parts, script(library))
	}
	return strings.Join(parts, "\n") + "\n" + strings.Join(p.lines, "\n") + "\n: >$state/step\n"
}

func (m Machine) firstBoot() (*firstBoot, error) {
	if _, err := word(m.Self.User); err != nil {
		return nil, fmt.Errorf("user: %w", err)
	}
	env, err := m.env()
	if err != nil {
		return nil, err
	}
	b := &firstBoot{files: []guestFile{{envPath, 0o600, env}}}
	m.setSSHPassword(b)
	if primary := m.Self.NICs[0]; !primary.Address.IsValid() {
		b.setup.use("firstboot/address.sh")
		b.setup.step("env", "learn_address", primary.MAC)
	}
	if role := m.Profile.Roles.SUSE; role != nil {
		m.registerSUSE(&b.setup, role)
	}

	// The roles come after the packages, but say first which ones they need.
	var roles, images phase
	if err := m.prepareRoles(b, &roles, &images); err != nil {
		return nil, err
	}
	if err := b.changePackages(m.Profile.FirstBoot.Packages); err != nil {
		return nil, err
	}
	b.setup = b.setup.then(roles)

	// An owner may come from the image, a package, cloud-init or any command, so each is followed by a try.
	handovers := handovers(m.Profile.FirstBoot.Files)
	b.setup.tryAll(handovers)
	for i, ref := range m.Profile.FirstBoot.Run {
		b.finish.tryAll(handovers)
		b.run(i, m.Texts[ref])
	}
	for _, give := range handovers {
		b.finish.use("firstboot/owners.sh")
		b.finish.step("files: setting an owner", give...)
	}
	// Images come last, so that a command can load one or trust its registry.
	b.finish = b.finish.then(images)
	b.finish.lines = append(b.finish.lines, ": >"+DonePath)
	return b, nil
}

// changePackages takes the user's last word on each package.
func (b *firstBoot) changePackages(wanted []string) error {
	var names []string
	signs := map[string]string{}
	for i, item := range wanted {
		name, remove := strings.CutPrefix(strings.TrimSpace(item), "-")
		if strings.HasPrefix(name, "-") {
			return fault.Permanent("packages[%d]: %q is an option, not a package", i, item)
		}
		if name == "" {
			continue
		}
		names, signs[name] = append(names, name), "+"
		if remove {
			signs[name] = "-"
		}
	}
	items := distinct(b.needs)
	for _, name := range distinct(names) {
		items = append(items, signs[name]+name)
	}
	if len(items) > 0 {
		b.setup.use("firstboot/packages.sh")
		b.setup.step("packages", append([]string{"packages"}, items...)...)
	}
	return nil
}

// run keeps each command in a file: it may be long, and `ps` shows arguments to everyone.
func (b *firstBoot) run(index int, command string) {
	file := guestFile{"/etc/drover/run/" + strconv.Itoa(index), 0o700, command}
	b.files = append(b.files, file)
	words := []string{"with_env", "/bin/sh", "-e", file.path}
	if strings.HasPrefix(command, "#!") {
		words = []string{"with_env", file.path}
	}
	b.finish.use("firstboot/run.sh")
	b.finish.step(fmt.Sprintf("run[%d]", index), words...)
}

// handovers returns a command for each file that needs more than root's ownership and plain permissions.
func handovers(files []spec.File) [][]string {
	var commands [][]string
	for i, f := range files {
		owner := f.Owner
		if owner == "" {
			if f.Mode <= 0o777 {
				continue
			}
			owner = "root"
		}
		command := []string{"give", strconv.Itoa(i), owner, fmt.Sprintf("%04o", f.Mode), f.Path}
		// Left to root, a folder such as ~/.config would lock its user out.
		user, _, _ := strings.Cut(owner, ":")
		for folder := path.Dir(f.Path); strings.HasPrefix(folder, "/home/"+user+"/"); folder = path.Dir(folder) {
			command = append(command, folder)
		}
		commands = append(commands, command)
	}
	return commands
}

// tryAll gives away the files whose owners exist by now.
func (p *phase) tryAll(handovers [][]string) {
	if len(handovers) == 0 {
		return
	}
	if !slices.Contains(p.lines, "give_files") {
		p.use("firstboot/owners.sh")
		p.lines = append(p.lines, "give_files() {")
		for _, give := range handovers {
			p.lines = append(p.lines, "  "+shell.Join(give...))
		}
		p.lines = append(p.lines, "} 2>/dev/null")
	}
	p.lines = append(p.lines, "give_files")
}

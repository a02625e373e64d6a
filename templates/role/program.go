package role

import (
	"cmp"
	"slices"
	"strings"

	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/spec/field"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/templates/render"
)

// Release says which version of a Program first boot installs, and from where.
// A field is empty for Drover's default, so that a new default makes no machine stale.
type Release struct {
	Preinstalled bool     `json:"preinstalled,omitempty"`
	Version      string   `json:"version,omitempty"`
	Mirror       seal.Ref `json:"mirror,omitempty"`
	SHA256       string   `json:"sha256,omitempty"`
}

// Release compiles the stack file's keys for a download.
func (c *Compiler) Release(in stack.Release) Release {
	out := field.Copy[Release](in)
	out.Preinstalled, out.Version = !in.Install, strings.TrimPrefix(in.Version, "v")
	out.Mirror = c.secret(in.Mirror, seal.Content, strings.TrimRight(in.Mirror.Reveal(), "/"))
	return out
}

// Program is a service that is downloaded from its publisher's releases, and runs under its own account.
type Program struct {
	// Role, Unit and User are the names of the role, its systemd service and its account.
	Role, Unit, User string
	// Files must have UNIT.service.tmpl, and install.sh with the function install_ROLE.
	Files render.Files
	// Mirror and Version are the defaults.
	Mirror, Version string
	// SigningKey is the armored public key that signs the checksums on the default mirror. It may be empty.
	SigningKey string
	// Commands are the programs that the service needs, starting with its own. InstallTools are needed only to install it.
	Commands, InstallTools []string
}

// Setup installs the program, its account and its unit. The unit's template gets unitData.
func (p Program) Setup(m Machine, release Release, unitData any) (Setup, error) {
	unit, err := p.Files.Execute(p.Unit+".service", unitData)
	s := Setup{Files: []File{{UnitFolder + p.Unit + ".service", 0o644, unit}}}
	s.AfterPackages.Use(files.Script("guest/program.sh"))
	if release.Preinstalled {
		s.AfterPackages.Require(p.Role, p.Commands...)
	} else {
		p.download(&s, cmp.Or(m.Texts[release.Mirror], p.Mirror), release)
	}
	s.AfterPackages.Add(p.Role+": preparing", "prepare_service", p.User)
	return s, err
}

func (p Program) download(s *Setup, mirror string, release Release) {
	for _, tool := range slices.Concat(p.InstallTools, p.Commands[1:]) {
		s.Packages = append(s.Packages, Package{tool, tool, tool})
	}
	command := []string{"install_" + p.Role, mirror, cmp.Or(release.Version, p.Version), release.SHA256}
	// Another mirror may hold the user's own builds, which the publisher has not signed.
	if p.SigningKey != "" && strings.TrimRight(mirror, "/") == p.Mirror && release.SHA256 == "" {
		key := File{"/etc/drover/" + p.Role + "-release.asc", 0o644, p.SigningKey}
		s.Files, s.Packages = append(s.Files, key), append(s.Packages, Package{"gpgv", "gpgv", "gnupg2"})
		command = append([]string{"signed_by", key.Path}, command...)
	}
	s.AfterPackages.Use(files.Script("guest/download.sh"), p.Files.Script("install.sh"))
	s.AfterPackages.Add(p.Role+": installing", command...)
}

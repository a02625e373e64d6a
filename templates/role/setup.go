package role

import (
	"embed"

	"github.com/drover-vm/drover/templates/render"
)

//go:embed guest
var guestFS embed.FS

var files = render.Files{FS: guestFS}

// These scripts define shell functions that a role's own scripts can call.
var (
	// PackagesScript defines `packages`, which installs and removes packages, and `has`, which looks for a program.
	PackagesScript = files.Script("guest/packages.sh")
	// ReloadScript defines `reload`, which starts or reloads a service and waits until the role's function `serving` succeeds.
	ReloadScript = files.Script("guest/reload.sh")
)

// UnitFolder is where the guest's systemd units are written.
const UnitFolder = "/etc/systemd/system/"

// Setup is what installs a role. It is only data, so the caller chooses how and when to run it.
type Setup struct {
	// Files are written before any step runs.
	Files []File
	// Folders must exist before any step runs. Only an Ignition guest supports them.
	Folders []string
	// Lines are added to the end of files, which keep what the user has put in them. Only an Ignition guest supports them.
	Lines []File
	// Packages are installed together with the user's packages.
	Packages []Package
	// BeforePackages and AfterPackages run around that installation. AfterRun follows the user's `run` commands.
	BeforePackages, AfterPackages, AfterRun Steps
}

// File is a file in the guest, owned by root.
type File struct {
	Path    string
	Mode    uint32
	Content string
}

// Package is installed unless the guest already has Program. Deb is its name under apt, and RPM its name elsewhere.
type Package struct{ Program, Deb, RPM string }

// Steps are commands that run in order, as root. The first that fails makes the machine fail.
type Steps struct {
	// Scripts define the shell functions that the commands call.
	Scripts []string
	List    []Step
}

// Step is one command. Its Name is shown to everyone, so it must hold none of the user's text.
type Step struct {
	Name    string
	Command []string
}

// Use makes the functions of some scripts available to the commands.
func (s *Steps) Use(scripts ...string) { s.Scripts = append(s.Scripts, scripts...) }

// Add appends a step.
func (s *Steps) Add(name string, command ...string) { s.List = append(s.List, Step{name, command}) }

// Require appends a step that fails unless the image has each program. It is for a role with `install: false`.
func (s *Steps) Require(roleName string, programs ...string) {
	s.Use(files.Script("guest/program.sh"))
	s.Add(roleName+": finding it in the image", append([]string{"require"}, programs...)...)
}

package role

import (
	"crypto/sha256"
	"fmt"
	"path"

	"github.com/drover-vm/drover/internal/shell"
	"github.com/drover-vm/drover/templates/render"
)

// Daemon is a service with one configuration file. It runs from the distribution's package under cloud-init,
// and in a podman container on an Ignition guest.
type Daemon struct {
	// Name is the name of the role, its program, its systemd service and its RPM package. Deb is the name of its Debian package.
	Name, Deb string
	// Files must have NAME.service.tmpl, prepare.sh with the function prepare_NAME, and serving.sh with the function serving.
	Files render.Files
	// UnitFile is where NAME.service.tmpl is written, under UnitFolder. It replaces or extends the package's unit.
	UnitFile string

	ConfigPath string
	// Render returns the configuration. The service must then answer with mark, which is how `serving` recognises the file.
	Render func(mark string) (string, error)
	// CheckArgs make the program test the new configuration, and ServeArgs make it run.
	CheckArgs, ServeArgs []string
	// BeforeCheck and BeforeReload are optional shell commands that run before the check and before the reload.
	BeforeCheck, BeforeReload string
	// AlsoActive is an optional shell command that must succeed for the service to count as active.
	AlsoActive string
	// Ports are opened in the guest's firewall. Example: "53/udp".
	Ports []string

	Container Container
	// PodmanOptions are further options for the service's container.
	PodmanOptions []string
	// ReloadSignal makes the program in the container read its configuration again. If it is empty, the container is restarted.
	ReloadSignal string
	// StateFolder is the container's folder under /var/lib, if it has one.
	StateFolder string
}

// serviceUnit is the data for the templates of units.
type serviceUnit struct {
	Name, Arguments, ReloadSignal, State, Restart string
}

// Setup installs everything that the service needs, except its configuration.
func (d Daemon) Setup(m Machine) (s Setup, err error) {
	if m.Ignition {
		s.Folders = []string{path.Dir(d.ConfigPath)}
		s.Files, err = d.containerFiles(m)
		s.Lines = []File{flatcarPodman}
		s.AfterPackages.Use(files.Script("guest/podman.sh"))
		s.AfterPackages.Add(d.Name+": preparing", "prepare_podman")
		// The image is pulled last, so that a `run` command can load it or trust its registry.
		s.AfterRun.Add(d.Name+": pulling the image", d.pullCommand()...)
		return s, err
	}
	unit, err := d.Files.Execute(d.Name+".service", serviceUnit{Arguments: render.UnitWords(d.ServeArgs...), Restart: d.Container.Restart})
	s.Files = []File{{UnitFolder + d.UnitFile, 0o644, unit}}
	s.Packages = []Package{{d.Name, d.Deb, d.Name}}
	s.AfterPackages.Use(d.Files.Script("prepare.sh"))
	s.AfterPackages.Add(d.Name+": preparing", "prepare_"+d.Name, path.Dir(d.ConfigPath))
	return s, err
}

// Service returns the configuration, and the commands that apply it.
func (d Daemon) Service(m Machine) (Service, error) {
	// The mark is a hash of the rest of the file. A service that answers with it has read exactly this file.
	unmarked, err := d.Render("")
	if err != nil {
		return Service{}, err
	}
	content, err := d.Render(fmt.Sprintf("%.8x", sha256.Sum256([]byte(m.Self.UUID+unmarked))))
	check := shell.Join(append([]string{d.Name}, d.CheckArgs...)...)
	if m.Ignition {
		check = shell.Join(d.pullCommand()...) + "\n" + shell.Join(append([]string{"podman", "run"}, d.runArgs([]string{"--rm"}, d.CheckArgs)...)...)
	}
	serving := commandStart + "config=" + d.ConfigPath + "\n" + d.Files.Script("serving.sh")
	return Service{
		Name: d.Name, Path: d.ConfigPath, Mode: 0o600, Content: []byte(content),
		Check:  commandStart + d.BeforeCheck + check + "\n",
		Reload: serving + d.BeforeReload + ReloadScript + shell.Join(append([]string{"reload", d.Name}, d.Ports...)...) + "\n",
		Active: serving + "systemctl --quiet is-enabled " + d.Name + "\nserving\n" + d.AlsoActive,
	}, err
}

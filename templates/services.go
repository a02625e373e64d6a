package templates

import (
	"crypto/sha256"
	"fmt"
	"path"

	"github.com/drover-vm/drover/internal/shell"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/stack"
)

// Service is a configuration file that Drover keeps up to date on a running guest.
// Its commands are for sh, as root, and hold no secret.
type Service struct {
	Name, Path string
	Mode       uint32
	Content    []byte
	// Check tests the file at Path+".new".
	Check string
	// Reload starts or reloads the service, enables it, and succeeds once it serves the file at Path.
	Reload string
	// Active succeeds if the service is enabled, and serves the file at Path.
	Active string
}

// daemon is a role that runs as a package's service under cloud-init, and under podman on an Ignition guest.
type daemon struct {
	// name is that of the role, its folder, its program and its unit.
	name   string
	config string
	// deb is its package under apt. Elsewhere the package has its name.
	deb string
	// check and serve are the program's arguments.
	check, serve []string
	// beforeCheck are commands that the check depends on.
	beforeCheck string
	// ports are for the guest's firewall.
	ports []string
	// render returns the configuration, which makes the service answer with the given mark.
	render func(mark string) (string, error)
	// unit is the file that replaces or amends the package's unit.
	unit string

	container spec.Container
	// podman are further options for the container that serves.
	podman []string
	// reloadSignal is empty if only a restart makes the program read its configuration.
	reloadSignal string
	// state is the container's folder under /var/lib, if it has one.
	state string
}

const unitFolder = "/etc/systemd/system/"

// serviceUnit fills the templates of units.
type serviceUnit struct {
	Name, Arguments, ReloadSignal, State, Restart string
}

func (m Machine) contained() bool { return m.Profile.FirstBoot.Guest == stack.Ignition }

func (m Machine) daemons() []daemon {
	var all []daemon
	if role := m.Profile.Roles.HAProxy; role != nil {
		all = append(all, m.haproxy(role))
	}
	if role := m.Profile.Roles.Dnsmasq; role != nil {
		all = append(all, m.dnsmasq(role))
	}
	return all
}

// Services returns the machine's pushed configurations. They leave out any peer whose address is unknown.
func Services(m Machine) ([]Service, error) {
	var services []Service
	for _, d := range m.daemons() {
		// The mark stands for the rest of the file. A service that answers with it has read that very file.
		unmarked, err := d.render("")
		if err != nil {
			return nil, err
		}
		content, err := d.render(fmt.Sprintf("%.8x", sha256.Sum256([]byte(m.Self.UUID+unmarked))))
		if err != nil {
			return nil, err
		}
		check := shell.Join(append([]string{d.name}, d.check...)...)
		if m.contained() {
			check = shell.Join(d.pull()...) + "\n" + shell.Join(append([]string{"podman", "run"}, d.run([]string{"--rm"}, d.check)...)...)
		}
		start := "set -e\nPATH=$PATH:/usr/sbin:/sbin\n"
		serving := start + "config=" + d.config + "\n" + script(d.name+"/serving.sh")
		services = append(services, Service{
			Name: d.name, Path: d.config, Mode: 0o600, Content: []byte(content),
			Check:  start + d.beforeCheck + check + "\n",
			Reload: serving + script("service/reload.sh") + shell.Join(append([]string{"reload", d.name}, d.ports...)...) + "\n",
			Active: serving + "systemctl --quiet is-enabled " + d.name + "\nserving\n",
		})
	}
	return services, nil
}

// prepareDaemon adds to a first boot all that the service needs but its configuration.
func (m Machine) prepareDaemon(b *firstBoot, roles, images *phase, d daemon) error {
	if m.contained() {
		files, err := m.containerFiles(d)
		b.files = append(b.files, files...)
		images.step(d.name+": pulling the image", d.pull()...)
		return err
	}
	unit, err := execute(d.name+".service", serviceUnit{Arguments: unitWords(d.serve...), Restart: d.container.Restart})
	if err != nil {
		return err
	}
	b.files = append(b.files, guestFile{unitFolder + d.unit, 0o644, unit})
	b.needs = append(b.needs, d.name+":"+d.deb+":"+d.name)
	roles.use(d.name + "/prepare.sh")
	roles.step(d.name+": preparing", "prepare_"+d.name, path.Dir(d.config))
	return nil
}

package templates

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"path"

	"github.com/drover-vm/drover/internal/provider"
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
	// Parts are the files that Content unpacks to, if it is a bundle.
	Parts []provider.File
	// Check tests the file at Path+".new". It may be empty.
	Check string
	// Reload starts or reloads the service, enables it, and succeeds once it serves the file at Path.
	Reload string
	// Active succeeds if the service is enabled, and serves the file at Path.
	Active string
	// Pending prints a warning if some of the configuration waits for the user. It may be empty.
	Pending string
}

const commandStart = "set -e\nPATH=$PATH:/usr/sbin:/sbin\n"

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
	// beforeReload are commands that prepare the service's start.
	beforeReload string
	// alsoActive is a further command that must succeed for the service to count as active.
	alsoActive string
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
	if role := m.roles().HAProxy; role != nil {
		all = append(all, m.haproxy(role))
	}
	if role := m.roles().Dnsmasq; role != nil {
		all = append(all, m.dnsmasq(role))
	}
	return all
}

// Services returns the machine's pushed configurations. They leave out any peer whose address is unknown.
func Services(m Machine) ([]Service, error) {
	var services []Service
	var errs []error
	add := func(s Service, err error) { services, errs = append(services, s), append(errs, err) }
	for _, d := range m.daemons() {
		add(m.service(d))
	}
	// Before Vault, so that the log of a Vault that fails is forwarded too.
	if role := m.roles().FluentBit; role != nil {
		add(m.fluentBit(role))
	}
	if role := m.roles().Vault; role != nil {
		add(m.vault(role))
	}
	if err := cmp.Or(errs...); err != nil {
		return nil, err
	}
	return services, nil
}

func (m Machine) service(d daemon) (Service, error) {
	// The mark stands for the rest of the file. A service that answers with it has read that very file.
	unmarked, err := d.render("")
	if err != nil {
		return Service{}, err
	}
	content, err := d.render(fmt.Sprintf("%.8x", sha256.Sum256([]byte(m.Self.UUID+unmarked))))
	check := shell.Join(append([]string{d.name}, d.check...)...)
	if m.contained() {
		check = shell.Join(d.pull()...) + "\n" + shell.Join(append([]string{"podman", "run"}, d.run([]string{"--rm"}, d.check)...)...)
	}
	serving := commandStart + "config=" + d.config + "\n" + script(d.name+"/serving.sh")
	return Service{
		Name: d.name, Path: d.config, Mode: 0o600, Content: []byte(content),
		Check:  commandStart + d.beforeCheck + check + "\n",
		Reload: serving + d.beforeReload + script("service/reload.sh") + shell.Join(append([]string{"reload", d.name}, d.ports...)...) + "\n",
		Active: serving + "systemctl --quiet is-enabled " + d.name + "\nserving\n" + d.alsoActive,
	}, err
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

package role

import (
	"encoding/json"
	"path"
	"slices"
	"strings"

	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/spec/field"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/templates/render"
)

// Container says how a Daemon runs under podman.
type Container struct {
	Image    string   `json:"image,omitempty"`
	User     string   `json:"user,omitempty"`
	Password seal.Ref `json:"password,omitempty"`
	Insecure bool     `json:"insecure,omitempty"`
	Restart  string   `json:"restart,omitempty"`
}

// Container compiles the stack file's keys for a container.
func (c *Compiler) Container(in stack.Container) Container {
	out := field.Copy[Container](in)
	if r := in.Registry; r != nil {
		out.User, out.Password, out.Insecure = r.User, c.Secret(r.Password), r.Insecure
	}
	return out
}

// flatcarPodman makes Flatcar download its podman extension at first boot. Other systems ignore this file.
// The content starts with a newline, because the user's last line may have none.
var flatcarPodman = File{"/etc/flatcar/enabled-sysext.conf", 0o644, "\npodman\n"}

// runArgs returns the arguments of `podman run`. The program starts as root so that it can bind low ports, and then drops its privileges.
func (d Daemon) runArgs(options, arguments []string) []string {
	folder := path.Dir(d.ConfigPath)
	return slices.Concat(options, []string{
		"--pull", "never", "--network", "host", "--user", "0",
		"--volume", folder + ":" + folder + ":ro,z", // The option z labels the folder for SELinux.
		"--entrypoint", d.Name, "--", d.Container.Image,
	}, arguments)
}

// pullCommand returns a command that fetches the image unless the guest has it.
func (d Daemon) pullCommand() []string {
	pull := "podman pull --quiet"
	if d.Container.User != "" {
		pull += " --authfile " + d.authPath()
	}
	if d.Container.Insecure {
		pull += " --tls-verify=false"
	}
	return []string{"sh", "-c", `podman image exists -- "$0" || ` + pull + ` -- "$0"`, d.Container.Image}
}

func (d Daemon) authPath() string { return "/etc/drover/" + d.Name + "-auth.json" }

// registryAuth is the file that containers-auth.json(5) describes.
type registryAuth struct {
	Auths map[string]registryLogin `json:"auths"`
}

type registryLogin struct {
	Auth []byte `json:"auth"`
}

// containerFiles returns the service's unit and the registry's credentials. The first push enables the unit.
func (d Daemon) containerFiles(m Machine) ([]File, error) {
	unit, err := files.Execute("guest/container.service", serviceUnit{
		Name: d.Name, Arguments: render.UnitWords(d.runArgs(d.PodmanOptions, d.ServeArgs)...), ReloadSignal: d.ReloadSignal, State: d.StateFolder,
		Restart: d.Container.Restart,
	})
	if err != nil {
		return nil, err
	}
	out := []File{{UnitFolder + d.Name + ".service", 0o644, unit}}
	if d.Container.User == "" {
		return out, nil
	}
	login := registryLogin{[]byte(d.Container.User + ":" + m.Texts[d.Container.Password])}
	auth, err := json.Marshal(registryAuth{map[string]registryLogin{registryOf(d.Container.Image): login}})
	return append(out, File{d.authPath(), 0o600, string(auth)}), err
}

// registryOf returns an image's registry. The first part of an image's name is a registry only if it looks like a host name.
func registryOf(image string) string {
	if host, _, ok := strings.Cut(image, "/"); ok && (strings.ContainsAny(host, ".:") || host == "localhost") {
		return host
	}
	return "docker.io"
}

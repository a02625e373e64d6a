package templates

import (
	"encoding/json"
	"path"
	"slices"
	"strings"
)

// run returns what follows `podman run`. The program starts as root, to bind low ports, and then gives root up.
func (d daemon) run(options, arguments []string) []string {
	folder := path.Dir(d.config)
	return slices.Concat(options, []string{
		"--pull", "never", "--network", "host", "--user", "0",
		"--volume", folder + ":" + folder + ":ro,z", // z labels it for SELinux
		"--entrypoint", d.name, "--", d.container.Image,
	}, arguments)
}

// pull returns a command that fetches the image unless the guest has it.
func (d daemon) pull() []string {
	pull := "podman pull --quiet"
	if d.container.User != "" {
		pull += " --authfile " + d.authPath()
	}
	if d.container.Insecure {
		pull += " --tls-verify=false"
	}
	return []string{"sh", "-c", `podman image exists -- "$0" || ` + pull + ` -- "$0"`, d.container.Image}
}

func (d daemon) authPath() string { return "/etc/drover/" + d.name + "-auth.json" }

// registryAuth is the file that containers-auth.json(5) describes.
type registryAuth struct {
	Auths map[string]registryLogin `json:"auths"`
}

type registryLogin struct {
	Auth []byte `json:"auth"`
}

// containerFiles returns the service's unit, which its first push enables, and the registry's credentials.
func (m Machine) containerFiles(d daemon) ([]guestFile, error) {
	unit, err := execute("container.service", serviceUnit{
		Name: d.name, Arguments: unitWords(d.run(d.podman, d.serve)...), ReloadSignal: d.reloadSignal, State: d.state,
		Restart: d.container.Restart,
	})
	if err != nil {
		return nil, err
	}
	files := []guestFile{{unitFolder + d.name + ".service", 0o644, unit}}
	if d.container.User == "" {
		return files, nil
	}
	login := registryLogin{[]byte(d.container.User + ":" + m.Texts[d.container.Password])}
	auth, err := json.Marshal(registryAuth{map[string]registryLogin{registryOf(d.container.Image): login}})
	return append(files, guestFile{d.authPath(), 0o600, string(auth)}), err
}

// registryOf follows the rule of image references: the first part is a registry only if it looks like a host.
func registryOf(image string) string {
	if host, _, ok := strings.Cut(image, "/"); ok && (strings.ContainsAny(host, ".:") || host == "localhost") {
		return host
	}
	return "docker.io"
}

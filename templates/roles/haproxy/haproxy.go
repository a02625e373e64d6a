// Package haproxy is the role that makes a machine a TCP load balancer.
package haproxy

import (
	"cmp"
	"crypto/sha256"
	"embed"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"text/template"
	"time"

	"github.com/drover-vm/drover/internal/shell"
	"github.com/drover-vm/drover/templates/render"
	"github.com/drover-vm/drover/templates/role"
)

// Role is the entry for the table of roles.
var Role = role.Define(compile, role.Options{AlwaysInPushed: true})

//go:embed *.sh *.tmpl
var embedded embed.FS

var files = render.Files{FS: embedded, Funcs: template.FuncMap{"haproxy": quote, "milliseconds": milliseconds}}

const (
	defaultImage = "docker.io/library/haproxy:3.0"
	configPath   = "/etc/haproxy/haproxy.cfg"
	// readyPort is where HAProxy tells Drover which file it has read, on the guest's loopback. It is above Linux's range of ephemeral ports.
	readyPort = 61999
)

// templateData is the data for haproxy.cfg.tmpl.
type templateData struct {
	*Config
	Listeners                          []listenerData
	Contained                          bool
	ReadyPort                          int
	Mark, StatsPath, StatsLogin, Extra string
}

type listenerData struct {
	Listener
	CheckPath string
	Servers   []server
}

type server struct {
	Name    string
	Address netip.AddrPort
}

// Traits implements role.Config.
func (c *Config) Traits() role.Traits {
	t := role.Traits{Unit: role.Unit{Name: "haproxy"}, Balancer: true}
	for _, l := range c.Listeners {
		t.Served = append(t.Served, l.Groups...)
	}
	return t
}

// Setup installs HAProxy. It starts with the first push.
func (c *Config) Setup(m role.Machine) (role.Setup, error) { return c.daemon(m).Setup(m) }

// Service implements role.Pushed.
func (c *Config) Service(m role.Machine) (role.Service, error) { return c.daemon(m).Service(m) }

func (c *Config) daemon(m role.Machine) role.Daemon {
	d := role.Daemon{
		Name: "haproxy", Deb: "haproxy", Files: files, UnitFile: "haproxy.service.d/drover.conf", ConfigPath: configPath,
		CheckArgs: []string{"-c", "-f", configPath + ".new"},
		ServeArgs: []string{"-W", "-db", "-f", configPath},
		Container: c.Container, ReloadSignal: "USR2", StateFolder: "haproxy",
		PodmanOptions: []string{"--volume", "/var/lib/haproxy:/var/lib/haproxy:z"},
	}
	d.Container.Image = cmp.Or(d.Container.Image, defaultImage)
	config := templateData{
		Config: c, Contained: m.Ignition, ReadyPort: readyPort, Extra: strings.TrimRight(m.Texts[c.Extra], "\n"),
	}
	if stats := c.Stats; stats != nil {
		config.StatsPath = m.Texts[stats.Path]
		if password := m.Texts[stats.Password]; password != "" {
			config.StatsLogin = stats.User + ":" + password
		}
		if stats.Public || config.StatsLogin != "" {
			d.Ports = append(d.Ports, fmt.Sprintf("%d/tcp", stats.Port))
		}
	}
	for _, l := range c.Listeners {
		d.Ports = append(d.Ports, fmt.Sprintf("%d/tcp", l.Port))
		if source := l.Check.CAFile; source != "" && m.Ignition {
			// The container sees only the configuration's folder.
			l.Check.CAFile = fmt.Sprintf("/etc/haproxy/ca-%.4x.pem", sha256.Sum256([]byte(source)))
			d.BeforeCheck += shell.Join("cp", "--", source, l.Check.CAFile) + "\n"
		}
		config.Listeners = append(config.Listeners, listenerData{l, m.Texts[l.Check.Path], servers(m, l)})
	}
	for slices.Contains(d.Ports, fmt.Sprintf("%d/tcp", config.ReadyPort)) || (c.Stats != nil && c.Stats.Port == config.ReadyPort) {
		config.ReadyPort++
	}
	d.Render = func(mark string) (string, error) {
		config.Mark = mark
		return files.Execute("haproxy.cfg", config)
	}
	return d
}

func servers(m role.Machine, l Listener) []server {
	var servers []server
	for _, peer := range m.Members(l.Groups...) {
		if address := peer.NICs[0].Address; address.IsValid() {
			servers = append(servers, server{peer.Hostname, netip.AddrPortFrom(address, uint16(cmp.Or(l.BackendPort, l.Port)))})
		}
	}
	return servers
}

// quote returns text as one argument of an HAProxy directive.
func quote(text string) string {
	if render.IsPlain(text) {
		return text
	}
	return `"` + render.HexEscape(text, `"\$`) + `"`
}

// milliseconds rounds up, since HAProxy takes 0 to mean no limit.
func milliseconds(d time.Duration) string {
	return fmt.Sprintf("%dms", (d + time.Millisecond - 1).Milliseconds())
}

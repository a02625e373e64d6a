package templates

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/drover-vm/drover/internal/shell"
	"github.com/drover-vm/drover/internal/spec"
)

const (
	haproxyImage      = "docker.io/library/haproxy:3.0"
	haproxyConfigPath = "/etc/haproxy/haproxy.cfg"
	// haproxyReadyPort is on the guest's loopback, above the ports that Linux hands to clients.
	haproxyReadyPort = 61999
)

// haproxyConfig fills haproxy.cfg.tmpl.
type haproxyConfig struct {
	*spec.HAProxy
	Listeners                          []haproxyListener
	Contained                          bool
	ReadyPort                          int
	Mark, StatsPath, StatsLogin, Extra string
}

type haproxyListener struct {
	spec.Listener
	CheckPath string
	Servers   []haproxyServer
}

type haproxyServer struct {
	Name    string
	Address netip.AddrPort
}

func (m Machine) haproxy(role *spec.HAProxy) daemon {
	d := daemon{
		name: "haproxy", deb: "haproxy", unit: "haproxy.service.d/drover.conf", config: haproxyConfigPath,
		check:     []string{"-c", "-f", haproxyConfigPath + ".new"},
		serve:     []string{"-W", "-db", "-f", haproxyConfigPath},
		container: role.Container, reloadSignal: "USR2", state: "haproxy",
		podman: []string{"--volume", "/var/lib/haproxy:/var/lib/haproxy:z"},
	}
	d.container.Image = cmp.Or(d.container.Image, haproxyImage)
	config := haproxyConfig{
		HAProxy: role, Contained: m.contained(), ReadyPort: haproxyReadyPort, Extra: strings.TrimRight(m.Texts[role.Extra], "\n"),
	}
	if stats := role.Stats; stats != nil {
		config.StatsPath = m.Texts[stats.Path]
		if password := m.Texts[stats.Password]; password != "" {
			config.StatsLogin = stats.User + ":" + password
		}
		if stats.Public || config.StatsLogin != "" {
			d.ports = append(d.ports, fmt.Sprintf("%d/tcp", stats.Port))
		}
	}
	for _, l := range role.Listeners {
		d.ports = append(d.ports, fmt.Sprintf("%d/tcp", l.Port))
		if source := l.Check.CAFile; source != "" && m.contained() {
			// The container sees only the configuration's folder.
			l.Check.CAFile = fmt.Sprintf("/etc/haproxy/ca-%.4x.pem", sha256.Sum256([]byte(source)))
			d.beforeCheck += shell.Join("cp", "--", source, l.Check.CAFile) + "\n"
		}
		config.Listeners = append(config.Listeners, haproxyListener{l, m.Texts[l.Check.Path], m.servers(l)})
	}
	for slices.Contains(d.ports, fmt.Sprintf("%d/tcp", config.ReadyPort)) || (role.Stats != nil && role.Stats.Port == config.ReadyPort) {
		config.ReadyPort++
	}
	d.render = func(mark string) (string, error) {
		config.Mark = mark
		return execute("haproxy.cfg", config)
	}
	return d
}

func (m Machine) servers(l spec.Listener) []haproxyServer {
	var servers []haproxyServer
	for _, peer := range m.members(l.Groups...) {
		if address := peer.NICs[0].Address; address.IsValid() {
			servers = append(servers, haproxyServer{peer.Hostname, netip.AddrPortFrom(address, uint16(cmp.Or(l.BackendPort, l.Port)))})
		}
	}
	return servers
}

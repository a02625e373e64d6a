// Package vault is the role that makes a machine a Vault server that keeps its data in etcd.
package vault

import (
	"cmp"
	"embed"
	"net"
	"strings"
	"text/template"

	"github.com/drover-vm/drover/internal/shell"
	"github.com/drover-vm/drover/templates/render"
	"github.com/drover-vm/drover/templates/role"
)

// Role is the entry for the table of roles.
var Role = role.Define(compile, role.Options{})

//go:embed *.sh *.tmpl *.asc
var embedded embed.FS

var files = render.Files{FS: embedded, Funcs: template.FuncMap{"hcl": quote}}

var program = role.Program{
	Role: "vault", Unit: "vault", User: "vault", Files: files,
	Mirror: "https://releases.hashicorp.com/vault", Version: "1.21.4",
	// The key is C874 011F 0AB4 0511 0D02 1055 3436 5D94 72D7 468F, from HashiCorp's Go module hc-install 0.10.0.
	SigningKey: files.Text("hashicorp.asc"),
	Commands:   []string{"vault", "curl", "openssl"}, InstallTools: []string{"python3"},
}

const staleWarning = "Vault needs a restart: Drover wrote its new settings or program, but Vault reads them only when it starts, and a restart seals it. " +
	"Run `systemctl restart vault` and unseal it, one server at a time"

// templateData is the data for vault.hcl.tmpl.
type templateData struct {
	*Config
	APIAddress, ClusterAddress, Endpoints, Password string
}

// Traits implements role.Config.
func (*Config) Traits() role.Traits {
	return role.Traits{Unit: role.Unit{Name: program.Unit}, RestartedByUser: true}
}

// Setup installs Vault. It starts with the first push.
func (c *Config) Setup(m role.Machine) (role.Setup, error) { return program.Setup(m, c.Release, c) }

// Service implements role.Pushed.
func (c *Config) Service(m role.Machine) (role.Service, error) {
	host := m.Self.Hostname
	if address := m.Self.NICs[0].Address; address.IsValid() {
		host = address.String()
	}
	host = cmp.Or(c.Hostname, host)
	config, err := files.Execute("vault.hcl", templateData{
		Config: c, APIAddress: "https://" + net.JoinHostPort(host, "8200"), ClusterAddress: "https://" + net.JoinHostPort(host, "8201"),
		Endpoints: strings.Join(c.Etcd.URLs, ","), Password: m.Texts[c.Etcd.Password],
	})
	if err != nil {
		return role.Service{}, err
	}
	b := role.Bundle{Program: program, Folder: "/opt/vault"}
	b.Add("vault.hcl", config)
	b.AddPEM("vault-ca.crt", m.Texts, c.TLS.CA)
	b.AddPEM("etcd-ca.crt", m.Texts, c.Etcd.TLS.CA)
	b.AddPEM("etcd-client.crt", m.Texts, c.Etcd.TLS.Certificate)
	b.AddPEM("etcd-client.key", m.Texts, c.Etcd.TLS.Key)
	b.Add("settings.id", b.Digest())
	// On SIGHUP, Vault reads only these two files again. So they are not in settings.id, which tells when a restart is needed.
	b.AddPEM("vault-server.crt", m.Texts, c.TLS.Certificate)
	b.AddPEM("vault-server.key", m.Texts, c.TLS.Key)

	// The timeout is long, because Vault listens only after it has reached etcd.
	service := b.Service("patience=240\n! restarts || verb=restart\n", "8200/tcp", "8201/tcp")
	service.Active += "! restarts\n"
	service.Pending = b.Prelude() + "! stale || " + shell.Join("echo", staleWarning) + "\n"
	return service, nil
}

// quote returns text as an HCL 1 string. It escapes $ too, because ${ would start an interpolation, in which escapes do not work.
func quote(text string) string { return `"` + render.HexEscape(text, `"\$`) + `"` }

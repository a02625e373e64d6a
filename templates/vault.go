package templates

import (
	"cmp"
	"net"
	"strings"

	"github.com/drover-vm/drover/internal/shell"
	"github.com/drover-vm/drover/internal/spec"
)

var vaultProgram = program{
	role: "vault", unit: "vault", user: "vault", mirror: "https://releases.hashicorp.com/vault", version: "1.21.4",
	runs: []string{"vault", "curl", "openssl"}, tools: []string{"python3"},
}

const vaultIsStale = "vault is stale: its new settings are written, but it reads them only at a start, which seals it. " +
	"Run `systemctl restart vault` and unseal it, one server at a time"

// vaultConfig fills vault.hcl.tmpl.
type vaultConfig struct {
	*spec.Vault
	APIAddress, ClusterAddress, Endpoints, Password string
}

func (m Machine) vault(role *spec.Vault) (Service, error) {
	host := m.Self.Hostname
	if address := m.Self.NICs[0].Address; address.IsValid() {
		host = address.String()
	}
	host = cmp.Or(role.Hostname, host)
	config, err := execute("vault.hcl", vaultConfig{
		Vault: role, APIAddress: "https://" + net.JoinHostPort(host, "8200"), ClusterAddress: "https://" + net.JoinHostPort(host, "8201"),
		Endpoints: strings.Join(role.Etcd.URLs, ","), Password: m.Texts[role.Etcd.Password],
	})
	if err != nil {
		return Service{}, err
	}
	b := bundle{program: vaultProgram, folder: "/opt/vault"}
	b.add("vault.hcl", config)
	b.addPEM("vault-ca.crt", m.Texts, role.TLS.CA)
	b.addPEM("etcd-ca.crt", m.Texts, role.Etcd.TLS.CA)
	b.addPEM("etcd-client.crt", m.Texts, role.Etcd.TLS.Certificate)
	b.addPEM("etcd-client.key", m.Texts, role.Etcd.TLS.Key)
	b.add("settings.id", b.digest())
	// Of all the files, SIGHUP makes Vault take only these.
	b.addPEM("vault-server.crt", m.Texts, role.TLS.Certificate)
	b.addPEM("vault-server.key", m.Texts, role.TLS.Key)

	// Vault listens only once it has reached etcd.
	service := b.service("patience=240\n! restarts || verb=restart\n", "8200/tcp", "8201/tcp")
	service.Active += "! restarts\n"
	service.Pending = b.prelude() + "! stale || " + shell.Join("echo", vaultIsStale) + "\n"
	return service, nil
}

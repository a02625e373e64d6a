//go:build lab && slow

package e2e

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/drover-vm/drover/test/check"
)

const vaultAddress = "10.96.0.10"

// startEtcd serves the user's folder etcd over TLS.
func startEtcd(u *user, flags ...string) *process {
	address := os.Getenv("LAB_ADDRESS")
	url := "https://" + address + ":2379"
	etcd := daemon(u.t, u.command("etcd", append(flags, "--data-dir=etcd", "--listen-client-urls="+url, "--advertise-client-urls="+url,
		"--listen-peer-urls=http://127.0.0.1:2380", "--cert-file="+address+".pem", "--key-file="+address+".key")...))
	etcd.await("ready to serve client requests")
	return etcd
}

func (u *user) etcdctl(args ...string) string {
	u.t.Helper()
	args = append(args, "--endpoints=https://"+os.Getenv("LAB_ADDRESS")+":2379", "--cacert=ca.pem", "--cert=client.pem", "--key=client.key")
	return launch(u.t, u.command("etcdctl", append(args, "--command-timeout=1m")...)).wait().expect(0).stdout
}

// vaultAnswer has the fields that the test reads from any of Vault's answers.
type vaultAnswer struct {
	Keys    []string
	Token   string `json:"root_token"`
	Sealed  bool
	Version string
	Leader  string `json:"leader_address"`
	Data    map[string]string
}

// curlVault verifies the server against the user's authority.
func (u *user) curlVault(path string, args ...string) result {
	u.t.Helper()
	args = append(args, "--silent", "--show-error", "--fail-with-body", "--cacert", "ca.pem", "https://"+vaultAddress+":8200/v1/"+path)
	return launch(u.t, u.command("curl", args...)).wait()
}

func (u *user) vault(path string, args ...string) (answer vaultAnswer) {
	u.t.Helper()
	if body := u.curlVault(path, args...).expect(0).stdout; body != "" {
		check.NoError(u.t, json.Unmarshal([]byte(body), &answer))
	}
	return answer
}

func (u *user) unseal(key string) {
	u.t.Helper()
	eventually(u.t, 3*time.Minute, "Vault listens", func() bool { return u.curlVault("sys/seal-status").status == 0 })
	u.vault("sys/unseal", "--data", `{"key": "`+key+`"}`)
	eventually(u.t, 3*time.Minute, "Vault is active", func() bool { return u.curlVault("sys/health").status == 0 })
}

// TestSlowVault runs a real Vault on a real etcd, beside the other roles of its system. Each step depends on the steps before it.
func TestSlowVault(t *testing.T) {
	u := newUser(t, testdata(t, "vault.yaml"))
	password := secretMarker + ` "\$ {x} #é`
	u.env = append(u.env, "VAULT_PASSWORD="+password)
	certify(t, u.dir, "ca", "")
	for _, name := range []string{vaultAddress, os.Getenv("LAB_ADDRESS"), "client"} {
		certify(t, u.dir, name, "ca")
	}
	etcd := startEtcd(u, "--client-cert-auth", "--trusted-ca-file=ca.pem")
	t.Log(u.slowUp())

	made := u.vault("sys/init", "--data", `{"secret_shares": 1, "secret_threshold": 1}`)
	key, token := made.Keys[0], []string{"--header", "X-Vault-Token: " + made.Token}
	u.unseal(key)
	u.vault("sys/mounts/kv", append(token, "--data", `{"type": "kv"}`)...)
	u.vault("kv/note", append(token, "--data", `{"text": "kept"}`)...)
	wantSecret := func(u *user) { check.Equal(u.t, "the secret", u.vault("kv/note", token...).Data["text"], "kept") }
	const processes = "systemctl show --property MainPID vault fluent-bit"

	t.Run("Vault keeps a secret in etcd, as the holder of a certificate", func(t *testing.T) {
		u := u.in(t)
		wantSecret(u)
		check.Equal(t, "version", u.vault("sys/seal-status").Version, "1.21.4")
		check.Equal(t, "advertised", u.vault("sys/leader").Leader, "https://"+vaultAddress+":8200")
		check.Equal(t, "in etcd", strings.Count(u.etcdctl("get", "--prefix", "--keys-only", "/lab/logical/"), "/note\n"), 1)
		u.curlVault("sys/health", "--tls-max", "1.2").expect(35)
	})
	t.Run("the other roles run", func(t *testing.T) {
		u := u.in(t)
		launch(t, u.command("curl", "--silent", "http://"+vaultAddress+":9100/metrics")).wait().expect(0, `nodename="safe-server"`, "node_cpu_seconds_total")
		check.Equal(t, "time sources", u.ssh("server", "sudo chronyc -c sources | cut -d, -f3 | sort"), "10.96.0.1\n10.96.1.1")
		check.Equal(t, "the package of Fluent Bit", u.ssh("server", "dpkg-query --show fluent-bit; systemctl is-active fluent-bit"), "fluent-bit\t4.2.3\nactive")
		check.Equal(t, "accounts", u.ssh("server", "for unit in vault node-exporter fluent-bit; do ps -o user:20= $(systemctl show -P MainPID $unit); done"),
			"vault\nnode-exporter\nfluentbit")
	})
	t.Run("cloud-init sets up the disks and interfaces", func(t *testing.T) {
		wantDisksAndNICs(u.in(t), "server", "10.96.0.1", "10.96.1.7")
	})
	t.Run("a second up disturbs nothing", func(t *testing.T) {
		u := u.in(t)
		was := u.ssh("server", processes)
		check.Equal(t, "a warning", strings.Contains(u.run("up").expect(0, "No changes.").stderr, "warning"), false)
		check.Equal(t, "processes", u.ssh("server", processes), was)
	})
	t.Run("a new certificate is served, and Vault stays unsealed", func(t *testing.T) {
		u := u.in(t)
		certify(t, u.dir, vaultAddress, "ca")
		u.run("plan", "--detailed-exitcode").expect(2, "new configuration")
		check.Equal(t, "a warning", strings.Contains(u.run("up").expect(0).stderr, "warning"), false)
		u.curlVault("sys/health", "--write-out", "%{certs}").expect(0, u.read(vaultAddress+".pem"))
		wantSecret(u)
	})

	byPassword := []string{"up", "--set", "groups.server.roles.vault.etcd.certificate=null", "--set", "groups.server.roles.vault.etcd.key=null",
		"--set", "groups.server.roles.vault.etcd.user=root", "--set", "groups.server.roles.vault.etcd.password={env: VAULT_PASSWORD}"}
	t.Run("a setting that needs a restart is reported until it gets one", func(t *testing.T) {
		u := u.in(t)
		for range 2 {
			u.run(byPassword...).expect(0, "warning: safe-server: Vault needs a restart")
		}
		wantSecret(u)
	})
	etcd.kill()
	startEtcd(u)
	u.etcdctl("user", "add", "root", "--new-user-password", password)
	u.etcdctl("auth", "enable")
	t.Run("after the restart, Vault logs in to etcd by password", func(t *testing.T) {
		u := u.in(t)
		u.ssh("server", "sudo systemctl restart vault")
		u.unseal(key)
		wantSecret(u)
		check.Equal(t, "a warning", strings.Contains(u.run(byPassword...).expect(0).stderr, "warning"), false)
	})
	t.Run("keys and passwords are for root and their service alone", func(t *testing.T) {
		u := u.in(t)
		const search = "grep -rlsF -e " + secretMarker + " -e 'PRIVATE KEY' /opt/vault /etc/drover /etc/systemd /var/lib/drover /var/lib/cloud /tmp /var/tmp"
		check.Equal(t, "what root finds", strings.Contains(u.ssh("server", "sudo "+search), "/opt/vault/vault.hcl"), true)
		check.Equal(t, "what others find", u.ssh("server", "sudo -u nobody "+search+" || true"), "")
		u.run("ssh", "server", "--", "sudo grep -rlF "+secretMarker+" /var/lib/cloud").expect(1)
		wantNoSecretAtRest(u, "safe")
	})
	t.Run("a sealed Vault takes a setting at once", func(t *testing.T) {
		u := u.in(t)
		u.vault("sys/seal", append(token, "--request", "PUT")...)
		up := u.run(slices.Concat(byPassword, []string{"--set", "groups.server.roles.vault.tls.client_auth=true"})...).expect(0)
		check.Equal(t, "a warning", strings.Contains(up.stderr, "warning"), false)
		check.Equal(t, "a client with no certificate is admitted", u.curlVault("sys/seal-status").status == 0, false)
		check.Equal(t, "sealed", u.vault("sys/seal-status", "--cert", "client.pem", "--key", "client.key").Sealed, true)
	})
}

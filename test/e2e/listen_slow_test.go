//go:build lab && slow

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/drover-vm/drover/test/check"
)

func TestSlowLibvirtsOwnTLSAndTCP(t *testing.T) {
	before, pki := objects(t), scratch(t)
	for _, c := range [][2]string{{"ca", ""}, {"localhost", "ca"}, {"member", "ca"}} {
		certify(t, pki, c[0], c[1])
	}
	for name, file := range map[string]string{"cacert.pem": "ca.pem", "clientcert.pem": "member.pem", "clientkey.pem": "member.key"} {
		check.NoError(t, os.Link(filepath.Join(pki, file), filepath.Join(pki, name)))
	}
	config := filepath.Join(pki, "libvirtd.conf")
	check.NoError(t, os.WriteFile(config, fmt.Appendf(nil, `
auth_unix_rw = "none"
auth_tcp = "none"
listen_tcp = 1
listen_addr = "127.0.0.1"
ca_file = "%[1]s/ca.pem"
cert_file = "%[1]s/localhost.pem"
key_file = "%[1]s/localhost.key"
`, pki), 0o600))
	libvirtd(t, "kill")
	tool(t, "sh", "-c", `env -i PATH="$PATH" libvirtd --daemon --listen --config "$0" >/dev/null 2>&1`, config)
	t.Cleanup(func() {
		libvirtd(t, "kill")
		libvirtd(t, "start")
	})

	u := newUser(t, raceStack)
	u.run("up", "--uri", "qemu+tls://localhost/system?pkipath="+pki).expect(0, "Stack race is ready")
	u.run("down", "--yes", "--uri", "qemu+tcp://localhost/system").expect(0, "Stack race is gone")
	wantObjects(t, before)
}

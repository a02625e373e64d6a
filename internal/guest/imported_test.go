package guest

import (
	"io"
	"net"
	"net/netip"
	"strings"
	"testing"

	"github.com/drover-vm/drover/internal/session"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/internal/transport"
	"github.com/drover-vm/drover/test/check"
	"github.com/drover-vm/drover/test/sshtest"
)

func TestTheUsersOwnSSHCarriesCommandsFilesAndPorts(t *testing.T) {
	guest, jump := sshtest.Start(t), sshtest.Start(t)
	target, address := spec.Target{URI: "qemu+ssh://kvm/system"}, guest.Address.Addr()
	envWith := func(guestConfig string) session.Env {
		return session.Env{"PATH": sshtest.Path(t, jump.Alias(t, "kvm"), guestConfig)}
	}
	known := guest.Alias(t, address.String())
	unknown, _, _ := strings.Cut(known, "UserKnownHostsFile")
	_, err := transport.LoginWithOpenSSH(t.Context(), target, envWith(unknown), guest.User, address)
	check.Permanent(t, err, "Host key verification failed")

	client := Over(check.Must(transport.LoginWithOpenSSH(t.Context(), target, envWith(known), guest.User, address))(t), guest.User)
	defer client.Close()
	check.Equal(t, "logins to the jump host", jump.Connections.Load(), 2)
	var out strings.Builder
	check.Equal(t, "the status", check.Must(client.RunCommand(t.Context(), "echo hello; exit 3", &out, nil))(t), 3)
	check.Equal(t, "the output", out.String(), "hello\n")

	s := copySides{T: t, dir: t.TempDir(), guest: check.Must(client.Files(false))(t)}
	inFolder(t, s.dir, "printf text >file")
	check.Must(s.copy("file", "box:copy"))(t)
	check.Equal(t, "the copy", s.read("copy"), "text")

	service := acceptOne(t, "127.0.0.1", func(conn net.Conn) { _, _ = io.WriteString(conn, "greeting") })
	conn := check.Must(client.DialPort(t.Context(), netip.Addr{}, service.Port()))(t)
	check.Equal(t, "the service", string(check.Must(io.ReadAll(conn))(t)), "greeting")
}

package transport

import (
	"net"
	"testing"

	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/test/check"
)

func TestALinkReachesTheHypervisorsShellAndSockets(t *testing.T) {
	t.Parallel()
	server, env := hypervisor(t)
	for name, target := range map[string]spec.Target{"remote": kvm, "local": {URI: "qemu:///system"}} {
		l := open(t, target, env).Separate()
		defer l.Close()
		const hostile = `a 'b' $(c); "d"`
		check.Equal(t, "the last line", check.Must(l.Run(t.Context(), `echo welcome; printf '%s\n' "$1"`, hostile))(t), hostile)
		_, err := l.Run(t.Context(), "echo broken >&2; exit 3")
		check.Permanent(t, err, "broken")

		serveSocket(t, socketOn(server, name+"-theirs"))
		conn := check.Must(l.DialSocket(t.Context(), socketOn(server, name+"-theirs")))(t)
		checkGreeting(t, newStream(conn, conn, conn, nil), name+"-theirs")

		serve(t, check.Must(l.ListenSocket(t.Context(), socketOn(server, name+"-ours")))(t), "ours")
		checkGreeting(t, check.Must(net.Dial("unix", socketOn(server, name+"-ours")))(t), "ours")
	}
}

func TestAnSSHDThatForwardsNoSocketsHasARemedy(t *testing.T) {
	t.Parallel()
	server, env := hypervisor(t, "AllowStreamLocalForwarding no")
	l := open(t, kvm, env)
	serveSocket(t, socketOn(server, "theirs"))
	_, err := l.DialSocket(t.Context(), socketOn(server, "theirs"))
	check.PermanentWithRemedy(t, err, "AllowStreamLocalForwarding")
	_, err = l.ListenSocket(t.Context(), socketOn(server, "ours"))
	check.PermanentWithRemedy(t, err, "AllowStreamLocalForwarding")
}

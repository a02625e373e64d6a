package transport

import (
	"fmt"
	"testing"

	"github.com/drover-vm/drover/internal/session"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/test/check"
	"github.com/drover-vm/drover/test/sshtest"
)

func TestHostAddress(t *testing.T) {
	env := session.Env{"PATH": sshtest.Path(t, "Host alias", "HostName 192.0.2.7")}
	for _, c := range []struct{ uri, name, want string }{
		{"qemu+ssh://ops@alias/system", "", "192.0.2.7"},
		{"qemu+ssh://alias/system", "192.0.2.8", "192.0.2.8"},
		{"qemu+tls://192.0.2.9:1234/system", "", "192.0.2.9"},
		{"qemu:///system", "", "its URI names no host"},
		{"qemu+ssh://localhost:2222/system", "", "other hosts cannot reach it at 127.0.0.1"},
		{"qemu+ssh://[2001:db8::1]/system", "", "2001:db8::1 has no IPv4 address on this computer"},
	} {
		address, err := check.Must(New(spec.Target{URI: c.uri}, env))(t).HostAddress(t.Context(), c.name)
		got := address.String()
		if err != nil {
			got = fmt.Sprint(err)
		}
		check.Equal(t, c.uri, got, c.want)
	}
}

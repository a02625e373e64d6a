package transport

import (
	"context"
	"net/netip"

	"golang.org/x/crypto/ssh"

	"github.com/drover-vm/drover/internal/session"
	"github.com/drover-vm/drover/internal/spec"
)

// LoginWithOpenSSH logs in to a guest for which Drover has no keys. It runs ssh, so the user's own keys and known_hosts apply.
// user may be empty. The connection and the ssh process end with ctx, or when the client is closed.
func LoginWithOpenSSH(ctx context.Context, target spec.Target, env session.Env, user string, guest netip.Addr) (*ssh.Client, error) {
	proxy, err := ProxyCommand(target)
	if err != nil {
		return nil, err
	}
	h := hop{address: address{user: user, host: guest.String()}, program: "ssh"}
	h.addKey(target.JumpKey)
	if proxy != "" {
		h.options = append(h.options, "ProxyCommand="+proxy)
	}
	t := newTunnel(h, env)
	client, err := t.client(ctx)
	if err != nil {
		t.close()
		return nil, err
	}
	context.AfterFunc(ctx, t.close)
	return client, nil
}

// Package transport opens byte streams to a local or remote libvirt daemon, and to its guests.
package transport

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"path/filepath"
	"strings"
	"time"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/session"
	"github.com/drover-vm/drover/internal/spec"
)

// JoinGroupRemedy is the remedy for a user who is denied access to libvirt.
const JoinGroupRemedy = "on the hypervisor, join the libvirt group (`sudo usermod -aG libvirt $USER`); then log in again, and run `drover engine stop`"

const (
	dialTimeout = 15 * time.Second
	checkDaemon = "check that libvirt is installed and running (`systemctl status libvirtd virtqemud`)"
)

var dialer = net.Dialer{
	Timeout:         dialTimeout,
	KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: 5 * time.Second, Interval: 5 * time.Second, Count: 3},
}

// Link opens connections to one hypervisor and its guests. It is safe for concurrent use.
type Link struct {
	endpoint endpoint
	env      session.Env
	// socketDir and pkiDir are the system's folders for libvirt's sockets and for certificates.
	socketDir, pkiDir string
	// selinuxMode is the hypervisor's file that holds 1 if SELinux is enforcing.
	selinuxMode string
	helper      helperChoice
	// hypervisor is nil unless the URI is qemu+ssh. jump is nil if guests are dialled directly. Both may be the same tunnel.
	hypervisor, jump *tunnel
}

// New validates a libvirt target, and returns the link to its daemon and its guests. It does not connect yet.
func New(target spec.Target, env session.Env) (*Link, error) {
	daemon, err := parseURI(target.URI)
	if err != nil {
		return nil, err
	}
	return newLink(daemon, target, env)
}

// ToGuests returns a link that is used only to reach the guests of a target, which may be on any platform.
func ToGuests(target spec.Target, env session.Env) (*Link, error) {
	daemon, err := parseURI(target.URI)
	if err != nil {
		daemon = endpoint{} // the URI is not libvirt's, so it names no host to jump through
	}
	return newLink(daemon, target, env)
}

func newLink(daemon endpoint, target spec.Target, env session.Env) (*Link, error) {
	l := &Link{endpoint: daemon, env: env, socketDir: "/var/run/libvirt", pkiDir: "/etc/pki", selinuxMode: "/sys/fs/selinux/enforce"}
	if l.endpoint.scheme == schemeSSH {
		l.hypervisor = newTunnel(hypervisorHop(l.endpoint), env)
	}
	switch target.Jump {
	case "none":
	case "", "auto":
		if l.jump = l.hypervisor; l.jump != nil {
			l.jump.hop.addKey(target.JumpKey)
		}
	default:
		h, err := jumpHop(target.Jump)
		if err != nil {
			return nil, err
		}
		h.addKey(target.JumpKey)
		l.jump = newTunnel(h, env)
	}
	return l, nil
}

// ProxyCommand returns an OpenSSH ProxyCommand that reaches guests through the same jump host as Link.Dial, or "" if there is none.
func ProxyCommand(target spec.Target) (string, error) {
	l, err := ToGuests(target, nil)
	if err != nil || l.jump == nil {
		return "", err
	}
	return l.jump.hop.proxyCommand(), nil
}

// Libvirt opens a new stream to libvirt's RPC socket. The stream stays open after ctx ends.
func (l *Link) Libvirt(ctx context.Context) (net.Conn, error) {
	switch l.endpoint.scheme {
	case schemeSSH:
		return l.dialRemoteSocket(ctx)
	case schemeTLS:
		return l.dialTLS(ctx)
	case schemeTCP:
		return l.dialTCP(ctx)
	default:
		return l.dialSocket(ctx)
	}
}

// Dial connects to a guest's port, through the jump host if there is one. The connection supports deadlines, and stays open after ctx ends.
func (l *Link) Dial(ctx context.Context, guest netip.AddrPort) (net.Conn, error) {
	if l.jump == nil {
		return dialer.DialContext(ctx, "tcp", guest.String())
	}
	return l.jump.forward(ctx, guest)
}

// Close ends the link's SSH connections, and every stream that they carry.
func (l *Link) Close() error {
	for _, t := range []*tunnel{l.hypervisor, l.jump} {
		if t != nil {
			t.close()
		}
	}
	return nil
}

func (l *Link) dialSocket(ctx context.Context) (net.Conn, error) {
	sockets := l.endpoint.sockets(l.socketDir)
	var denied, refused error
	for _, socket := range sockets {
		conn, err := dialer.DialContext(ctx, "unix", l.expandHome(socket))
		switch {
		case err == nil:
			return conn, nil
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case errors.Is(err, fs.ErrPermission):
			denied = fault.Permanent("permission denied on libvirt's socket %s", socket).Try(JoinGroupRemedy)
		case !errors.Is(err, fs.ErrNotExist):
			refused = fmt.Errorf("%w: %s", err, checkDaemon)
		}
	}
	if denied != nil {
		return nil, denied
	}
	if refused != nil {
		return nil, refused
	}
	return nil, fmt.Errorf("no libvirt socket at %s: %s", strings.Join(sockets, " or "), checkDaemon)
}

func (l *Link) dialTCP(ctx context.Context) (net.Conn, error) {
	conn, err := dialer.DialContext(ctx, "tcp", l.endpoint.hostPort())
	if err != nil {
		return nil, fmt.Errorf("%w: check the host's name, its firewall, and that libvirtd-%[2]s.socket or virtproxyd-%[2]s.socket runs there",
			err, l.endpoint.scheme)
	}
	return conn, nil
}

func (l *Link) expandHome(file string) string {
	if rest, ok := strings.CutPrefix(file, "~/"); ok {
		return filepath.Join(l.env["HOME"], rest)
	}
	return file
}

package transport

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"

	"golang.org/x/crypto/ssh"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/shell"
)

// diagnoseScript runs on the hypervisor to find out why libvirt's socket cannot be forwarded, because sshd gives the same
// error for every cause. $1 is the URI for virt-ssh-helper, or empty if the helper must not be used. The other arguments
// are the sockets. The script is a single line, so that any login shell can pass it to sh. It reports the result as
// its exit status, because a login script may print other text.
const diagnoseScript = `uri=$1; shift; status=70; ` +
	`for s; do d=${s%/*}; ` +
	`if [ -S "$s" ] && [ -w "$s" ]; then status=72; break; ` +
	`elif [ -S "$s" ]; then status=71; ` +
	`elif [ -d "$d" ]; then [ -x "$d" ] || status=71; fi; done; ` +
	`[ -n "$uri" ] && virt-ssh-helper "$uri" </dev/null && exit 73; exit $status`

// The exit statuses of diagnoseScript.
const (
	socketMissing = 70 + iota
	socketDenied
	socketRefusing
	helperWorks
)

// selinuxScript exits with helperWorks if SELinux is enforcing, and virt-ssh-helper works. $1 is the URI for the helper,
// and $2 is the kernel's file that has SELinux's mode.
const selinuxScript = `grep -qs 1 "$2" && virt-ssh-helper "$1" </dev/null && exit 73`

// helperChoice remembers, for one SSH login, whether to use virt-ssh-helper without trying sshd's forwarding first.
type helperChoice struct {
	mu     sync.Mutex
	login  *ssh.Client
	chosen bool
}

// prefersHelper reports whether the hypervisor has SELinux and virt-ssh-helper. Debian's policy keeps sshd away from
// libvirt's socket, so each attempt at forwarding would add a denial to the host's audit log.
func (l *Link) prefersHelper(ctx context.Context, client *ssh.Client) (bool, error) {
	if l.helperURI() == "" {
		return false, nil
	}
	l.helper.mu.Lock()
	defer l.helper.mu.Unlock()
	if l.helper.login != client {
		status, err := remoteStatus(ctx, client, shell.Join("sh", "-c", selinuxScript, "sh", l.helperURI(), l.selinuxMode))
		if err != nil {
			return false, err
		}
		l.helper.login, l.helper.chosen = client, status == helperWorks
	}
	return l.helper.chosen, nil
}

// dialRemoteSocket asks sshd to forward libvirt's socket. If sshd refuses, or the host has SELinux, it runs virt-ssh-helper, as virsh does.
func (l *Link) dialRemoteSocket(ctx context.Context) (net.Conn, error) {
	client, err := l.hypervisor.client(ctx)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, 2*dialTimeout)
	defer cancel()
	helper, err := l.prefersHelper(ctx, client)
	if err != nil {
		return nil, l.hypervisor.connectionError(ctx, err)
	}
	if helper {
		return l.dialHelper(ctx, client)
	}
	sockets := l.endpoint.sockets(l.socketDir)
	if l.endpoint.proxy != "native" || l.helperURI() == "" {
		for _, socket := range sockets {
			channel, err := client.DialContext(ctx, "unix", socket)
			if err == nil {
				return newStream(channel, channel, channel, channel.RemoteAddr()), nil
			}
			if _, refused := errors.AsType[*ssh.OpenChannelError](err); !refused {
				return nil, l.hypervisor.connectionError(ctx, err)
			}
		}
	}

	status, err := remoteStatus(ctx, client, shell.Join(append([]string{"sh", "-c", diagnoseScript, "sh", l.helperURI()}, sockets...)...))
	if err != nil {
		return nil, l.hypervisor.connectionError(ctx, err)
	}
	host, where := l.endpoint.host, strings.Join(sockets, " or ")
	switch status {
	case helperWorks:
		return l.dialHelper(ctx, client)
	case socketMissing:
		return nil, fmt.Errorf("%s has no libvirt socket at %s: %s", host, where, checkDaemon)
	case socketDenied:
		l.hypervisor.logOut() // If the user now joins the group, that takes effect only at the next login.
		return nil, fault.Permanent("permission denied on libvirt's socket on %s (%s)", host, where).
			Try("on %s, add the user to the libvirt group (`sudo usermod -aG libvirt $USER`)", host)
	}
	return nil, fmt.Errorf("%s refused a connection to %s: %s, and that sshd has AllowStreamLocalForwarding and "+
		"AllowTcpForwarding on or virt-ssh-helper is installed", host, where, checkDaemon)
}

func (l *Link) dialHelper(ctx context.Context, client *ssh.Client) (net.Conn, error) {
	conn, err := remoteStream(ctx, client, shell.Join("virt-ssh-helper", l.helperURI()))
	if err != nil {
		return nil, l.hypervisor.connectionError(ctx, err)
	}
	return conn, nil
}

// helperURI returns the argument for virt-ssh-helper, or "" if the helper must not be used. The helper does not support a custom socket path.
func (l *Link) helperURI() string {
	switch {
	case l.endpoint.socket != "" || l.endpoint.proxy == "netcat":
		return ""
	case l.endpoint.mode != "":
		return systemDriver + "?mode=" + l.endpoint.mode
	}
	return systemDriver
}

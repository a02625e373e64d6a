package transport

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/session"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/test/check"
	"github.com/drover-vm/drover/test/sshtest"
)

// hypervisor starts an sshd, and returns an environment in which `ssh kvm` connects to it.
func hypervisor(t *testing.T, settings ...string) (*sshtest.Server, session.Env) {
	server := sshtest.Start(t, settings...)
	return server, session.Env{"PATH": sshtest.Path(t, server.Alias(t, "kvm"))}
}

var kvm = spec.Target{URI: "qemu+ssh://kvm/system"}

func socketOn(server *sshtest.Server, name string) string {
	return filepath.Join(server.Run, "libvirt", name)
}

func TestSSHFindsTheSocketOrSaysWhyNot(t *testing.T) {
	t.Parallel()
	server, env := hypervisor(t)
	l := open(t, kvm, env)
	check.Transient(t, dialError(t, l), "kvm has no libvirt socket")

	staleSocket(t, socketOn(server, "virtqemud-sock"))
	check.Transient(t, dialError(t, l), "refused a connection")

	check.NoError(t, os.Remove(socketOn(server, "virtqemud-sock")))
	serveSocket(t, socketOn(server, "libvirt-sock"))
	check.NoError(t, os.Chmod(socketOn(server, "libvirt-sock"), 0))
	check.PermanentWithRemedy(t, dialError(t, l), "libvirt group")

	check.NoError(t, os.Chmod(socketOn(server, "libvirt-sock"), 0o600))
	reaches(t, l, "libvirt-sock")
	if n := server.Connections.Load(); n != 2 {
		t.Errorf("%d logins, want a second one after the refusal", n)
	}
	serveSocket(t, socketOn(server, "virtqemud-sock"))
	reaches(t, l, "virtqemud-sock")

	own := open(t, spec.Target{URI: kvm.URI + "?socket=/run/libvirt/it's%20$mine"}, env)
	check.Transient(t, dialError(t, own), "no libvirt socket at /run/libvirt/it's $mine")
	serveSocket(t, socketOn(server, "it's $mine"))
	reaches(t, own, "it's $mine")
}

func TestSSHWithoutForwardingUsesVirtSSHHelper(t *testing.T) {
	t.Parallel()
	server, env := hypervisor(t, "AllowStreamLocalForwarding no", "AllowTcpForwarding no")
	serveSocket(t, socketOn(server, "libvirt-sock"))
	l := open(t, kvm, env)
	reaches(t, l, "libvirt-sock")
	reaches(t, open(t, spec.Target{URI: kvm.URI + "?proxy=native&mode=legacy"}, env), "libvirt-sock")
	check.Transient(t, dialError(t, open(t, spec.Target{URI: kvm.URI + "?proxy=netcat"}, env)), "AllowStreamLocalForwarding")
	_, err := l.Dial(t.Context(), serveTCP(t, "guest"))
	check.PermanentWithRemedy(t, err, "AllowTcpForwarding")
}

func TestSSHDoesNotTryForwardingUnderSELinux(t *testing.T) {
	t.Parallel()
	server, env := hypervisor(t)
	serveSocket(t, socketOn(server, "libvirt-sock"))
	mode := filepath.Join(sshtest.Dir(t), "enforce")
	forwards := func(enforce, query string) bool {
		sshtest.Write(t, mode, enforce)
		l := open(t, spec.Target{URI: kvm.URI + query}, env)
		l.selinuxMode = mode
		reaches(t, l, "libvirt-sock")
		conn := check.Must(l.Libvirt(t.Context()))(t)
		defer conn.Close()
		return strings.HasSuffix(conn.RemoteAddr().String(), "libvirt-sock")
	}
	check.Equal(t, "permissive", forwards("0", ""), true)
	check.Equal(t, "enforcing", forwards("1", ""), false)
	check.Equal(t, "enforcing, and the URI forbids the helper", forwards("1", "?proxy=netcat"), true)
}

func TestSSHFollowsSSHConfig(t *testing.T) {
	t.Parallel()
	bastion, server := sshtest.Start(t), sshtest.Start(t)
	serveSocket(t, socketOn(server, "libvirt-sock"))
	// The last settings are meant for interactive use. Each of them would break a background connection.
	path := sshtest.Path(t, bastion.Alias(t, "bastion"), server.Alias(t, "kvm"), "ProxyJump bastion",
		"RemoteCommand exit", "RequestTTY force", "ControlMaster auto", "ControlPersist 1h", "ControlPath /nowhere/%h",
		"ExitOnForwardFailure yes", fmt.Sprintf("LocalForward %s %[1]s", server.Address))
	l := open(t, kvm, session.Env{"PATH": path})
	reaches(t, l, "libvirt-sock")
	if n := bastion.Open.Load(); n != 1 {
		t.Errorf("the bastion has %d connections", n)
	}
	check.NoError(t, l.Close())
	eventually(t, "both connections close", func() bool { return bastion.Open.Load()+server.Open.Load() == 0 })
	check.Transient(t, dialError(t, l), "closed")
}

func TestSSHIdentityAndHostKeys(t *testing.T) {
	t.Parallel()
	server := sshtest.Start(t)
	serveSocket(t, socketOn(server, "libvirt-sock"))
	dir := filepath.Join(sshtest.Dir(t), `a b's "100%h" \ #$x`)
	key, wrongKey, known, stale := dir+"/key", dir+"/wrong-key", dir+"/known", dir+"/stale"
	sshtest.Write(t, known, server.KnownHost())
	sshtest.Write(t, stale, strings.Replace(server.KnownHost(), server.HostKey, sshtest.NewKey(t, wrongKey), 1))
	check.NoError(t, os.Link(server.KeyFile, key))
	env := session.Env{"PATH": sshtest.Path(t, "LogLevel QUIET")}
	link := func(key, known, more string) *Link {
		query := "keyfile=" + url.QueryEscape(key) + "&known_hosts=" + url.QueryEscape(known) + more
		uri := fmt.Sprintf("qemu+ssh://%s@%s/system?%s", server.User, server.Address, strings.ReplaceAll(query, "+", "%20"))
		return open(t, spec.Target{URI: uri}, env)
	}

	reaches(t, link(key, known, ""), "libvirt-sock")
	check.PermanentWithRemedy(t, dialError(t, link(key, dir+"/new", "")), "accept the host's key")
	reaches(t, link(key, dir+"/new", "&known_hosts_verify=auto"), "libvirt-sock")
	reaches(t, link(key, dir+"/new", ""), "libvirt-sock")
	check.PermanentWithRemedy(t, dialError(t, link(key, stale, "")), "has changed")
	reaches(t, link(key, stale, "&no_verify=1"), "libvirt-sock")
	check.PermanentWithRemedy(t, dialError(t, link(wrongKey, known, "")), "ssh-copy-id")
	check.PermanentWithRemedy(t, dialError(t, link(dir+"/absent", known, "")), "key exists")
	check.PermanentWithRemedy(t, dialError(t, link(key, known, "&command=/no/such/ssh")), "cannot run /no/such/ssh")

	env["SSH_AUTH_SOCK"] = serveAgent(t, key)
	reaches(t, link(wrongKey, known, ""), "libvirt-sock")

	broken := session.Env{"PATH": sshtest.Path(t, server.Alias(t, "kvm"), "Prot 22")}
	check.PermanentWithRemedy(t, dialError(t, open(t, kvm, broken)), "Bad configuration option")
}

func serveAgent(t *testing.T, keyFile string) string {
	t.Helper()
	text, err := os.ReadFile(keyFile)
	check.NoError(t, err)
	key, err := ssh.ParseRawPrivateKey(text)
	check.NoError(t, err)
	keyring := agent.NewKeyring()
	check.NoError(t, keyring.Add(agent.AddedKey{PrivateKey: key}))
	listener, err := net.Listen("unix", filepath.Join(sshtest.Dir(t), "agent"))
	check.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		if conn, err := listener.Accept(); err == nil {
			defer conn.Close()
			_ = agent.ServeAgent(keyring, conn)
		}
	}()
	return listener.Addr().String()
}

func TestGuestsGoThroughTheJumpHost(t *testing.T) {
	t.Parallel()
	server, jump := sshtest.Start(t), sshtest.Start(t, "MaxSessions 0")
	dir := sshtest.Dir(t)
	key := dir + `/it's 100%p "mine"`
	check.NoError(t, os.Link(jump.KeyFile, key))
	sshtest.Write(t, dir+"/known", jump.KnownHost())
	env := session.Env{"PATH": sshtest.Path(t, server.Alias(t, "kvm"), "Host 127.0.0.1", "UserKnownHostsFile "+dir+"/known")}
	used := func(want [2]int32) {
		t.Helper()
		if got := [2]int32{server.Connections.Swap(0), jump.Connections.Swap(0)}; got != want {
			t.Errorf("logins to the hypervisor and the jump host: %v, want %v", got, want)
		}
	}

	reachesGuest(t, open(t, spec.Target{URI: kvm.URI, Jump: "none"}, env))
	used([2]int32{0, 0})
	auto := open(t, spec.Target{URI: kvm.URI, Jump: "auto"}, env)
	reachesGuest(t, auto)
	closed, closedPort := listenTCP(t)
	closed.Close()
	_, err := auto.Dial(t.Context(), closedPort)
	check.Transient(t, err, "through kvm: connection refused")
	check.Equal(t, "it counts as an answer of the guest", errors.Is(err, syscall.ECONNREFUSED), true)
	used([2]int32{1, 0})
	named := spec.Target{URI: kvm.URI, Jump: jump.User + "@" + jump.Address.String(), JumpKey: key}
	reachesGuest(t, open(t, named, env))
	used([2]int32{0, 1})

	proxy, err := ProxyCommand(named)
	check.NoError(t, err)
	cmd := exec.Command("sh", "-c", `ssh -o BatchMode=yes -o "ProxyCommand=$0" kvm echo through`, proxy)
	cmd.Env = env.List()
	if out, err := cmd.CombinedOutput(); err != nil || !strings.HasSuffix(string(out), "through\n") {
		t.Errorf("ProxyCommand %s: %v\n%s", proxy, err, out)
	}
	used([2]int32{1, 1})
}

func TestTheSourceOfAConnectionIsFound(t *testing.T) {
	t.Parallel()
	guest := netip.MustParseAddr("127.13.57.9")
	toGuests := func(jump string, env session.Env) *Link {
		l, err := ToGuests(spec.Target{URI: "openstack://", Jump: jump}, env)
		check.NoError(t, err)
		t.Cleanup(func() { l.Close() })
		return l
	}
	source := func(settings ...string) (netip.Addr, error) {
		env := session.Env{"PATH": sshtest.Path(t, sshtest.Start(t, settings...).Alias(t, "jump"))}
		return toGuests("jump", env).Source(t.Context(), guest)
	}
	listener, err := net.Listen("tcp", guest.String()+":0")
	check.NoError(t, err)
	defer listener.Close()
	conn, err := net.Dial("tcp", listener.Addr().String())
	check.NoError(t, err)
	defer conn.Close()
	want := conn.LocalAddr().(*net.TCPAddr).AddrPort().Addr()

	direct, directErr := toGuests("", nil).Source(t.Context(), guest)
	jumped, jumpedErr := source()
	if direct != want || jumped != want {
		t.Errorf("got %s (%v) directly and %s (%v) through a jump host, want %s", direct, directErr, jumped, jumpedErr, want)
	}
	for _, setting := range []string{"MaxSessions 0", "ForceCommand false"} {
		if _, err := source(setting); !fault.IsPermanent(err) || !strings.Contains(err.Error(), "does not run `ip route get`") {
			t.Errorf("with %s: got %v", setting, err)
		}
	}
}

package guest

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/test/check"
	"github.com/drover-vm/drover/test/sshtest"
)

// dialOnly returns a Dialer that always connects to address.
func dialOnly(address string) Dialer {
	return func(ctx context.Context, _ netip.AddrPort) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", address)
	}
}

// startSSHD starts a real sshd, and returns a Dialer and a Login for it.
func startSSHD(t *testing.T) (Dialer, Login) {
	server := sshtest.Start(t)
	hostKey, _, _, _, err := ssh.ParseAuthorizedKey([]byte(server.HostKey))
	check.NoError(t, err)
	key := check.Must(ssh.ParsePrivateKey(check.Must(os.ReadFile(server.KeyFile))(t)))(t)
	return dialOnly(server.Address.String()), Login{Address: server.Address.Addr(), User: server.User, Key: key, HostKey: hostKey}
}

func connect(ctx context.Context, t *testing.T) *Client {
	dial, login := startSSHD(t)
	client := check.Must(Connect(ctx, dial, login))(t)
	t.Cleanup(func() { client.Close() })
	return client
}

func TestAnotherHostKeyIsRefused(t *testing.T) {
	dial, login := startSSHD(t)
	login.HostKey = record.NewSecret().LoginKey().Signer().PublicKey()
	if _, err := Connect(t.Context(), dial, login); !errors.Is(err, ErrLogin) || !strings.Contains(err.Error(), "host key mismatch") {
		t.Errorf("got %v", err)
	}
}

func TestArgumentsArePassedUnchanged(t *testing.T) {
	args := []string{"", "it's", `"$HOME" \`, "`id`; *", "two\nlines\n}", "-n", "é"}
	got := check.Must(requireSuccess(connect(t.Context(), t).run(`cat; printf '%s\0' "$@"`, args...)))(t)
	check.Equal(t, "the arguments", got, strings.Join(args, "\x00")+"\x00")
}

func TestACallEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	client := connect(ctx, t)
	time.AfterFunc(100*time.Millisecond, cancel)
	if _, err := client.run("while echo; do sleep 0.1; done"); err == nil {
		t.Error("the cancelled call returned no error")
	}
}

func TestAnUploadIsPrivate(t *testing.T) {
	path := check.Must(connect(t.Context(), t).upload([]byte("a\x00b")))(t)
	defer os.RemoveAll(filepath.Dir(path))
	if got, mode := string(check.Must(os.ReadFile(path))(t)), check.Must(os.Stat(filepath.Dir(path)))(t).Mode().Perm(); got != "a\x00b" || mode != 0o700 {
		t.Errorf("got %q in a folder of mode %o", got, mode)
	}
}

func TestAWaitForAFileNeedsOneLoginAndEndsAtOnce(t *testing.T) {
	client, path := connect(t.Context(), t), filepath.Join(t.TempDir(), "it's here")
	if err := client.awaitFile(time.Now().Add(300*time.Millisecond), nil, path); !errors.Is(err, ErrBooting) || client.Lost() {
		t.Fatalf("got %v, and the connection is lost: %t", err, client.Lost())
	}
	time.AfterFunc(300*time.Millisecond, func() { _ = os.WriteFile(path, nil, 0o600) })
	check.NoError(t, client.awaitFile(time.Now().Add(time.Hour), nil, path+".other", path))
	client.Close()
	if _, err := client.BootID(); err == nil || !client.Lost() {
		t.Errorf("got %v on a closed connection", err)
	}
}

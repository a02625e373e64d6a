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
	"github.com/drover-vm/drover/test/sshtest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// dialOnly reaches one address, whichever is asked for.
func dialOnly(address string) Dialer {
	return func(ctx context.Context, _ netip.AddrPort) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", address)
	}
}

// startSSHD returns the way to a real sshd, and the login that it takes.
func startSSHD(t *testing.T) (Dialer, Login) {
	server := sshtest.Start(t)
	hostKey, _, _, _, err := ssh.ParseAuthorizedKey([]byte(server.HostKey))
	if err != nil {
		t.Fatal(err)
	}
	key := must(ssh.ParsePrivateKey(must(os.ReadFile(server.KeyFile))))
	return dialOnly(server.Address.String()), Login{Address: server.Address.Addr(), User: server.User, Key: key, HostKey: hostKey}
}

func connect(ctx context.Context, t *testing.T) *Client {
	dial, login := startSSHD(t)
	client := must(Connect(ctx, dial, login))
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

func TestArgumentsStayText(t *testing.T) {
	args := []string{"", "it's", `"$HOME" \`, "`id`; *", "two\nlines\n}", "-n", "é"}
	got := must(succeeded(connect(t.Context(), t).run(`cat; printf '%s\0' "$@"`, args...)))
	if want := strings.Join(args, "\x00") + "\x00"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestACallEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	client := connect(ctx, t)
	time.AfterFunc(100*time.Millisecond, cancel)
	if _, err := client.run("while echo; do sleep 0.1; done"); err == nil {
		t.Error("it ended well")
	}
}

func TestAnUploadIsPrivate(t *testing.T) {
	path := must(connect(t.Context(), t).upload([]byte("a\x00b")))
	defer os.RemoveAll(filepath.Dir(path))
	if got, mode := string(must(os.ReadFile(path))), must(os.Stat(filepath.Dir(path))).Mode().Perm(); got != "a\x00b" || mode != 0o700 {
		t.Errorf("got %q in a folder of mode %o", got, mode)
	}
}

func TestAWaitForAFileNeedsOneLoginAndEndsAtOnce(t *testing.T) {
	client, path := connect(t.Context(), t), filepath.Join(t.TempDir(), "it's here")
	if err := client.awaitFile(time.Now().Add(300*time.Millisecond), path); !errors.Is(err, ErrBooting) || client.Lost() {
		t.Fatalf("got %v, and the connection is lost: %t", err, client.Lost())
	}
	time.AfterFunc(300*time.Millisecond, func() { _ = os.WriteFile(path, nil, 0o600) })
	if err := client.awaitFile(time.Now().Add(time.Hour), path+".other", path); err != nil {
		t.Fatal(err)
	}
	client.Close()
	if _, err := client.BootID(); err == nil || !client.Lost() {
		t.Errorf("got %v on a closed connection", err)
	}
}

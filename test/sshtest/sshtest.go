// Package sshtest runs OpenSSH's real server on loopback, for tests.
package sshtest

import (
	"crypto/ed25519"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/drover-vm/drover/test/check"
)

// isolate runs sshd with a folder ($1) mounted as its /run. It also drops the capabilities that let root ignore file permissions.
const isolate = `mount --bind "$1" /run && exec setpriv --ambient-caps -all --inh-caps -all --bounding-set -dac_override,-dac_read_search /usr/sbin/sshd -i -f "$2" -E "$3"`

// Server is a running sshd that lets the current user log in with one key.
type Server struct {
	Address netip.AddrPort
	User    string
	// HostKey is the server's public key, and KeyFile the path of the user's private key.
	HostKey, KeyFile string
	// Run is the folder that the server sees as /run.
	Run string
	// Connections counts the connections accepted so far. Open counts those that are still open.
	Connections, Open atomic.Int32

	mu         sync.Mutex
	links      []*link
	loginDelay time.Duration
}

type link struct {
	net.Conn
	muted atomic.Bool
	// log is the path of sshd's log. Once that shows a login, the next read is late by loginDelay.
	log        string
	loginDelay time.Duration
}

func (l *link) Read(p []byte) (int, error) {
	n, err := l.Conn.Read(p)
	if l.loginDelay > 0 {
		if text, _ := os.ReadFile(l.log); strings.Contains(string(text), "Accepted publickey") {
			time.Sleep(l.loginDelay)
			l.loginDelay = 0
		}
	}
	return n, err
}

func (l *link) Write(p []byte) (int, error) {
	if l.muted.Load() {
		return len(p), nil
	}
	return l.Conn.Write(p)
}

// Start runs a server until the test ends. Settings are lines of sshd_config.
func Start(t *testing.T, settings ...string) *Server {
	t.Helper()
	dir := Dir(t)
	me, err := user.Current()
	check.NoError(t, err)
	s := &Server{User: me.Username, KeyFile: filepath.Join(dir, "user"), Run: filepath.Join(dir, "run")}
	s.HostKey = NewKey(t, filepath.Join(dir, "host"))
	Write(t, filepath.Join(dir, "authorized"), NewKey(t, s.KeyFile))
	check.NoError(t, os.MkdirAll(filepath.Join(s.Run, "sshd"), 0o755))
	config, log := filepath.Join(dir, "config"), filepath.Join(dir, "log")
	Write(t, config, append(settings, "HostKey "+dir+"/host", "AuthorizedKeysFile "+dir+"/authorized", "SetEnv HOME="+dir,
		"StrictModes no", "PermitUserRC no", "PasswordAuthentication no", "KbdInteractiveAuthentication no", "Subsystem sftp internal-sftp")...)
	args := []string{"--mount", "sh", "-c", isolate, "sh", s.Run, config, log}
	if os.Getuid() != 0 {
		args = append([]string{"--map-current-user", "--keep-caps"}, args...)
	}

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check.NoError(t, err)
	s.Address = netip.MustParseAddrPort(listener.Addr().String())
	var accepting, serving sync.WaitGroup
	accepting.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			s.Connections.Add(1)
			s.Open.Add(1)
			s.mu.Lock()
			l := &link{Conn: conn, log: log, loginDelay: s.loginDelay}
			s.links = append(s.links, l)
			s.mu.Unlock()
			serving.Go(func() { s.serve(t, l, exec.Command("unshare", args...)) })
		}
	})
	t.Cleanup(func() {
		listener.Close()
		accepting.Wait()
		s.Cut()
		serving.Wait()
		if text, _ := os.ReadFile(log); t.Failed() {
			t.Logf("sshd's log:\n%s", text)
		}
	})
	return s
}

func (s *Server) serve(t *testing.T, l *link, sshd *exec.Cmd) {
	defer s.Open.Add(-1)
	defer l.Close()
	sshd.Stdout, sshd.Stderr = l, t.Output()
	input, err := sshd.StdinPipe()
	if err == nil {
		err = sshd.Start()
	}
	if err != nil {
		t.Errorf("start sshd: %v", err)
		return
	}
	go func() {
		_, _ = io.Copy(input, l)
		input.Close()
	}()
	_ = sshd.Wait() // It fails whenever its client hangs up.
}

// Cut closes every connection.
func (s *Server) Cut() { s.each(func(l *link) { l.Close() }) }

// Mute keeps the current connections open, but drops everything that the server sends on them.
func (s *Server) Mute() { s.each(func(l *link) { l.muted.Store(true) }) }

// DelayLogin makes the server's first login slow: it accepts the key, and then answers nothing for a while.
func (s *Server) DelayLogin(delay time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.loginDelay = delay
}

func (s *Server) each(do func(*link)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, l := range s.links {
		do(l)
	}
}

// KnownHost returns the server's line for a known_hosts file.
func (s *Server) KnownHost() string {
	return fmt.Sprintf("[%s]:%d %s", s.Address.Addr(), s.Address.Port(), s.HostKey)
}

// Alias returns a Host block for ssh_config, with which `ssh NAME` connects to the server.
func (s *Server) Alias(t *testing.T, name string) string {
	t.Helper()
	known := filepath.Join(Dir(t), "known_hosts")
	Write(t, known, s.KnownHost())
	return fmt.Sprintf("Host %s\nHostName %s\nPort %d\nIdentityFile %s\nUserKnownHostsFile %s",
		name, s.Address.Addr(), s.Address.Port(), s.KeyFile, known)
}

// Path returns a $PATH whose ssh reads these lines as the user's ssh_config, and none of the real user's files.
func Path(t *testing.T, config ...string) string {
	t.Helper()
	dir := Dir(t)
	program, err := exec.LookPath("ssh")
	check.NoError(t, err)
	Write(t, filepath.Join(dir, "config"), append(config,
		"Host *", "IdentityFile none", "UserKnownHostsFile "+dir+"/known_hosts", "GlobalKnownHostsFile /dev/null")...)
	// A wrapper script is needed, because ssh finds ~/.ssh through the password file and ignores $HOME.
	// A child process writes the script. If this process had it open while another test forked, running it could fail with "text file busy".
	script := fmt.Sprintf("#!/bin/sh\nexec %s -F %s/config \"$@\"\n", program, dir)
	check.NoError(t, exec.Command("sh", "-c", `printf %s "$1" >"$2" && chmod +x "$2"`, "sh", script, filepath.Join(dir, "ssh")).Run())
	return dir + ":" + os.Getenv("PATH")
}

// NewKey writes a new private key, and returns its public key as "TYPE BASE64".
func NewKey(t *testing.T, path string) string {
	t.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	check.NoError(t, err)
	block, err := ssh.MarshalPrivateKey(private, "")
	check.NoError(t, err)
	Write(t, path, string(pem.EncodeToMemory(block)))
	key, err := ssh.NewPublicKey(public)
	check.NoError(t, err)
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))
}

// Dir is like t.TempDir, but its path is short and has no special characters, so that it works for sockets and in config files.
func Dir(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp("/tmp", "sshtest")
	check.NoError(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	return dir
}

// Write writes the lines to a file with mode 0600. It creates the file's folder if needed.
func Write(t *testing.T, path string, lines ...string) {
	t.Helper()
	check.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	check.NoError(t, os.WriteFile(path, []byte(strings.Join(lines, "\n")+"\n"), 0o600))
}

package transport

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/drover-vm/drover/internal/session"
	"github.com/drover-vm/drover/internal/shell"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/test/check"
	"github.com/drover-vm/drover/test/sshtest"
)

func TestStreamsShareOneLogin(t *testing.T) {
	t.Parallel()
	server, env := hypervisor(t)
	serveSocket(t, socketOn(server, "libvirt-sock"))
	l := open(t, kvm, env)
	// Open more streams than sshd's limit on sessions, and send more bytes on each than an SSH window holds.
	payload := bytes.Repeat([]byte(rand.Text()), 100_000)
	want := append([]byte("libvirt-sock"), payload...)
	var group errgroup.Group
	for range 12 {
		group.Go(func() error {
			conn, err := l.Libvirt(t.Context())
			if err != nil {
				return err
			}
			defer conn.Close()
			go func() { _, _ = conn.Write(payload) }()
			got := make([]byte, len(want))
			if _, err := io.ReadFull(conn, got); err != nil || !bytes.Equal(got, want) {
				return fmt.Errorf("the echo differs (%w)", err)
			}
			return nil
		})
	}
	check.NoError(t, group.Wait())

	// A stream that no one reads, or a cancelled dial, must not affect the other streams.
	blocked := reaches(t, l, "libvirt-sock")
	check.NoError(t, blocked.SetDeadline(time.Now().Add(500*time.Millisecond)))
	if _, err := blocked.Write(bytes.Repeat(payload, 10)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("a blocked write gave %v", err)
	}
	for i := range 20 {
		ctx, cancel := context.WithTimeout(t.Context(), time.Duration(i)*50*time.Microsecond)
		if conn, err := l.Libvirt(ctx); err == nil {
			conn.Close()
		}
		cancel()
	}
	reachesGuest(t, l)
	if n := server.Connections.Load(); n != 1 {
		t.Errorf("%d logins", n)
	}
}

func TestLostLinkIsNoticedAndRedialled(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(*sshtest.Server){"cut": (*sshtest.Server).Cut, "silent": (*sshtest.Server).Mute} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server, env := hypervisor(t)
			serveSocket(t, socketOn(server, "libvirt-sock"))
			l := open(t, kvm, env)
			l.hypervisor.hop.aliveInterval = time.Second
			conn := reaches(t, l, "libvirt-sock")
			check.NoError(t, conn.SetDeadline(time.Now().Add(30*time.Second)))
			lose(server)
			if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
				t.Fatalf("the read gave %v", err)
			}
			eventually(t, "the loss is noticed", func() bool { return l.hypervisor.master.alive.Err() != nil })
			reaches(t, l, "libvirt-sock")
		})
	}
}

// A busy host accepts the key, and then says nothing until it has opened the user's session.
func TestALoginMayBeSlow(t *testing.T) {
	t.Parallel()
	server, env := hypervisor(t)
	server.DelayLogin(dialTimeout + 3*time.Second)
	reachesGuest(t, open(t, kvm, env))
	check.Equal(t, "logins", server.Connections.Load(), 1)
}

func TestUnreachableHostIsATransientError(t *testing.T) {
	t.Parallel()
	listener, address := listenTCP(t)
	l := open(t, spec.Target{URI: "qemu+ssh://" + address.String() + "/system"}, session.Env{"PATH": sshtest.Path(t)})
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	if _, err := l.Libvirt(ctx); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a silent host gave %v", err)
	}
	listener.Close()
	check.Transient(t, dialError(t, l), "check that `ssh -p")
	check.Transient(t, dialError(t, l), "Connection refused")
}

func TestMasterDiesWithItsProcess(t *testing.T) {
	if os.Getenv("DROVER_TEST_HOLD_LINK") != "" {
		reaches(t, open(t, kvm, session.Current()), "libvirt-sock")
		fmt.Println("connected")
		_, _ = io.ReadAll(os.Stdin)
		return
	}
	t.Parallel()
	server, env := hypervisor(t)
	serveSocket(t, socketOn(server, "libvirt-sock"))
	// A wrapper around the real ssh saves the path of the control socket, which is its second argument.
	dir := sshtest.Dir(t)
	sshtest.Write(t, dir+"/script", "#!/bin/sh", `echo "$2" >`+dir+"/control", "PATH="+shell.Quote(env["PATH"])+` exec ssh "$@"`)
	check.NoError(t, exec.Command("install", dir+"/script", dir+"/ssh").Run())

	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = []string{"DROVER_TEST_HOLD_LINK=1", "PATH=" + dir + ":" + env["PATH"], "TMPDIR=" + dir}
	_, err := child.StdinPipe()
	check.NoError(t, err)
	output, err := child.StdoutPipe()
	check.NoError(t, err)
	check.NoError(t, child.Start())
	if line, _ := bufio.NewReader(output).ReadString('\n'); line != "connected\n" {
		t.Errorf("the child said %q", line)
	}
	control, err := os.ReadFile(dir + "/control")
	check.NoError(t, err)
	folder := filepath.Dir(strings.TrimSpace(string(control)))
	_, err = os.Stat(folder)
	check.NoError(t, err)

	check.NoError(t, child.Process.Kill())
	_ = child.Wait()
	eventually(t, "the connection closes and its folder is removed", func() bool {
		_, err := os.Stat(folder)
		return server.Open.Load() == 0 && os.IsNotExist(err)
	})
}

package transport

import (
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"

	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/test/check"
	"github.com/drover-vm/drover/test/sshtest"
)

func local(t *testing.T, dir, uri string) *Link {
	l := open(t, spec.Target{URI: uri}, nil)
	l.socketDir = dir
	return l
}

func TestLocalFindsEitherKindOfDaemon(t *testing.T) {
	dir := sshtest.Dir(t)
	l := local(t, dir, systemDriver)
	check.Transient(t, dialError(t, l), "systemctl status")

	serveSocket(t, filepath.Join(dir, "libvirt-sock"))
	reaches(t, l, "libvirt-sock")
	check.Transient(t, dialError(t, local(t, dir, "qemu:///system?mode=direct")), "virtqemud-sock")

	modular := serveSocket(t, filepath.Join(dir, "virtqemud-sock"))
	reaches(t, l, "virtqemud-sock")
	reaches(t, local(t, dir, "qemu:///system?mode=legacy"), "libvirt-sock")

	modular.Close()
	staleSocket(t, filepath.Join(dir, "virtqemud-sock"))
	reaches(t, l, "libvirt-sock")
	check.Transient(t, dialError(t, local(t, dir, "qemu:///system?mode=direct")), "connection refused")

	serveSocket(t, filepath.Join(dir, "my own"))
	reaches(t, local(t, dir, "qemu+unix:///system?socket="+dir+"/my%20own"), "my own")
	reachesGuest(t, l)
}

func TestLocalSocketPermissions(t *testing.T) {
	dir := sshtest.Dir(t)
	socket := filepath.Join(dir, "libvirt-sock")
	serveSocket(t, socket)
	check.NoError(t, os.Chmod(socket, 0))
	l := local(t, dir, systemDriver)
	result := make(chan error)
	go func() {
		// Root may open any file, so switch this thread to the user nobody. The thread ends with the goroutine.
		runtime.LockOSThread()
		_ = syscall.Setfsuid(65534)
		result <- dialError(t, l)
	}()
	check.PermanentWithRemedy(t, <-result, "libvirt group")
}

func TestTCP(t *testing.T) {
	listener, address := listenTCP(t)
	serve(t, listener, "plain")
	l := open(t, spec.Target{URI: "qemu+tcp://" + address.String() + "/system"}, nil)
	reaches(t, l, "plain")
	listener.Close()
	check.Transient(t, dialError(t, l), "libvirtd-tcp.socket")
}

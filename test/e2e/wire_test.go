//go:build lab

package e2e

import (
	"io"
	"net"
	"path/filepath"
	"sync"
	"testing"

	"github.com/drover-vm/drover/test/check"
)

// wire is a way to libvirt's socket that a test can cut.
type wire struct {
	uri string

	mu    sync.Mutex
	down  bool
	conns []net.Conn
}

func newWire(t *testing.T) *wire {
	path := filepath.Join(scratch(t), "libvirt.sock")
	listener, err := net.Listen("unix", path)
	check.NoError(t, err)
	w := &wire{uri: "qemu:///system?socket=" + path}
	t.Cleanup(func() {
		listener.Close()
		w.set(true)
	})
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			w.carry(near)
		}
	}()
	return w
}

func (w *wire) carry(near net.Conn) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.down {
		near.Close()
		return
	}
	far, err := net.Dial("unix", "/run/libvirt/libvirt-sock")
	if err != nil {
		near.Close()
		return
	}
	w.conns = append(w.conns, near, far)
	for _, ends := range [][2]net.Conn{{near, far}, {far, near}} {
		go func() {
			_, _ = io.Copy(ends[0], ends[1])
			ends[0].Close()
		}()
	}
}

// set takes the wire down or brings it back. Either drops the connections that it had.
func (w *wire) set(down bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, conn := range w.conns {
		conn.Close()
	}
	w.down, w.conns = down, nil
}

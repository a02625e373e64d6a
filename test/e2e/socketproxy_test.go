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

// socketProxy forwards connections to libvirt's socket, so that a test can cut them.
type socketProxy struct {
	uri string

	mu    sync.Mutex
	down  bool
	conns []net.Conn
}

func newSocketProxy(t *testing.T) *socketProxy {
	path := filepath.Join(scratch(t), "libvirt.sock")
	listener, err := net.Listen("unix", path)
	check.NoError(t, err)
	p := &socketProxy{uri: "qemu:///system?socket=" + path}
	t.Cleanup(func() {
		listener.Close()
		p.setDown(true)
	})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			p.forward(client)
		}
	}()
	return p
}

func (p *socketProxy) forward(client net.Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.down {
		client.Close()
		return
	}
	server, err := net.Dial("unix", "/run/libvirt/libvirt-sock")
	if err != nil {
		client.Close()
		return
	}
	p.conns = append(p.conns, client, server)
	for _, ends := range [][2]net.Conn{{client, server}, {server, client}} {
		go func() {
			_, _ = io.Copy(ends[0], ends[1])
			ends[0].Close()
		}()
	}
}

// setDown makes the proxy refuse or accept new connections. In both cases, it closes the current ones.
func (p *socketProxy) setDown(down bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, conn := range p.conns {
		conn.Close()
	}
	p.down, p.conns = down, nil
}

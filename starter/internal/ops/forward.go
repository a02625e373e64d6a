package ops

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/drover-vm/drover/internal/clock"
	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/guest"
)

// reconnectWait is how long a new local connection waits for a guest that is out of reach.
const reconnectWait = 30 * time.Second

// PortPair says which local port leads to which port of a guest. If Local is 0, the system chooses a free port.
type PortPair struct{ Local, Guest uint16 }

// ParsePortPair reads [LOCAL:]PORT.
func ParsePortPair(text string) (PortPair, error) {
	localText, guestText, both := strings.Cut(text, ":")
	if !both {
		guestText = localText
	}
	local, localErr := strconv.ParseUint(localText, 10, 16)
	port, portErr := strconv.ParseUint(guestText, 10, 16)
	if localErr != nil || portErr != nil || port == 0 {
		return PortPair{}, fault.Permanent("%q is not PORT or LOCAL:PORT", text).
			Try("give ports from 1 to 65535, as in 8080:80; Drover always listens on 127.0.0.1")
	}
	return PortPair{Local: uint16(local), Guest: uint16(port)}, nil
}

// Forwarded is a local address that leads to a port of a machine.
type Forwarded struct {
	Machine string         `json:"machine"`
	Local   netip.AddrPort `json:"local"`
	Port    uint16         `json:"port"`
}

// Forward connects ports on this host's loopback to a machine's ports, until ctx ends or the machine is removed from its stack.
// It calls ready when all the ports work. If the guest restarts, it logs in again, and tells report.
func (s Existing) Forward(ctx context.Context, machine string, pairs []PortPair, ready func([]Forwarded) error, report func(Event)) error {
	m, err := s.Machine(machine)
	if err != nil {
		return err
	}
	var listeners []*net.TCPListener
	var ports []Forwarded
	for _, pair := range pairs {
		listener, err := listenOnLoopback(pair)
		if err != nil {
			return err
		}
		defer listener.Close()
		listeners = append(listeners, listener)
		ports = append(ports, Forwarded{m.Hostname, netip.MustParseAddrPort(listener.Addr().String()), pair.Guest})
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	f := &forwarder{stack: s, hostname: m.Hostname, reporter: reporter{report: report}, logins: make(chan guestLogin)}
	defer f.stopReporting()
	login, err := f.logIn(ctx, m)
	if err != nil {
		return failureOn(m.Hostname, "log in", err)
	}
	if err := ready(ports); err != nil {
		login.logOut()
		return err
	}
	for i, listener := range listeners {
		go f.accept(ctx, listener, ports[i].Port)
	}
	return f.stayLoggedIn(ctx, login)
}

func listenOnLoopback(pair PortPair) (*net.TCPListener, error) {
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: int(pair.Local)})
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return nil, fault.Permanent("local port %d is in use", pair.Local).Try("choose another local port, or give 0:%d for any free one", pair.Guest)
	case errors.Is(err, fs.ErrPermission):
		return nil, fault.Permanent("you may not listen on local port %d", pair.Local).Try("choose a local port above 1023, as in 8080:%d", pair.Guest)
	}
	return listener, err
}

// forwarder carries local connections to one machine, over one SSH login at a time.
type forwarder struct {
	reporter
	stack    Existing
	hostname string
	// logins gives the current login to anyone who asks. It gives nothing while the guest is out of reach.
	logins chan guestLogin
	// warned has the ports whose last connection failed. A client that retries then causes only one warning.
	warned sync.Map
}

// accept serves a listener until it is closed.
func (f *forwarder) accept(ctx context.Context, listener net.Listener, port uint16) {
	for {
		local, err := listener.Accept()
		if err == nil {
			go f.serve(ctx, local, port)
		} else if errors.Is(err, net.ErrClosed) || clock.Sleep(ctx, time.Second) != nil { // for example, too many files are open
			return
		}
	}
}

func (f *forwarder) serve(ctx context.Context, local net.Conn, port uint16) {
	defer local.Close()
	remote, err := f.dial(ctx, port)
	if err == nil {
		f.warned.Delete(port)
		guest.Relay(local, remote)
	} else if errors.Is(err, guest.ErrPortClosed) {
		if _, again := f.warned.LoadOrStore(port, true); !again {
			f.warn(f.hostname + ": " + err.Error())
		}
	}
}

// dial connects to a port of the guest. If the login turns out to be dead, it waits for the next one.
func (f *forwarder) dial(ctx context.Context, port uint16) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, reconnectWait)
	defer cancel()
	for {
		select {
		case login := <-f.logins:
			if conn, err := login.DialPort(ctx, login.address, port); err == nil || errors.Is(err, guest.ErrPortClosed) {
				return conn, err
			}
		case <-ctx.Done():
		}
		if err := clock.Sleep(ctx, 100*time.Millisecond); err != nil {
			return nil, err
		}
	}
}

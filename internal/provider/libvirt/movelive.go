package libvirt

// This file migrates a running guest. Drover makes libvirt's five calls itself, and relays QEMU's streams,
// so the two hosts never connect to each other.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	golibvirt "github.com/digitalocean/go-libvirt"
	"golang.org/x/sync/errgroup"
	"libvirt.org/go/libvirtxml"

	"github.com/drover-vm/drover/internal/clock"
	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
)

const (
	// keepAliveFeature is VIR_DRV_FEATURE_PROGRAM_KEEPALIVE. Asking for it makes libvirt close a connection that is silent for 30 seconds.
	keepAliveFeature = 10
	// pingPause is how often Drover makes a call on a migration's connections. pingTimeout is how long libvirt may take to answer.
	pingPause   = time.Second
	pingTimeout = 30 * time.Second
	// stallTimeout is how long QEMU may send nothing. It is long enough for the target to flush a slow disk.
	stallTimeout = 5 * time.Minute
	// defaultResendLimit is how much a guest may write while its disks are copied, in addition to their size, before its writes are slowed down.
	defaultResendLimit = 1 << 30
)

// errDisksTooBusy ends an attempt in which the guest writes faster than its disks are copied. The next attempt sets mirrorWrites.
// The first does not, because a cut link would then freeze the guest's disks.
var errDisksTooBusy = errors.New("the guest writes to its disks faster than they are copied")

// side is one host of a migration. It has an SSH connection of its own, and one connection to libvirt. When that closes,
// libvirt ends the migration's job, and kills a QEMU that is still receiving.
type side struct {
	*Provider
	conn *conn
}

// migration is the live part of a mover.
type migration struct {
	*mover
	from, to side
	flags    golibvirt.DomainMigrateFlags
	// abort ends the migration with an error.
	abort context.CancelCauseFunc
	// helpers are the goroutines that run until the migration ends.
	helpers sync.WaitGroup
	// memory and disks count the bytes of each stream.
	memory, disks meter
}

func (m *mover) migrate(parent context.Context) error {
	if !m.source.link.HasShell() || !m.target.link.HasShell() {
		return fault.Permanent("a running machine can move only between hosts that are local, or reached by qemu+ssh").Try("stop the machine first")
	}
	ctx, abort := context.WithCancelCause(parent)
	g := &migration{mover: m, abort: abort, flags: golibvirt.MigrateLive | golibvirt.MigratePaused | golibvirt.MigrateAutoConverge |
		golibvirt.MigrateNonSharedInc | golibvirt.MigrateChangeProtection}
	if m.mirrorWrites {
		g.flags |= golibvirt.MigrateNonSharedSynchronousWrites
	}
	err := g.run(ctx)
	if err != nil && !m.committing {
		err = cmp.Or(context.Cause(ctx), err)
	}
	abort(nil)
	g.from.close()
	g.to.close()
	g.helpers.Wait()
	if err != nil {
		return err
	}
	// The machine has moved, so an error no longer matters. Remove and EndMove try again.
	_ = m.source.do(parent, m.source.quickTimeout, func(c *conn) error { return m.source.removeSocketFolder(parent, c, m.From.Machine) })
	_ = m.target.do(parent, m.target.quickTimeout, func(c *conn) error { return m.target.removeSocketFolder(parent, c, m.To.Machine) })
	return nil
}

func (g *migration) run(ctx context.Context) error {
	var sides errgroup.Group
	sides.Go(func() error { return g.open(ctx, &g.from, g.source, g.From) })
	sides.Go(func() error { return g.open(ctx, &g.to, g.target, g.To) })
	if err := sides.Wait(); err != nil {
		return err
	}
	for _, stream := range []string{memoryStream, diskStream} {
		if err := g.relay(ctx, stream); err != nil {
			return err
		}
	}
	cookie, err := g.send(ctx)
	if err != nil {
		return err
	}
	g.copyNewOutput(ctx)
	err = g.to.call(ctx, func(c *conn) (err error) {
		_, cookie, err = c.DomainMigrateFinish3Params(g.params(), cookie, uint32(g.flags), 0)
		return err
	})
	if err != nil {
		return fmt.Errorf("receive domain %s on the new host: %w", g.domain.Name, err)
	}
	g.reached(stepFinished)
	if err := g.commit(ctx); err != nil {
		return err
	}
	// This ends the source's QEMU, which is paused. If it fails, Remove does that.
	_ = g.from.call(ctx, func(c *conn) error {
		return c.DomainMigrateConfirm3Params(g.domain, g.params(), cookie, uint32(g.flags), 0)
	})
	return nil
}

// send starts the target's QEMU, and returns once that has all of the guest. Both are paused then.
func (g *migration) send(ctx context.Context) (cookie []byte, err error) {
	var text string
	err = g.from.call(ctx, func(c *conn) (err error) {
		cookie, text, err = c.DomainMigrateBegin3Params(g.domain, g.params(), uint32(g.flags))
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("begin to migrate domain %s: %w", g.domain.Name, err)
	}
	g.reached(stepBegun)
	doc := &libvirtxml.Domain{}
	if err := doc.Unmarshal(text); err != nil {
		return nil, err
	}
	g.relocation.apply(doc)
	if text, err = doc.Marshal(); err != nil {
		return nil, err
	}
	err = g.to.call(ctx, func(c *conn) (err error) {
		cookie, _, err = c.DomainMigratePrepare3Params(append(g.params(), textParam(golibvirt.MigrateParamDestXML, text)), cookie, uint32(g.flags))
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("start domain %s on the new host: %w", g.domain.Name, err)
	}
	g.reached(stepPrepared)
	g.helpers.Go(func() { g.watch(ctx) })
	err = g.from.call(ctx, func(c *conn) (err error) {
		cookie, err = c.DomainMigratePerform3Params(g.domain, nil, g.params(), cookie, g.flags)
		return err
	})
	if err != nil {
		return nil, g.explain(ctx, err)
	}
	g.reached(stepPerformed)
	return cookie, nil
}

// explain adds the target's view to the source's error, which often says only that a stream has ended.
func (g *migration) explain(ctx context.Context, failure error) error {
	failure = fmt.Errorf("migrate domain %s: %w", g.domain.Name, failure)
	err := g.to.call(ctx, func(c *conn) error {
		_, _, err := c.DomainMigrateFinish3Params(g.params(), nil, uint32(g.flags), 1)
		return err
	})
	switch code := errorCode(err); {
	case err == nil || code == golibvirt.ErrMigrateFinishOk:
		return failure
	case code == 0:
		return fmt.Errorf("the new host stopped answering during the migration: %w", err)
	}
	return fmt.Errorf("%w; the new host says: %s", failure, err.Error())
}

func textParam(name, value string) golibvirt.TypedParam {
	return golibvirt.TypedParam{Field: name, Value: *golibvirt.NewTypedParamValueString(value)}
}

// params names the sockets, which have the same paths on both hosts.
func (g *migration) params() []golibvirt.TypedParam {
	return []golibvirt.TypedParam{
		textParam(golibvirt.MigrateParamDestName, g.domain.Name),
		textParam(golibvirt.MigrateParamURI, socketURI(g.socket(memoryStream))),
		textParam(golibvirt.MigrateParamDisksURI, socketURI(g.socket(diskStream))),
	}
}

func (g *migration) socket(stream string) string {
	return socketPath(g.From.Machine, g.domain.Name, stream)
}

func (g *migration) open(ctx context.Context, s *side, host *Provider, m provider.Placed) (err error) {
	if err := host.makeSocketFolder(ctx, m.Machine); err != nil {
		return err
	}
	link := host.link.Separate()
	s.Provider = &Provider{uri: host.uri, link: link, pool: newConnPool(link), quickTimeout: host.quickTimeout, slowTimeout: host.slowTimeout}
	s.caps.Store(host.caps.Load())
	if s.conn, err = s.dial(ctx); err != nil {
		return err
	}
	if err := s.call(ctx, func(c *conn) error { _, err := c.ConnectSupportsFeature(keepAliveFeature); return err }); err != nil {
		return err
	}
	// The answers also tell the watchdog that a long call on this connection is alive.
	g.helpers.Go(func() {
		for clock.Sleep(ctx, pingPause) == nil {
			if _, err := withWatchdog(ctx, s.conn, pingTimeout, (*conn).ConnectGetLibVersion); err != nil {
				g.abort(fmt.Errorf("%s stopped answering during the migration: %s", s.uri, err.Error()))
			}
		}
	})
	return nil
}

func (s side) call(ctx context.Context, work func(*conn) error) error {
	_, err := withWatchdog(ctx, s.conn, s.slowTimeout, func(c *conn) (struct{}, error) { return struct{}{}, work(c) })
	return s.classify(err)
}

func (s side) close() {
	if s.conn != nil {
		s.conn.socket.Close()
	}
	if s.Provider != nil {
		s.Close()
	}
}

// watch aborts a migration that would never end.
func (g *migration) watch(ctx context.Context) {
	limit := cmp.Or(g.source.moves.resendLimit, defaultResendLimit)
	for _, v := range g.volumes {
		limit += 2 * v.used
	}
	sent, since := g.meter.done.Load(), time.Now()
	for clock.Sleep(ctx, copyPause) == nil {
		if now := g.meter.done.Load(); now != sent {
			sent, since = now, time.Now()
		}
		if time.Since(since) > stallTimeout {
			g.abort(fmt.Errorf("the migration of domain %s has sent nothing for %s", g.domain.Name, stallTimeout))
		}
		// Once the memory is being sent, the disks have caught up, and auto-converge slows the guest down.
		if !g.mirrorWrites && g.disks.done.Load() > limit && g.memory.done.Load() == 0 {
			g.abort(errDisksTooBusy)
		}
	}
}

// relay listens on a stream's socket on the source, and joins each connection to the same socket on the target.
func (g *migration) relay(ctx context.Context, stream string) error {
	listener, err := g.from.link.ListenSocket(ctx, g.socket(stream))
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { listener.Close() })
	counted := map[string]*meter{memoryStream: &g.memory, diskStream: &g.disks}[stream]
	g.helpers.Go(func() {
		for {
			sender, err := listener.Accept()
			if err != nil {
				return
			}
			g.helpers.Go(func() { g.join(ctx, sender, g.socket(stream), counted) })
		}
	})
	// The folder keeps others out. libvirt gives the socket to QEMU only if dynamic_ownership is on.
	_, err = g.from.link.Run(ctx, `chmod 666 "$1"`, g.socket(stream))
	return err
}

// join copies both ways until either end closes. QEMU reports a stream that has ended early.
func (g *migration) join(ctx context.Context, sender net.Conn, socket string, counted *meter) {
	defer sender.Close()
	receiver, err := g.to.link.DialSocket(ctx, socket)
	if err != nil {
		g.abort(err)
		return
	}
	defer receiver.Close()
	defer context.AfterFunc(ctx, func() { sender.Close(); receiver.Close() })()
	g.helpers.Go(func() {
		_, _ = io.Copy(sender, receiver)
		sender.Close()
	})
	_, _ = io.Copy(io.MultiWriter(receiver, g.meter, counted), sender)
}

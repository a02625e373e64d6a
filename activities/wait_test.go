package activities_test

import (
	"context"
	"net"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/provider/memory"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/session"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/test/check"
	"github.com/drover-vm/drover/test/harness"
	"github.com/drover-vm/drover/workflows"
)

// silentGuest is a guest whose address the hypervisor does not know. If it accepts connections, it never answers on them.
type silentGuest struct {
	provider.Driver
	accepts atomic.Bool
}

func (*silentGuest) FindAddress(context.Context, *record.Machine) (netip.Addr, error) {
	return netip.Addr{}, nil
}

func (g *silentGuest) Dial(ctx context.Context, _ netip.AddrPort) (net.Conn, error) {
	if g.accepts.Load() {
		conn, _ := net.Pipe()
		return conn, nil
	}
	<-ctx.Done()
	return nil, ctx.Err()
}

func TestAShortDeadlineEndsSoonWithATrueReason(t *testing.T) {
	for name, c := range map[string]struct {
		set     []string
		accepts bool
		hint    string
	}{
		"no answer":                 {set: []string{"groups.box.wait=ssh"}, hint: "did not boot, or a firewall"},
		"no answer at a static one": {set: []string{"groups.box.addressing=static"}, hint: "did not boot, or it did not set up its static address"},
		"a login that hangs":        {set: []string{"groups.box.wait=ssh"}, accepts: true},
		"an HTTP probe that hangs":  {set: []string{"groups.box.wait=started", "groups.box.probes={web: {port: 80, http: /}}"}, accepts: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			parts := memory.New().Parts()
			guest := &silentGuest{Driver: parts.Driver}
			guest.accepts.Store(c.accepts)
			parts.Driver, parts.Dialer = guest, guest
			h := harness.New(t, func(spec.Target, session.Env) (*provider.Provider, error) { return parts, nil })
			s := h.Compile("name: mute\nlibvirt: {uri: 'qemu:///system'}\ngroups:\n  box: {image: none, guest: cloud-init, timeout: 1s}\n", c.set...)
			began := time.Now()
			_, err := h.Run(workflows.UpName, s)
			// A login that hung took over 20 seconds, and a probe over 10.
			if took := time.Since(began); err == nil || took > 9*time.Second {
				t.Fatalf("after %s, got %v", took, err)
			}
			cause := workflows.Failures(err)[0].Cause
			check.Equal(t, cause+" blames the boot", strings.Contains(cause, "did not boot"), c.hint != "")
			if !strings.Contains(cause, "not done after 1s") || !strings.Contains(cause, c.hint) {
				t.Errorf("got %q", cause)
			}
		})
	}
}

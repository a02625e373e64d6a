package activities_test

import (
	"context"
	"net"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/drover-vm/drover/activities"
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
	accepts bool
	console string
	// state replaces the power and the progress of a machine that exists, if it is set.
	state *provider.State
}

func (g *silentGuest) Console(context.Context, *record.Machine) ([]byte, error) {
	return []byte(g.console), nil
}

func (g *silentGuest) Inspect(ctx context.Context, m *record.Machine) (provider.State, error) {
	state, err := g.Driver.Inspect(ctx, m)
	if g.state != nil && state.Power != provider.Absent {
		state.Power, state.Progress = g.state.Power, g.state.Progress
	}
	return state, err
}

// up brings up a machine that has this guest, and a timeout of one second. It returns the failure.
func (g *silentGuest) up(t *testing.T, set ...string) activities.Failure {
	parts := memory.New().Parts()
	g.Driver = parts.Driver
	parts.Driver, parts.Dialer = g, g
	h := harness.New(t, func(spec.Target, session.Env) (*provider.Provider, error) { return parts, nil })
	_, err := h.Run(workflows.UpName, h.Compile("name: mute\nlibvirt: {uri: 'qemu:///system'}\ngroups:\n  box: {image: none, guest: cloud-init, timeout: 1s}\n", set...))
	if err == nil {
		t.Fatal("the machine became ready")
	}
	return workflows.Failures(err)[0]
}

func TestAHaltInAnEarlierBootIsNotReported(t *testing.T) {
	const console = "reboot: System halted\n"
	guest := &silentGuest{console: console, state: &provider.State{Power: provider.Running, Progress: record.Progress{OldHalt: len(console)}}}
	check.Equal(t, "the cause is the timeout", strings.HasPrefix(guest.up(t).Cause, "not done after 1s"), true)
}

func TestAGuestThatHasHaltedGetsTheRemedyForItsCase(t *testing.T) {
	for remedy, provisioned := range map[string]bool{"`drover replace mute-box`": false, "`drover stop --force`": true} {
		guest := &silentGuest{console: "reboot: System halted\n", state: &provider.State{Power: provider.Running, Progress: record.Progress{Provisioned: provisioned}}}
		if got := guest.up(t); !strings.Contains(got.Cause, "the guest has halted") || !strings.Contains(got.Remedy, remedy) {
			t.Errorf("got %#v, and want the remedy %s", got, remedy)
		}
	}
}

func (*silentGuest) FindAddress(context.Context, *record.Machine) (netip.Addr, error) {
	return netip.Addr{}, nil
}

func (g *silentGuest) Dial(ctx context.Context, _ netip.AddrPort) (net.Conn, error) {
	if g.accepts {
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
			guest, began := &silentGuest{accepts: c.accepts}, time.Now()
			cause := guest.up(t, c.set...).Cause
			if took := time.Since(began); took > 9*time.Second { // an HTTP request's own limit is 10 seconds
				t.Errorf("it took %s", took)
			}
			check.Equal(t, cause+" blames the boot", strings.Contains(cause, "did not boot"), c.hint != "")
			if !strings.Contains(cause, "not done after 1s") || !strings.Contains(cause, c.hint) {
				t.Errorf("got %q", cause)
			}
		})
	}
}

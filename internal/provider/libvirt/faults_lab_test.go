//go:build lab

package libvirt

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"time"

	"libvirt.org/go/libvirtxml"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/test/check"
	pt "github.com/drover-vm/drover/test/providertest"
)

func wantRetryable(t *testing.T, what string, err, cause error) {
	t.Helper()
	if err == nil || fault.IsPermanent(err) || (cause != nil && !errors.Is(err, cause)) {
		t.Errorf("%s: got %v (permanent: %t), want a retryable error from %v", what, err, fault.IsPermanent(err), cause)
	}
}

func TestAHungCallTimesOut(t *testing.T) {
	l := openLab(t)
	l.WantObjects() // leaves an open connection
	timeout := l.libvirt.quickTimeout
	l.daemon("pause")
	t.Cleanup(func() {
		l.daemon("resume")
		l.libvirt.quickTimeout = timeout
	})

	l.libvirt.quickTimeout = 200 * time.Millisecond
	for _, what := range []string{"a call", "a new connection"} {
		_, err := l.List(t.Context())
		wantRetryable(t, what, err, errTimeout)
	}
	l.libvirt.quickTimeout = time.Hour
	for range maxConns + 1 { // this shows that a cancelled call frees its slot
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		_, err := l.List(ctx)
		cancel()
		wantRetryable(t, "a cancelled call", err, context.DeadlineExceeded)
	}
}

func TestAKilledDaemonIsDialledAgain(t *testing.T) {
	l := openLab(t)
	source := pt.Stack("s", pt.One("box"))
	l.Up(source)

	err := l.libvirt.do(t.Context(), time.Hour, func(c *conn) error {
		l.daemon("pause")
		var killing sync.WaitGroup
		defer killing.Wait()
		killing.Go(func() { l.daemon("kill") })
		_, err := c.ConnectGetLibVersion()
		return err
	})
	wantRetryable(t, "a call in flight", err, errConnLost)
	_, err = l.List(t.Context())
	wantRetryable(t, "a call with no daemon", err, nil)

	l.daemon("start")
	l.WantChanges(l.Plan(source))
}

func TestABridgeThatAKilledDaemonLeft(t *testing.T) {
	l := openLab(t)
	// leaveBridge stops the network and recreates its bridge. That is the state after libvirtd dies while it starts a network.
	leaveBridge := func(addresses ...string) string {
		doc := &libvirtxml.Network{}
		l.Must(doc.Unmarshal(l.virsh("net-dumpxml", "s-network")))
		l.virsh("net-destroy", "s-network")
		bridge := doc.Bridge.Name
		l.run("ip", "link", "add", bridge, "up", "type", "bridge")
		t.Cleanup(func() { l.run("ip", "link", "delete", bridge) })
		for _, address := range addresses {
			l.run("ip", "address", "add", address, "dev", bridge)
		}
		return bridge
	}
	source := pt.Stack("s")
	subnet := l.Up(source).Record.Networks[0].CIDR

	l.virsh("net-update", "s-network", "add", "dns-txt", "<txt name='theirs' value='kept'/>", "--config")
	leaveBridge()
	l.WantChanges(l.Up(source), "start s-network")
	check.Equal(t, "a setting that Drover did not make stays", strings.Contains(l.virsh("net-dumpxml", "s-network"), "kept"), true)
	check.Equal(t, "running networks that start with the host", l.virsh("net-list", "--autostart", "--name"), "s-network")

	bridge := leaveBridge(netip.PrefixFrom(subnet.Addr().Next(), subnet.Bits()).String())
	fixed := pt.Stack("s")
	fixed.Network.CIDR = subnet
	_, err := l.TryPlan(fixed)
	check.Permanent(t, err, "the hypervisor's interface "+bridge)
	check.Equal(t, "the remedy names the bridge", strings.Contains(fault.Remedy(err), "ip link delete "+bridge), true)
	check.Equal(t, "the subnet that takes its place", l.Up(source).Record.Networks[0].CIDR.String(), "10.213.1.0/24")
}

// interruption is an empty reader that calls a function when it is read.
type interruption func()

func (i interruption) Read([]byte) (int, error) {
	i()
	return 0, io.EOF
}

func TestAnInterruptedUploadCanBeRetried(t *testing.T) {
	image := make([]byte, 24<<20)
	_, _ = rand.Read(image)
	for _, action := range []string{"kill", "pause", "cancel"} {
		t.Run(action, func(t *testing.T) {
			l, v := openLab(t), record.Volume{Pool: pt.Pool, Name: "image"}
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			timeout, interrupted := l.libvirt.slowTimeout, make(chan struct{})
			if action == "pause" {
				l.libvirt.slowTimeout = 3 * time.Second
			}
			interrupt := interruption(func() {
				defer close(interrupted)
				if action == "cancel" {
					cancel()
				} else {
					l.daemon(action)
				}
			})
			content := io.MultiReader(bytes.NewReader(image[16<<20:]), interrupt, bytes.NewReader(image[:16<<20]))
			wantRetryable(t, "the upload", l.Upload(ctx, v, content, int64(len(image))), nil)
			select {
			case <-interrupted:
			case <-time.After(time.Minute):
				t.Fatal("the upload failed before it was interrupted")
			}

			l.libvirt.slowTimeout = timeout
			l.daemon("start")
			l.Must(l.Upload(t.Context(), v, bytes.NewReader(image), int64(len(image))))
			if !bytes.Equal(l.read(poolDir, v.Name), image) {
				t.Error("the volume differs from the image")
			}
			l.Must(l.RemoveVolume(t.Context(), v))
		})
	}
}

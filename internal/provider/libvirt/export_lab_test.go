//go:build lab

package libvirt

import (
	"errors"
	"testing"
	"time"

	"github.com/drover-vm/drover/internal/record"
	pt "github.com/drover-vm/drover/test/providertest"
)

func TestASilentCopyFailsOnlyIfLibvirtHangs(t *testing.T) {
	l := openLab(t)
	source, flat := record.Volume{Pool: pt.Pool, Name: "source"}, record.Volume{Pool: pt.Pool, Name: "flat"}
	l.virsh("vol-create-as", pt.Pool, source.Name, "1M", "--format", "qcow2")
	begun, release := pt.HoldCopies(t)
	l.libvirt.slowTimeout = 4 * time.Second
	ended := make(chan error, 1)
	go func() { ended <- l.libvirt.Flatten(t.Context(), source, flat, func(int64) {}) }()
	l.await("the copy", begun)
	select {
	case err := <-ended:
		t.Fatalf("a copy that is still running ended with %v", err)
	case <-time.After(2 * l.libvirt.slowTimeout):
	}

	l.daemon("pause")
	err := <-ended
	l.daemon("resume")
	if !errors.Is(err, errTimeout) {
		t.Errorf("with a libvirtd that hangs, the copy ended with %v", err)
	}

	l.libvirt.slowTimeout = time.Minute
	time.AfterFunc(time.Second, release)
	l.Must(l.libvirt.RemoveFlat(t.Context(), flat))
	l.Must(l.RemoveVolume(t.Context(), source))
}

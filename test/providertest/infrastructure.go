package providertest

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net/netip"
	"slices"
	"testing/iotest"
	"time"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/test/check"
)

func (s suite) interruptedUpload() {
	// The data has just enough of a header to be detected as qcow2, and is long enough to need several packets.
	const size, virtual = 9 << 20, 3 << 30
	image := make([]byte, size)
	copy(image, "QFI\xfb\x00\x00\x00\x02")
	binary.BigEndian.PutUint64(image[24:], virtual)

	ctx, cancel := context.WithTimeout(s.T.Context(), time.Minute)
	defer cancel()
	v, cut := record.Volume{Pool: Pool, Name: "image"}, errors.New("the source failed")
	if err := s.Upload(ctx, v, io.MultiReader(bytes.NewReader(image[:size/2]), iotest.ErrReader(cut)), size); !errors.Is(err, cut) {
		s.T.Errorf("an upload whose source failed gave %v", err)
	}
	if err := s.Upload(ctx, v, bytes.NewReader(image[:size/2]), size); err == nil || fault.IsPermanent(err) {
		s.T.Errorf("an upload that ended early gave %v", err)
	}
	s.Must(s.Upload(ctx, v, bytes.NewReader(image), size))
	check.Equal(s.T, "the image", s.formatAndSize(v), provider.Image{Format: "qcow2", Size: virtual})

	s.Must(s.Upload(ctx, v, bytes.NewReader(make([]byte, 4096)), 4096))
	check.Equal(s.T, "a smaller image in its place", s.formatAndSize(v), provider.Image{Format: "raw", Size: 4096})
	s.Twice(func(ctx context.Context) error { return s.RemoveVolume(ctx, v) })
}

func (s suite) formatAndSize(v record.Volume) provider.Image {
	image := s.Observe(nil, v).Images[v]
	return provider.Image{Format: image.Format, Size: image.Size}
}

func (s suite) reservations() {
	for _, count := range []int{0, 3, 1, 2, 0} {
		source := Stack("s", Many("web", count))
		source.Network.CIDR = netip.MustParsePrefix("10.9.8.0/24")
		job := s.Prepare(source)
		want := provider.Network{
			UUID: job.Record.Networks[0].UUID, Active: true,
			Subnets: []netip.Prefix{source.Network.CIDR}, Taken: []netip.Addr{netip.MustParseAddr("10.9.8.1")},
		}
		if !s.Cloud {
			want.Mode = "nat"
		}
		for _, m := range job.Record.Machines {
			if !s.Cloud { // On a cloud, the port reserves the address, and it is created with the machine.
				want.Taken = append(want.Taken, m.NICs[0].Address)
			}
		}
		got := s.Observe(nil).Networks["s-network"]
		got.Taken = slices.SortedFunc(slices.Values(got.Taken), netip.Addr.Compare)
		want.MAC = got.MAC // The hypervisor chooses it.
		check.Equal(s.T, "the network", got, want)
	}
}

func (s suite) networkInUse() {
	lender := s.Up(Stack("lender"))
	borrower := Stack("borrower", One("box"))
	borrower.Network.Existing = "lender-network"
	s.Up(borrower)
	check.Permanent(s.T, s.RemoveNetwork(s.T.Context(), &lender.Record.Networks[0]), s.domain("borrower-box"))
	s.Down("borrower")
	s.WantObjects("record lender", "network lender-network")
}

package libvirt

// This file sends a sparse stream, as `virsh vol-upload --sparse` does. go-libvirt can send only data packets,
// so the packets for holes are written to its socket between them.

import (
	"encoding/binary"
	"io"

	golibvirt "github.com/digitalocean/go-libvirt"
	"github.com/digitalocean/go-libvirt/socket"

	"github.com/drover-vm/drover/internal/provider"
)

const (
	// streamHole is VIR_NET_STREAM_HOLE, the packet type for a run of zeros.
	streamHole = 6
	// maxHole limits one packet's hole, so that data keeps moving and the watchdog sees that the upload is alive.
	maxHole = 64 << 20
)

// packetStart is how every packet of libvirt's protocol begins.
type packetStart struct {
	Length uint32
	socket.Header
}

// holePacket is a packet with a virNetStreamHole.
type holePacket struct {
	packetStart
	Size  int64
	Flags uint32
}

// uploadSparse writes content to an empty volume, and leaves holes where the content has only zeros.
func (c *conn) uploadSparse(vol golibvirt.StorageVol, content io.Reader, size int64) error {
	stream := &sparseStream{blocks: provider.NewBlocks(content), socket: c.socket}
	// The next write is the call. A hole must repeat its procedure and serial number, which go-libvirt does not reveal.
	observe := func(packet []byte) { _, stream.err = binary.Decode(packet, binary.BigEndian, &stream.call) }
	c.socket.onNextWrite.Store(&observe)
	return c.StorageVolUpload(vol, stream, 0, uint64(size), golibvirt.StorageVolUploadSparseStream)
}

// sparseStream gives go-libvirt the data to send, and sends the holes itself. That keeps their order, because go-libvirt
// sends what it has read before it reads again.
type sparseStream struct {
	blocks provider.Blocks
	socket io.Writer
	call   packetStart
	err    error
}

// Read either returns data, or sends one hole and returns nothing.
func (s *sparseStream) Read(buffer []byte) (n int, err error) {
	var hole int64
	for s.err == nil && n+provider.HoleBlock <= len(buffer) && hole < maxHole {
		block, isHole, err := s.blocks.Next()
		if s.err = err; err != nil || isHole && n > 0 || !isHole && hole > 0 {
			break
		}
		if isHole {
			hole += int64(len(block))
		} else {
			n += copy(buffer[n:], block)
		}
		_, _ = s.blocks.Discard(len(block)) // it is in the buffer
	}
	if hole > 0 {
		packet := holePacket{packetStart: s.call, Size: hole}
		packet.Length, packet.Type, packet.Status = uint32(binary.Size(packet)), streamHole, socket.StatusContinue
		if err := binary.Write(s.socket, binary.BigEndian, packet); err != nil {
			return 0, err
		}
	}
	return n, s.err
}

package libvirt

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"slices"
	"testing"

	"github.com/digitalocean/go-libvirt/socket"

	"github.com/drover-vm/drover/test/check"
)

func TestAReplyIsReadBeforeItsStream(t *testing.T) {
	packet := func(kind uint32, serial int32, payload string) []byte {
		start := packetStart{Header: socket.Header{Type: kind, Serial: serial}}
		start.Length = uint32(binary.Size(start) + len(payload))
		return append(check.Must(binary.Append(nil, binary.BigEndian, start))(t), payload...)
	}
	earlier, reply := packet(socket.Reply, 1, "earlier"), packet(socket.Reply, 2, "")
	one, two, end := packet(socket.Stream, 2, "one"), packet(socket.Stream, 2, "two"), packet(socket.Stream, 2, "")
	want := slices.Concat(earlier, reply, one, two, end)

	for name, sent := range map[string][]byte{
		"the reply is first":   want,
		"the reply is second":  slices.Concat(earlier, one, reply, two, end),
		"the reply is the end": slices.Concat(earlier, one, two, end, reply),
	} {
		client, daemon := net.Pipe()
		go func() {
			_, _ = io.Copy(daemon, bytes.NewReader(sent))
			daemon.Close()
		}()
		check.Equal(t, name, check.Must(io.ReadAll(&replyFirst{Conn: client}))(t), want)
	}
}

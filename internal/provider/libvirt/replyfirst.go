package libvirt

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"

	"github.com/digitalocean/go-libvirt/socket"
)

// replyFirst is a connection on which the reply to a call is always read before the packets of the call's stream.
//
// libvirt starts to send a download before it has queued the reply, so on a busy host the data can arrive first.
// go-libvirt takes the first packet for the reply. It would then return a file that is cut short, with no error, or hang.
type replyFirst struct {
	net.Conn
	// replied is the serial number of the last reply. A connection has one call at a time, and the numbers go up.
	replied     int32
	held, ready bytes.Buffer
}

func (c *replyFirst) Read(b []byte) (int, error) {
	for c.ready.Len() == 0 {
		if err := c.readPacket(); err != nil {
			c.ready.Reset()
			return 0, err
		}
	}
	return c.ready.Read(b)
}

func (c *replyFirst) readPacket() error {
	var start packetStart
	if err := binary.Read(c.Conn, binary.BigEndian, &start); err != nil {
		return err
	}
	to := &c.ready
	if start.Type == socket.Stream && start.Serial > c.replied {
		to = &c.held
	}
	if err := binary.Write(to, binary.BigEndian, start); err != nil {
		return err
	}
	if _, err := io.CopyN(to, c.Conn, int64(start.Length)-int64(binary.Size(start))); err != nil || start.Type != socket.Reply {
		return err
	}
	c.replied = start.Serial
	_, err := c.held.WriteTo(&c.ready)
	return err
}

package guest

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"
)

// SetClock sets the guest's time to this host's.
func (c *Client) SetClock() error {
	// Send an offset instead of a time, so that a slow guest does not end up behind by the time it takes to run the command.
	text, err := requireSuccess(c.run("date +%s"))
	if err != nil {
		return err
	}
	var seconds int64
	if _, err := fmt.Sscan(text, &seconds); err != nil {
		return fmt.Errorf("read the guest's clock: %w", err)
	}
	_, err = requireSuccess(c.sudo(`date -u -s "@$(($(date +%s) + $1))"`, fmt.Sprint(time.Now().Unix()-seconds)))
	return err
}

// Connections counts the guest's open TCP connections to those addresses.
func (c *Client) Connections(to []netip.Addr) (int, error) {
	table, err := requireSuccess(c.run("cat /proc/net/tcp"))
	return countConnections(table, to), err
}

func countConnections(table string, to []netip.Addr) int {
	const established = "01"
	count := 0
	for line := range strings.Lines(table) {
		var remote uint32
		fields := strings.Fields(line)
		if len(fields) < 4 || fields[3] != established {
			continue
		}
		// The kernel prints an address as a number in its own byte order.
		if _, err := fmt.Sscanf(fields[2], "%08X", &remote); err == nil &&
			slices.Contains(to, netip.AddrFrom4([4]byte(binary.LittleEndian.AppendUint32(nil, remote)))) {
			count++
		}
	}
	return count
}

// Package ipv4 does the arithmetic that net/netip lacks. It panics on anything but IPv4.
package ipv4

import (
	"encoding/binary"
	"net/netip"
)

// Size returns how many addresses a subnet has, with its first and its broadcast address.
func Size(subnet netip.Prefix) int { return 1 << (32 - subnet.Bits()) }

// Add returns the address n after first.
func Add(first netip.Addr, n int) netip.Addr {
	b := first.As4()
	binary.BigEndian.PutUint32(b[:], binary.BigEndian.Uint32(b[:])+uint32(n))
	return netip.AddrFrom4(b)
}

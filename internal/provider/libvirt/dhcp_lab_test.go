//go:build lab

package libvirt

import (
	"net"
	"net/netip"
	"os"
	"syscall"
	"testing"
	"time"

	"libvirt.org/go/libvirtxml"

	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/test/check"
	pt "github.com/drover-vm/drover/test/providertest"
)

// dhcpRequest returns the broadcast packet with which nic accepts an address that server offered.
func dhcpRequest(l lab, nic record.NIC, server netip.Addr) []byte {
	mac, err := net.ParseMAC(nic.MAC)
	l.Must(err)
	packet := make([]byte, 236)
	copy(packet, []byte{1, 1, 6, 0, 0, 0, 0, 1, 0, 0, 0x80}) // a request over Ethernet, to be answered by broadcast
	copy(packet[28:], mac)
	packet = append(packet, 99, 130, 83, 99, 53, 1, 3) // the cookie, and the type: DHCPREQUEST
	packet = append(append(packet, 50, 4), nic.Address.AsSlice()...)
	packet = append(append(packet, 54, 4), server.AsSlice()...)
	return append(packet, 255)
}

// dhcpClient returns a socket on a new port of the stack's network.
func dhcpClient(l lab) net.PacketConn {
	doc := &libvirtxml.Network{}
	l.Must(doc.Unmarshal(l.virsh("net-dumpxml", "s-network")))
	l.run("ip", "link", "add", "client", "type", "veth", "peer", "name", "port")
	l.T.Cleanup(func() { l.run("ip", "link", "delete", "client") })
	l.run("ip", "link", "set", "port", "up", "master", doc.Bridge.Name)
	l.run("ip", "link", "set", "client", "up")
	// The replies come from one of this host's own addresses. Linux drops such packets by default.
	for setting, value := range map[string]string{"client/accept_local": "1", "client/rp_filter": "0", "all/rp_filter": "0"} {
		l.Must(os.WriteFile("/proc/sys/net/ipv4/conf/"+setting, []byte(value), 0o600))
	}
	l.run("ip", "address", "add", "192.0.2.1/32", "dev", "client")
	l.Must(os.WriteFile("/proc/sys/net/ipv4/conf/"+doc.Bridge.Name+"/accept_local", []byte("1"), 0o600))
	config := net.ListenConfig{Control: func(_, _ string, raw syscall.RawConn) error {
		return raw.Control(func(fd uintptr) { l.Must(syscall.BindToDevice(int(fd), "client")) })
	}}
	socket, err := config.ListenPacket(l.T.Context(), "udp4", ":68")
	l.Must(err)
	l.T.Cleanup(func() { l.Must(socket.Close()) })
	return socket
}

func TestLibvirtDHCPAnswersOnlyReservedClients(t *testing.T) {
	l := openLab(t)
	job := l.Prepare(pt.Stack("s", pt.Many("box", 2)))
	network, server, client := &job.Record.Networks[0], job.Machine(0), job.Machine(1)
	client.PeerDHCP = true
	l.Must(l.EnsureNetwork(t.Context(), job.Record, network))

	// dnsmasq answers in order, so a refusal of the first request would come before the answer to the second.
	socket, answer := dhcpClient(l), make([]byte, 1500)
	l.await("an answer", func() bool {
		for _, request := range [][]byte{dhcpRequest(l, client.NICs[0], server.NICs[0].Address), dhcpRequest(l, server.NICs[0], network.Gateway)} {
			_, err := socket.WriteTo(request, &net.UDPAddr{IP: net.IPv4bcast, Port: 67})
			l.Must(err)
		}
		l.Must(socket.SetReadDeadline(time.Now().Add(time.Second)))
		_, _, err := socket.ReadFrom(answer)
		return err == nil
	})
	check.Equal(t, "the first answer's client and address", net.HardwareAddr(answer[28:34]).String()+" "+net.IP(answer[16:20]).String(),
		server.NICs[0].MAC+" "+server.NICs[0].Address.String())

	l.Build(server)
	l.await("the lease to show", func() bool {
		address, err := l.FindAddress(t.Context(), server.Machine)
		l.Must(err)
		return address == server.NICs[0].Address
	})
}

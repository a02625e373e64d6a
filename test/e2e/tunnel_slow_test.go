//go:build lab && slow

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/drover-vm/drover/test/check"
	"github.com/drover-vm/drover/test/labhosts"
)

// standIn is a network namespace on one of a stack's networks. It takes the place of a guest, which would be slow to boot.
type standIn struct {
	host          labhosts.Host
	name, address string
}

func bridgeOf(t *testing.T, h labhosts.Host, network string) string {
	t.Helper()
	return regexp.MustCompile(`Bridge: +(\S+)`).FindStringSubmatch(h.Run(t, "virsh", "net-info", network))[1]
}

func newStandIn(t *testing.T, h labhosts.Host, name, bridge, address string) standIn {
	t.Helper()
	h.Run(t, "sh", "-ec", `mtu=$(cat /sys/class/net/$2/mtu); ip netns add $1
		ip link add $1 mtu $mtu master $2 up type veth peer name eth0 mtu $mtu netns $1
		ip -n $1 address add $3/24 dev eth0; ip -n $1 link set eth0 up`, "sh", name, bridge, address)
	return standIn{h, name, address}
}

// frames returns a command of testdata/frames.py.
func (s standIn) frames(t *testing.T, args ...string) *exec.Cmd {
	return s.host.Command("ip", append([]string{"netns", "exec", s.name, "python3", "-c", testdata(t, "frames.py")}, args...)...)
}

// reaches reports whether the other takes a TCP connection's data, in packets of full size.
func (s standIn) reaches(t *testing.T, other standIn) bool {
	server := launch(t, other.host.Command("ip", "netns", "exec", other.name, "timeout", "10", "socat", "-d", "-d", "-u", "TCP-LISTEN:7,reuseaddr", "-"))
	server.await("listening")
	launch(t, s.host.Command("ip", "netns", "exec", s.name, "sh", "-c", "head -c 50000 /dev/zero | timeout 9 socat -u - TCP:"+other.address+":7")).wait()
	return len(server.wait().stdout) == 50000
}

func (s standIn) throughput(t *testing.T, to standIn) int {
	t.Helper()
	sink := launch(t, to.frames(t, "sink"))
	sink.await("listening")
	launch(t, s.frames(t, "source", to.address)).wait().expect(0)
	return check.Must(strconv.Atoi(strings.TrimSpace(sink.wait().expect(0).stdout)))(t)
}

// startCapture starts a `capture` of frames.py. stop returns the bytes that it has seen, and how many frames had its text.
func startCapture(t *testing.T, cmd *exec.Cmd) (stop func() (size, found int)) {
	t.Helper()
	input := check.Must(cmd.StdinPipe())(t)
	p := launch(t, cmd)
	p.await("listening")
	return func() (size, found int) {
		input.Close()
		check.Must(fmt.Sscan(p.wait().expect(0).stdout, &size, &found))(t)
		return size, found
	}
}

func gatewayOf(stack string, h labhosts.Host) string {
	return stack + "-drover-gateway-domain-" + string(h)
}

func fragmentsOn(t *testing.T, h labhosts.Host) string {
	return strings.Fields(h.Run(t, "nstat", "-asz", "IpFragCreates"))[2]
}

func TestSlowATunnelJoinsThreeHosts(t *testing.T) {
	hosts := labhosts.Start(t, 3)
	kvm1, kvm2, kvm3 := hosts[0], hosts[1], hosts[2]
	u := newUser(t, testdata(t, "tunnel.yaml"))
	t.Log(u.run("up").expect(0))
	recordRun(u, "span@kvm1", "gateways")
	machines := u.machines()
	check.Equal(t, "the machines", len(machines), 2)
	check.Equal(t, "the addresses", machines["span-lb"].Address+" "+machines["span-web"].Address, "10.77.0.2 10.77.0.3")
	check.Equal(t, "the inventory has a gateway", strings.Contains(u.read("span.inventory.ini"), "gateway"), false)
	check.Equal(t, "the backend's host", strings.TrimSpace(kvm2.Run(t, "virsh", "domstate", "span-web-domain")), "running")
	u.run("plan", "--detailed-exitcode").expect(0)
	page := func(t *testing.T, path string) string {
		return launch(t, kvm1.Command("curl", "-fsS", "--max-time", "60", "http://10.77.0.2/"+path)).wait().stdout
	}
	var own, plain []standIn
	for i, h := range hosts {
		own = append(own, newStandIn(t, h, "own", bridgeOf(t, h, "span-network"), fmt.Sprint("10.77.0.10", i)))
		plain = append(plain, newStandIn(t, h, "plain", bridgeOf(t, h, "span-network-plain"), fmt.Sprint("10.78.0.10", i)))
	}

	t.Run("a balancer serves a guest on another host", func(t *testing.T) {
		u := u.in(t)
		eventually(t, time.Minute, "the page", func() bool { return page(t, "") == "span-web\n" })
		check.Equal(t, "the page by name", u.ssh("lb", "curl -fsS http://span-web:8080/"), "span-web")
		for from, to := range map[string]string{"lb": "span-web", "web": "span-lb"} {
			check.Equal(t, from+"'s MTU", u.ssh(from, "cat /sys/class/net/e*/mtu"), "1390")
			u.ssh(from, "sudo ping -c 1 -W 10 -M do -s 1362 "+to)
		}
	})

	t.Run("the wire has no plaintext and no fragments", func(t *testing.T) {
		on := func(link string) *exec.Cmd {
			return kvm1.Command("python3", "-c", testdata(t, "frames.py"), "capture", link, "PLAINTEXT-MARKER")
		}
		wire, inside := startCapture(t, on("wire")), startCapture(t, on(bridgeOf(t, kvm1, "span-network")))
		check.Equal(t, "the page's size", len(page(t, "large")), 1000000)
		size, found := wire()
		_, foundInside := inside()
		t.Logf("the marker is in %d frames inside, and in %d of %d bytes on the wire", foundInside, found, size)
		if size < 1000000 || found > 0 || foundInside == 0 {
			t.Error("want the page on the wire, and its marker only inside")
		}
		check.Equal(t, "the fragments", fragmentsOn(t, kvm1)+fragmentsOn(t, kvm2), "00")
	})

	t.Run("each host gets a broadcast once, on its own network", func(t *testing.T) {
		var stops []func() (int, int)
		for _, s := range slices.Concat(plain, own) {
			stops = append(stops, startCapture(t, s.frames(t, "capture", "eth0", "BROADCAST")))
		}
		launch(t, plain[0].frames(t, "broadcast", "eth0", "BROADCAST", "20")).wait().expect(0)
		// This also gives a loop time to show.
		check.Equal(t, "the routers that answer", launch(t, own[0].frames(t, "arp", "eth0", own[0].address, "10.77.0.1")).wait().expect(0).stdout, "1\n")
		var copies []int
		for _, stop := range stops {
			_, found := stop()
			copies = append(copies, found)
		}
		check.Equal(t, "the copies", copies, []int{20, 20, 20, 0, 0, 0})
	})

	t.Run("throughput", func(t *testing.T) {
		labhosts.Bridge(t, "lan0")
		bridged := newStandIn(t, kvm1, "lan1", "lan0", "203.0.113.101").throughput(t, newStandIn(t, kvm2, "lan2", "lan0", "203.0.113.102"))
		tunnelled := own[0].throughput(t, own[1])
		t.Logf("between two namespaces: %d Mbit/s through the gateways, %d Mbit/s on a plain bridge", tunnelled, bridged)
		check.Equal(t, "the tunnel carries data", tunnelled > 0, true)
	})

	t.Run("up names the hosts that a firewall parts", func(t *testing.T) {
		kvm3.Run(t, "nft", "table ip wall { chain in { type filter hook input priority 0; ip saddr 192.0.2.1 udp dport 21820 drop; }; }")
		failed := u.in(t).run("up").expect(1, "nothing gets through on UDP port 21820 between kvm1 (192.0.2.1) and kvm3 (192.0.2.3)", "sudo ufw allow 21820/udp")
		t.Log(failed)
		check.Equal(t, "kvm2 is blamed", strings.Contains(failed.stderr, "kvm2 (192.0.2.2)"), false)
		kvm3.Run(t, "nft", "delete table ip wall")
		t.Log(u.in(t).run("up").expect(0))
	})

	t.Run("a gateway comes back after a power cut", func(t *testing.T) {
		check.Equal(t, "what starts with the host", strings.Fields(kvm3.Run(t, "virsh", "list", "--autostart", "--name")), []string{gatewayOf("span", kvm3)})
		kvm3.Run(t, "virsh", "destroy", gatewayOf("span", kvm3))
		kvm3.Run(t, "virsh", "start", gatewayOf("span", kvm3))
		eventually(t, 5*time.Minute, "the tunnel", func() bool { return own[0].reaches(t, own[2]) })
	})

	t.Run("the backend is served after a move", func(t *testing.T) {
		u := u.in(t)
		boot := u.ssh("web", "cat /proc/sys/kernel/random/boot_id")
		u.must("move", "web", "--to", "kvm3", "--yes")
		check.Equal(t, "the page", page(t, ""), "span-web\n")
		check.Equal(t, "the backend's boot", u.ssh("web", "cat /proc/sys/kernel/random/boot_id"), boot)
		check.Equal(t, "the backend on kvm3", strings.TrimSpace(kvm3.Run(t, "virsh", "domstate", "span-web-domain")), "running")
		u.ssh("web", "getent hosts span-lb && curl -fsSI "+os.Getenv("LAB_HTTP")+"/apt/Release")
		renewal := u.ssh("web", "sudo dhclient -1 -v -pf /tmp/pid -lf /tmp/leases -sf /bin/true $(ls /sys/class/net | grep ^e) 2>&1")
		check.Equal(t, "the new host gives the same address: "+renewal, strings.Contains(renewal, "DHCPACK of 10.77.0.3 from 10.77.0.1"), true)
	})

	t.Run("up repairs gateways", func(t *testing.T) {
		kvm1.Run(t, "virsh", "destroy", gatewayOf("span", kvm1))
		kvm1.Run(t, "virsh", "undefine", gatewayOf("span", kvm1), "--storage", "vda")
		// This one still runs, but answers no more.
		kvm3.Run(t, "ip", "link", "set", strings.Fields(kvm3.Run(t, "virsh", "-q", "domiflist", gatewayOf("span", kvm3)))[0], "nomaster")
		check.Equal(t, "the hosts are joined", own[0].reaches(t, own[1]), false)
		t.Log(u.in(t).run("up").expect(0, "the gateway on kvm3 was broken"))
		eventually(t, time.Minute, "the page", func() bool { return page(t, "") == "span-web\n" })
	})

	u.must("down", "--yes")
	wantEmpty(t, hosts...)
}

const growingStack = `
name: grow
libvirt: %s
network: {cidr: 10.77.0.0/24}
defaults: {image: $LAB_IMAGES/blank.qcow2, memory: 64MiB, cpus: 1, guest: none, wait: started}
groups: {box: {count: %d}}
`

// Its gateways run Debian 13, as they do by default.
func TestSlowATunnelFollowsTheStack(t *testing.T) {
	hosts := labhosts.Start(t, 3)
	u := newUser(t, fmt.Sprintf(growingStack, `{uri: "`+hosts[0].URI()+`"}`, 1))
	spread := func(over ...labhosts.Host) {
		var entries []string
		for _, h := range over {
			entries = append(entries, fmt.Sprintf("%s: %q", h, h.URI()))
		}
		u.write("stack.yaml", fmt.Sprintf(growingStack, "{gateway: {image: $LAB_IMAGES/debian13/netplan.qcow2}, hosts: {"+strings.Join(entries, ", ")+"}}", 2))
	}
	up := func(args ...string) {
		t.Helper()
		t.Log(u.run(append([]string{"up", "--yes"}, args...)...).expect(0))
		u.run(append([]string{"plan", "--detailed-exitcode"}, args...)...).expect(0)
	}
	runs := func() string { return hosts[0].Run(t, "virsh", "-q", "list") } // A domain gets a new ID at each start.
	router := func(h labhosts.Host) string {
		return h.Run(t, "cat", "/sys/class/net/"+bridgeOf(t, h, "grow-network")+"/address")
	}
	join := func(i int) standIn {
		return newStandIn(t, hosts[i], "own", bridgeOf(t, hosts[i], "grow-network"), fmt.Sprint("10.77.0.10", i))
	}
	up()
	alone, mac, first := runs(), router(hosts[0]), join(0)

	spread(hosts[:2]...)
	up()
	check.Equal(t, "the first machine still runs", strings.Fields(runs())[:2], strings.Fields(alone)[:2])
	check.Equal(t, "the routers' MACs", router(hosts[0])+router(hosts[1]), mac+mac)
	check.Equal(t, "frames of 1500 cross", first.reaches(t, join(1)), true)
	check.Equal(t, "they cross in fragments", fragmentsOn(t, hosts[0]) != "0", true)
	paired := runs()
	hosts[1].Run(t, "nft", "table ip wall { chain early { type filter hook prerouting priority -450; ip frag-off & 0x3fff != 0 drop; }; }")
	u.run("up").expect(1, "only small packets get through on UDP port 21820 between kvm1 (192.0.2.1) and kvm2 (192.0.2.2)")
	hosts[1].Run(t, "nft", "delete table ip wall")

	// A new network is plugged into the running gateways, and a new host restarts none.
	spread(hosts...)
	up("--set", "networks.more.cidr=10.78.0.0/24")
	third := join(2)
	more := func(i int) standIn {
		return newStandIn(t, hosts[i], "more", bridgeOf(t, hosts[i], "grow-network-more"), fmt.Sprint("10.78.0.10", i))
	}
	check.Equal(t, "the third host is joined", first.reaches(t, third) && more(0).reaches(t, more(2)), true)

	spread(hosts[0], hosts[2])
	up()
	wantEmpty(t, hosts[1])
	check.Equal(t, "the others are still joined", first.reaches(t, third), true)
	peers := u.ssh("grow-drover-gateway-kvm1", "sudo bridge -n tunnel fdb show | grep -o 'dst [0-9.]*' | sort -u")
	check.Equal(t, "the peers that kvm1's gateway sends to", peers, "dst 169.254.128.3")
	check.Equal(t, "kvm1's guests still run", strings.Fields(runs())[:6], strings.Fields(paired))

	hosts[2].Run(t, "virsh", "destroy", gatewayOf("grow", hosts[2]))
	u.must("start")
	check.Equal(t, "start has joined the hosts", first.reaches(t, third), true)

	spread(hosts[0])
	up()
	wantEmpty(t, hosts[2])
	check.Equal(t, "the last host has a gateway", strings.Contains(strings.Join(hosts[0].Objects(t), " "), "gateway"), false)
}

func TestSlowATunnelBesideABorrowedBridge(t *testing.T) {
	hosts := labhosts.Start(t, 2)
	labhosts.Bridge(t, "lan0")
	u := newUser(t, `
name: side
libvirt:
  hosts: {kvm1: "qemu+ssh://kvm1/system", kvm2: "qemu+ssh://kvm2/system"}
  gateway: {image: $LAB_IMAGES/cloud.qcow2, port: 7000}
network: {bridge: lan0, cidr: 203.0.113.0/24, gateway: 203.0.113.254, reserved: [203.0.113.1-203.0.113.9]}
networks: {big: {mtu: 9000}}
groups: {box: {image: $LAB_IMAGES/blank.qcow2, memory: 64MiB, addressing: static, wait: started}}
`)
	squatter := launch(t, hosts[1].Beside("socat", "-d", "-d", "-u", "UDP-RECV:7000", "-"))
	squatter.await("starting data transfer")
	up := u.start("up")
	up.await("side-drover-gateway-kvm2: failed")
	squatter.kill()
	up.wait().expect(1, "`sudo ss -ulpn sport = 7000` shows what uses the UDP port")

	t.Log(u.run("up").expect(0))
	on := func(i int) standIn {
		return newStandIn(t, hosts[i], "big", bridgeOf(t, hosts[i], "side-network-big"), fmt.Sprint("10.78.0.10", i))
	}
	check.Equal(t, "frames of 9000 cross", on(0).reaches(t, on(1)), true)
}

//go:build lab && slow

package e2e

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/drover-vm/drover/test/check"
	"github.com/drover-vm/drover/test/labhosts"
)

// pin only puts the image on kvm3. It does not boot it.
const movingStack = `
name: fleet
libvirt: {hosts: {kvm1: qemu+ssh://kvm1/system, kvm2: qemu+ssh://kvm2/system, kvm3: qemu+ssh://kvm3/system}}
network: {bridge: lan0, cidr: 203.0.113.0/24}
groups:
  web: {image: $LAB_HTTP/cloud.qcow2, memory: 384MiB, addressing: static, address: 203.0.113.50, disks: {data: 1GiB}, timeout: 15m}
  pin: {image: $LAB_HTTP/cloud.qcow2, memory: 32MiB, addressing: static, address: 203.0.113.51, wait: started, host: kvm3, boot: [network]}
`

// countingServer answers each request with its number, once that number is on the disk.
const countingServer = `
import http.server, os
log = os.open("/var/tmp/served", os.O_WRONLY | os.O_CREAT | os.O_APPEND | os.O_SYNC)
class Handler(http.server.BaseHTTPRequestHandler):
    count = 0
    def do_GET(self):
        Handler.count += 1
        line = b"%d\n" % Handler.count
        os.write(log, line)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(line)
http.server.socketserver.TCPServer(("", 8000), Handler).serve_forever()
`

// traffic is what a client of countingServer has seen.
type traffic struct {
	answered int
	failures []string
	longest  time.Duration
}

// request makes one request on a new connection, and tries only once.
func (c *traffic) request() bool {
	began := time.Now()
	reply, err := (&http.Client{Timeout: time.Minute}).Get("http://203.0.113.50:8000/")
	var body []byte
	if err == nil {
		body, err = io.ReadAll(reply.Body)
		reply.Body.Close()
	}
	if want := fmt.Sprintln(c.answered + 1); err != nil || string(body) != want {
		c.failures = append(c.failures, fmt.Sprintf("got %q, %v; want %q", body, err, want))
		return false
	}
	c.answered, c.longest = c.answered+1, max(c.longest, time.Since(began))
	return true
}

// during makes requests for as long as work runs.
func (c *traffic) during(work func()) {
	ctx, stop := context.WithCancel(context.Background())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
			c.request()
		}
	}()
	defer func() { stop(); <-ended }()
	work()
}

func TestSlowAGuestMovesWhileItServes(t *testing.T) {
	f := newFleet(t, movingStack)
	f.must("up")
	f.hosts[2].Run(t, "virsh", "destroy", f.status()["pin"].Domain)
	old, next, spoiled := f.status()["web"].Host, labhosts.Host("kvm2"), labhosts.Host("kvm3")
	check.Equal(t, "its first host", old, "kvm1")
	f.write("server.py", countingServer)
	f.must("cp", "server.py", "web:/var/tmp/server.py")
	f.ssh("web", `head -c 32M /dev/urandom >/var/tmp/data && sudo dd if=/var/tmp/data of=/dev/vdb bs=1M status=none && sync && sudo systemd-run python3 /var/tmp/server.py`)
	// Direct reads come from the disks, and not from the memory that has moved too. /usr/bin/ssh is in the base.
	const (
		bootID  = "cat /proc/sys/kernel/random/boot_id"
		content = "for file in /var/tmp/data /dev/vdb /usr/bin/ssh; do sudo dd if=$file iflag=direct bs=1M count=32 status=none | sha256sum; done"
	)
	boot, data := f.ssh("web", bootID), f.ssh("web", content)
	var client traffic
	eventually(t, 2*time.Minute, "the server answers", client.request)
	client.failures, client.longest = nil, 0

	client.during(func() {
		// The file keeps its time, or Drover would see the change without reading it, and make a new copy.
		spoiled.Run(t, "sh", "-ec", `set -- "$0"/*-base-*; touch -r "$1" /tmp/time; printf other | dd of="$1" bs=1 seek=10000000 conv=notrunc; touch -r /tmp/time "$1"`, spoiled.Pool())
		f.run("move", "web", "--to", string(spoiled)).expect(1, "other content")
	})
	check.Equal(t, "its host after the refusal", f.status()["web"].Host, old)

	var took time.Duration
	client.longest = 0
	client.during(func() {
		began := time.Now()
		f.must("move", "web", "--to", string(next))
		took = time.Since(began)
		time.Sleep(time.Second)
	})
	web := f.status()["web"]
	t.Logf("the move took %s; the slowest of %d requests took %s; libvirt says:\n%s", took, client.answered, client.longest,
		next.Run(t, "sh", "-c", `virsh domjobinfo "$0" --completed | grep -E 'elapsed|downtime|processed'`, web.Domain))
	check.Equal(t, "the failed requests", client.failures, nil)
	check.Equal(t, "its host", web.Host, next)
	check.Equal(t, "its boot ID", f.ssh("web", bootID), boot)
	check.Equal(t, "its disks", f.ssh("web", content), data)
	for _, h := range []labhosts.Host{old, spoiled} {
		check.Equal(t, "what "+string(h)+" has of it", strings.Contains(strings.Join(h.Objects(t), "\n"), "fleet-web"), false)
		check.Equal(t, "its sockets on "+string(h), h.Run(t, "find", "/run/libvirt", "-name", "drover*"), "")
	}
	check.Equal(t, "its console's log has the boot", strings.Contains(f.must("logs", "web"), "Cloud-init"), true)

	f.must("stop", "web")
	f.must("start", "web")
	check.Equal(t, "it has booted again", f.ssh("web", bootID) != boot, true)
	check.Equal(t, "its disks after the boot", f.ssh("web", content), data)
	check.Equal(t, "every answered request is on the disk", f.ssh("web", fmt.Sprintf("seq %d | cmp - /var/tmp/served && echo yes", client.answered)), "yes")
	f.must("down", "--yes")
	wantEmpty(t, f.hosts...)
}

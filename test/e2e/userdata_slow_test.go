//go:build lab && slow

package e2e

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	"github.com/drover-vm/drover/test/check"
)

const guestWithOwnFiles = `
name: own
network: {cidr: 10.61.0.0/24}
groups:
  box:
    image: $LAB_IMAGES/debian13/netplan.qcow2
    memory: 768MiB
    timeout: 30m
    reboot: true
    cloud_init: [template.yaml, first.txt, message.txt, second.txt, {runcmd: [echo inline >>/srv/order]}]
    network_config:
      network:
        version: 2
        ethernets:
          ens3: {addresses: [10.61.0.50/24], routes: [{to: default, via: 10.61.0.1}]}
    run: [echo run >>/srv/order]
`

const messageWithAScript = `Content-Type: multipart/mixed; boundary="cut"
MIME-Version: 1.0

--cut
Content-Type: text/cloud-config

runcmd: [echo message >>/srv/order]
users: {ann: {shell: /bin/sh}}
--cut
Content-Type: text/x-shellscript
Content-Disposition: attachment; filename="userdata.txt"

#!/bin/sh
echo script >>/srv/order
--cut--
`

func TestSlowAGuestWithTheUsersOwnFiles(t *testing.T) {
	site := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "#cloud-config\nruncmd: [echo %s >>/srv/order]\nwrite_files: [{path: /srv/files/%[1]s}]\n", r.URL.Path[1:])
	}))
	site.Listener.Close()
	site.Listener = check.Must(net.Listen("tcp", os.Getenv("LAB_ADDRESS")+":0"))(t)
	site.Start()
	defer site.Close()

	u := newUser(t, guestWithOwnFiles)
	u.write("template.yaml", "## template: jinja\n#cloud-config\nruncmd: ['echo {{ v1.local_hostname }} >>/srv/order']\nbootcmd: [echo boot >>/srv/boots]\n")
	u.write("first.txt", "#include\n"+site.URL+"/first\n")
	u.write("message.txt", messageWithAScript)
	u.write("second.txt", "#include-once\n"+site.URL+"/second\n")
	u.run("up").expect(0, "10.61.0.50")

	check.Equal(t, "what ran", u.ssh("box", "xargs </srv/order"), "own-box first message second inline script run")
	check.Equal(t, "the included files", u.ssh("box", "ls /srv/files | xargs"), "first second")
	check.Equal(t, "the message's user", u.ssh("box", "getent passwd ann | cut -d: -f7"), "/bin/sh")
	// The second boot builds the config again.
	check.Equal(t, "cloud-init's status", u.ssh("box", "sudo cloud-init status --wait | tail -n 1"), "status: done")
	check.Equal(t, "boots", u.ssh("box", "xargs </srv/boots"), "boot boot")
	check.Equal(t, "cloud-init's warnings", u.ssh("box", "sudo grep -E 'WARNING|ERROR' /var/log/cloud-init.log || true"), "")
}

//go:build lab && slow

package e2e

import (
	"strings"
	"testing"

	"github.com/drover-vm/drover/test/check"
)

// TestSlowConvertedCaaSP brings up what `convert` writes, unedited. It uses the lab's image and package instead of SUSE's.
func TestSlowConvertedCaaSP(t *testing.T) {
	before, u := objects(t), newUser(t, "")
	u.write("terraform.tfvars", `
stack_name    = "caasp"
image_uri     = "$LAB_HTTP/cloud.qcow2"
create_lb     = true
masters       = 1
workers       = 0
lb_memory     = 512
master_memory = 512
master_vcpu   = 1
packages      = ["drover-hello"]
ntp_servers   = ["10.17.0.1"]
`)
	u.must("convert", "--force")
	u.must("up", "--auto-approve")
	u.run("plan", "-detailed-exitcode").expect(0)

	master := u.must("output", "-raw", "ip_masters.caasp-master-0")
	check.Equal(t, "the master", u.ssh("master-0", "echo $USER $(hostname -I | cut -d' ' -f1) $(drover-hello)"), "sles "+master+" hello from drover-hello")
	config := u.ssh("lb", "systemctl is-active --quiet haproxy && sudo cat /etc/haproxy/haproxy.cfg")
	for _, port := range []string{"6443", "32000", "32001"} {
		check.Equal(t, "the balancer serves "+port, strings.Contains(config, "server caasp-master-0 "+master+":"+port), true)
		u.ssh("master-0", "bash -c ': </dev/tcp/"+u.must("output", "-raw", "ip_load_balancer.caasp-lb")+"/"+port+"'")
	}
	u.must("down", "--auto-approve")
	wantObjects(t, before)
}

// Package openstacktest runs the lab's real OpenStack for a test, and creates projects on it.
package openstacktest

import (
	"bufio"
	"bytes"
	"context"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/flavors"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/external"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/networks"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/subnets"

	"github.com/drover-vm/drover/test/check"
)

// Driver is what Nova runs its servers on.
type Driver string

// The drivers.
const (
	// Fake is three of Nova's fake hypervisors, which boot no guests.
	Fake Driver = "fake"
	// Libvirt is the lab's libvirt, where real guests boot. With this driver, Cinder cannot create volumes.
	Libvirt Driver = "libvirt"
)

const (
	// Password is the password of every user.
	Password = "lab"
	// External is the name of the external network.
	External = "public"
	// ExternalCIDR is its subnet. Nothing routes there.
	ExternalCIDR = "203.0.113.0/24"
)

// Cloud is the lab's OpenStack. Its flavors are tiny (1 CPU, 32MiB, no disk), double (2, 48MiB, none), small (1, 512MiB, 10GiB) and large (2, 1GiB, 20GiB).
type Cloud struct {
	Admin *Clients
	// Address is where its services listen.
	Address string
}

// Start runs a cloud until the test ends. If a cloud is already running in the lab, Start uses it, which saves a developer the wait.
func Start(t *testing.T, driver Driver) *Cloud {
	t.Helper()
	if os.Getenv("LAB_DIR") == "" {
		t.Fatal("OpenStack runs only in the lab: use `make test-slow`")
	}
	c := &Cloud{Address: os.Getenv("LAB_ADDRESS")}
	if conn, err := net.Dial("tcp", net.JoinHostPort(c.Address, "5000")); err == nil {
		conn.Close()
	} else {
		serve(t, driver)
	}
	c.Admin = c.logIn(t, "admin")
	if len(c.Admin.List(t, "flavors")) == 0 {
		c.addFlavorsAndNetwork(t)
	}
	return c
}

// AuthURL returns Keystone's URL.
func (c *Cloud) AuthURL() string { return "http://" + c.Address + ":5000/v3" }

func serve(t *testing.T, driver Driver) {
	t.Helper()
	cmd := exec.Command(filepath.Join(os.Getenv("LAB_SCRIPTS"), "../openstack/cloud"), "serve", string(driver))
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	input, output := check.Must(cmd.StdinPipe())(t), check.Must(cmd.StdoutPipe())(t)
	check.NoError(t, cmd.Start())
	stop := func() {
		input.Close()
		_ = cmd.Wait()
	}
	if line, _ := bufio.NewReader(output).ReadString('\n'); line != "ready\n" {
		stop()
		t.Fatalf("OpenStack did not start: %s%s", line, &stderr)
	}
	t.Cleanup(stop)
}

func (c *Cloud) addFlavorsAndNetwork(t *testing.T) {
	ctx := context.Background()
	for _, flavor := range []flavors.CreateOpts{
		{Name: "tiny", VCPUs: 1, RAM: 32, Disk: new(0)}, {Name: "double", VCPUs: 2, RAM: 48, Disk: new(0)},
		{Name: "small", VCPUs: 1, RAM: 512, Disk: new(10)}, {Name: "large", VCPUs: 2, RAM: 1024, Disk: new(20)},
	} {
		check.NoError(t, flavors.Create(ctx, c.Admin.Nova, flavor).Err)
	}
	opts := external.CreateOptsExt{CreateOptsBuilder: networks.CreateOpts{Name: External}, External: new(true)}
	network := check.Must(networks.Create(ctx, c.Admin.Neutron, opts).Extract())(t)
	check.NoError(t, subnets.Create(ctx, c.Admin.Neutron, subnets.CreateOpts{NetworkID: network.ID, CIDR: ExternalCIDR, IPVersion: gophercloud.IPv4}).Err)
}

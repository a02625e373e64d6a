//go:build lab && slow

package e2e

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/blockstorage/v3/volumes"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/keypairs"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servergroups"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/imagedata"
	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/images"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/routers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/networks"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/subnets"

	"github.com/drover-vm/drover/test/check"
	lab "github.com/drover-vm/drover/test/openstacktest"
)

// All cases use one cloud. Its hypervisors are Nova's fakes, so no stack here waits for a guest.
func TestSlowOpenStack(t *testing.T) {
	cloud := lab.Start(t, lab.Fake)
	for _, c := range []struct {
		name string
		run  func(*testing.T, *lab.Cloud)
	}{
		{"owning", owning}, {"borrowing", borrowing}, {"day two", dayTwo}, {"refusals", refusals}, {"retries", retries},
		{"kills at each request", killsAtEachRequest}, {"kills at random", killsAtRandom},
		{"copies", copies}, {"a copy of a lost disk", copyOfALostDisk}, {"shutdowns", cloudShutdowns}, {"floating IPs", floatingIPs},
		{"flavors", unfitFlavors}, {"a volume that cannot grow", fullBackEnd}, {"a record that looks absent", absentRecord},
		{"the wrong project", wrongProject}, {"its own security group", ownSecurityGroup}, {"behind NAT", behindNAT}, {"image names", imageNames},
		{"no downloads", noDownloads}, {"Retry-After", longRetryAfter}, {"a stack of the release", takeover},
		{"a shared image", sharedCloudImage}, {"a cached layer", cachedCloudLayer}, {"a builder that is left", leftCloudBuilder},
	} {
		t.Run(c.name, func(t *testing.T) { c.run(t, cloud) })
	}
}

// tenant is a user with a project of their own, whose commands go through a proxy.
type tenant struct {
	*user
	*lab.Project
	proxy *lab.Proxy
}

func newTenant(t *testing.T, cloud *lab.Cloud, stackFile string) tenant {
	project, proxy := cloud.NewProject(t), cloud.NewProxy(t)
	u := newUser(t, stackFile)
	u.env = slices.Concat(u.env, lab.Environ(project.Env()), []string{"HTTP_PROXY=" + proxy.URL})
	u.write("disk.raw", strings.Repeat("\x00", 1<<20))
	t.Cleanup(func() { proxy.Intercept(nil) })
	return tenant{u, project, proxy}
}

// forced adds the flags that cut the power at once. The fake hypervisors run no guest that could shut down.
func forced(args ...string) []string { return append(args, "--yes", "--force", "--timeout", "0s") }

func (u tenant) wantProject(want ...string) {
	u.t.Helper()
	check.Equal(u.t, "the project", strings.Join(u.Objects(u.t), "\n"), strings.Join(slices.Sorted(slices.Values(want)), "\n"))
}

func (u tenant) server(name string) *servers.Server {
	u.t.Helper()
	return check.Must(servers.Get(context.Background(), u.Nova, u.Named(u.t, "servers", name).ID).Extract())(u.t)
}

func imageID(server *servers.Server) string { return fmt.Sprint(server.Image["id"]) }

func flavorName(server *servers.Server) string { return fmt.Sprint(server.Flavor["original_name"]) }

// createImageAndNetwork makes the image "stock", and the routed network "lan" with the port "spare".
func (u tenant) createImageAndNetwork() (image, network string) {
	t, ctx := u.t, context.Background()
	image = check.Must(images.Create(ctx, u.Glance, images.CreateOpts{Name: "stock", DiskFormat: "raw", ContainerFormat: "bare"}).Extract())(t).ID
	check.NoError(t, imagedata.Upload(ctx, u.Glance, image, strings.NewReader(u.read("disk.raw"))).ExtractErr())
	network = check.Must(networks.Create(ctx, u.Neutron, networks.CreateOpts{Name: "lan"}).Extract())(t).ID
	subnet := check.Must(subnets.Create(ctx, u.Neutron, subnets.CreateOpts{NetworkID: network, CIDR: "10.5.0.0/24", IPVersion: gophercloud.IPv4}).Extract())(t)
	gateway := &routers.GatewayInfo{NetworkID: u.Named(t, "networks", lab.External).ID}
	router := check.Must(routers.Create(ctx, u.Neutron, routers.CreateOpts{Name: "lan", GatewayInfo: gateway}).Extract())(t)
	check.NoError(t, routers.AddInterface(ctx, u.Neutron, router.ID, routers.AddInterfaceOpts{SubnetID: subnet.ID}).Err)
	check.NoError(t, ports.Create(ctx, u.Neutron, ports.CreateOpts{Name: "spare", NetworkID: network}).Err)
	return image, network
}

// startForeignServer starts a server that is not Drover's.
func (u tenant) startForeignServer(name, image string, network servers.Network) {
	check.NoError(u.t, servers.Create(context.Background(), u.Nova, servers.CreateOpts{
		Name: name, ImageRef: image, FlavorRef: u.Named(u.t, "flavors", "small").ID, Networks: []servers.Network{network},
	}, nil).Err)
	u.Await(u.t, "servers", name, "ACTIVE")
}

const owningStack = `
name: shop
openstack: {}
network: {cidr: 10.17.0.0/24, dns: [10.17.0.53]}
networks: {back: {cidr: 10.18.0.0/24}}
defaults: {image: disk.raw, wait: started, password: hunter2-secret}
groups:
  web:
    count: 3
    openstack: {flavor: small, server_group: anti-affinity}
  db:
    memory: 32MiB
    nics: [back]
    disks: {data: 1GiB}
    openstack: {boot_volume: 2GiB, floating_ip: public}
`

func owning(t *testing.T, cloud *lab.Cloud) {
	u := newTenant(t, cloud, owningStack)
	image, network := u.createImageAndNetwork()
	u.startForeignServer("shop-web-10", image, servers.Network{UUID: network})
	check.NoError(t, groups.Create(t.Context(), u.Neutron, groups.CreateOpts{Name: "web"}).Err)
	before := u.Objects(t)

	u.must("up")
	hosts := map[string]bool{}
	for i, name := range []string{"shop-web-0", "shop-web-1", "shop-web-2"} {
		server := u.server(name)
		hosts[server.HostID] = true
		check.Equal(t, "its image", imageID(server), u.Named(t, "images", "shop-base-0").ID)
		check.Equal(t, "its config drive", server.ConfigDrive, true)
		port := check.Must(ports.Get(t.Context(), u.Neutron, u.Named(t, "ports", name+"-port-0").ID).Extract())(t)
		check.Equal(t, "its port", port.DeviceID+" "+port.FixedIPs[0].IPAddress, server.ID+" 10.17.0."+string(rune('2'+i)))
	}
	check.Equal(t, "hosts under anti-affinity", len(hosts), 3)
	db := u.server("shop-db")
	check.Equal(t, "the flavor that fits db", flavorName(db), "tiny")
	check.Equal(t, "db's image and volumes", [2]int{len(db.Image), len(db.AttachedVolumes)}, [2]int{0, 2})
	check.Equal(t, "db's second port", u.Named(t, "ports", "shop-db-port-1").Device, db.ID)
	floating := u.List(t, "floatingips")[0].Address
	check.Equal(t, "db's address", u.machines()["shop-db"].Address, floating)
	check.Equal(t, "db is in the inventory by it", strings.Contains(u.read("shop.inventory.ini"), "shop-db ansible_host="+floating), true)
	u.run("plan", "--detailed-exitcode").expect(0, "No changes")

	check.NoError(t, floatingips.Delete(t.Context(), u.Neutron, u.List(t, "floatingips")[0].ID).ExtractErr())
	changed := []string{"--set", "groups.web.openstack.security_groups=web", "--set", "groups.db.memory=48MiB", "--set", "groups.web.count=1"}
	u.run(append([]string{"plan"}, changed...)...).expect(0, "its security groups change", "flavor: tiny -> double", "shop-web-2")
	u.must(append(forced("up"), changed...)...)
	u.run(append([]string{"plan", "--detailed-exitcode"}, changed...)...).expect(0, "No changes")
	resized := u.server("shop-db")
	check.Equal(t, "db, resized in place", []string{resized.ID, resized.Status, flavorName(resized)}, []string{db.ID, "ACTIVE", "double"})
	check.Equal(t, "its new floating IP", u.machines()["shop-db"].Address, u.List(t, "floatingips")[0].Address)

	u.must("engine", "stop")
	check.NoError(t, os.RemoveAll(u.home))
	check.NoError(t, os.Remove(u.dir+"/stack.yaml"))
	u.run("list", "--uri", "openstack://").expect(0, "shop")
	u.run("down", "--yes", "--name", "shop", "--uri", "openstack://").expect(0, "Stack shop is gone")
	u.wantProject(before...)
}

const borrowingStack = `
name: loan
openstack: {}
network: {existing: lan}
defaults: {wait: started, openstack: {flavor: small, server_group: theirs, keypair: ops key}}
groups:
  fresh: {image: {existing: stock}, disks: {data: 1GiB}, openstack: {security_groups: [default]}}
  kept: {openstack: {port: spare, boot_volume: root, floating_ip: $ADDRESS}}
`

func borrowing(t *testing.T, cloud *lab.Cloud) {
	u, ctx := newTenant(t, cloud, borrowingStack), t.Context()
	image, _ := u.createImageAndNetwork()
	check.NoError(t, volumes.Create(ctx, u.Cinder, volumes.CreateOpts{Name: "root", Size: 1, ImageID: image}, nil).Err)
	check.NoError(t, servergroups.Create(ctx, u.Nova, servergroups.CreateOpts{Name: "theirs", Policy: "anti-affinity"}).Err)
	check.NoError(t, keypairs.Create(ctx, u.Nova, keypairs.CreateOpts{Name: "ops key"}).Err)
	ip := check.Must(floatingips.Create(ctx, u.Neutron, floatingips.CreateOpts{FloatingNetworkID: u.Named(t, "networks", lab.External).ID}).Extract())(t)
	u.write("stack.yaml", strings.Replace(borrowingStack, "$ADDRESS", ip.FloatingIP, 1))
	root := u.Await(t, "volumes", "root", "available")
	before := u.Objects(t)

	u.must("up")
	kept, spare := u.server("loan-kept"), u.Named(t, "ports", "spare")
	check.Equal(t, "what it borrows", [4]string{spare.Device, kept.AttachedVolumes[0].ID, kept.KeyName, u.List(t, "floatingips")[0].Port},
		[4]string{kept.ID, root.ID, "ops key", spare.ID})
	check.Equal(t, "the group's members", len(u.Named(t, "server_groups", "theirs").Members), 2)
	check.Equal(t, "the address that Neutron gave", strings.HasPrefix(u.machines()["loan-fresh"].Address, "10.5.0."), true)
	u.run("plan", "--detailed-exitcode").expect(0, "No changes")
	u.run("plan", "--name", "other").expect(1, "port spare is in use by loan-kept of stack loan", "volume root is in use")

	// The replacement server takes over the port, the volume and the address.
	u.must(forced("up", "--set", "groups.kept.on_change=replace", "--set", "groups.kept.run=[true]")...)
	next := u.server("loan-kept")
	check.Equal(t, "it is a new server", next.ID != kept.ID, true)
	check.Equal(t, "its port and volume", [2]string{u.Named(t, "ports", "spare").Device, next.AttachedVolumes[0].ID}, [2]string{next.ID, root.ID})

	u.must(forced("down")...)
	u.Await(t, "volumes", "root", "available")
	u.wantProject(before...)
}

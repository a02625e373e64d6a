//go:build lab && slow

package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/imagedata"
	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/images"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"

	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/test/check"
	lab "github.com/drover-vm/drover/test/openstacktest"
)

const sharingCloudStack = `
name: one
openstack: {}
network: {existing: lan}
groups:
  box: {image: disk.raw, wait: started, openstack: {flavor: small, security_groups: [default]}}
`

func sharedCloudImage(t *testing.T, cloud *lab.Cloud) {
	u, ctx := newTenant(t, cloud, sharingCloudStack), t.Context()
	u.createImageAndNetwork()
	u.must("up")
	original := u.Named(t, "images", "one-base-0").ID
	copied := check.Must(images.Create(ctx, u.Glance, images.CreateOpts{Name: "one-base-0", Tags: []string{"drover-base"}, DiskFormat: "raw", ContainerFormat: "bare"}).Extract())(t)
	check.NoError(t, imagedata.Upload(ctx, u.Glance, copied.ID, strings.NewReader("other data")).ExtractErr())

	u.Deactivate(t, original, true)
	u.run("plan", "--name", "two").expect(0, "two-base-0")
	u.Deactivate(t, original, false)
	u.must("up", "--name", "two")
	check.Equal(t, "the second stack's image", imageID(u.server("two-box")), original)
	u.run("down", "--yes").expect(0, "one-base-0 (1.0MiB) stays cached, for stack two")

	// The lab's Glance stores files, so it never refuses. This is its answer with Ceph.
	u.proxy.Intercept(func(w http.ResponseWriter, r *http.Request, cloud http.Handler) {
		if r.Method == http.MethodDelete && strings.HasSuffix(r.URL.Path, original) {
			http.Error(w, "Image "+original+" could not be deleted because it is in use", http.StatusConflict)
		} else {
			cloud.ServeHTTP(w, r)
		}
	})
	u.run("down", "--yes", "--name", "two").expect(0, "stays cached, for a disk that is built on it")
	u.run("images", "prune").expect(0, "image one-base-0 stays")
	u.proxy.Intercept(nil)
	u.run("images", "prune").expect(0, "Removed 1 image")
	check.Equal(t, "the image that stays", u.Named(t, "images", "one-base-0").ID, copied.ID)
	check.Equal(t, "the hidden images", u.List(t, "hidden images"), nil)
}

func cachedCloudLayer(t *testing.T, cloud *lab.Cloud) {
	u := newTenant(t, cloud, strings.Replace(sharingCloudStack, "image: disk.raw", "image: {existing: stock}, bake: {run: [make]}", 1))
	stock, _ := u.createImageAndNetwork()
	before, forger := u.Objects(t), newLayerForger(u.user, u.Env())
	u.write("layer.raw", strings.Repeat("\x00", 1<<20)+strings.Repeat("baked...", 1<<17))
	check.NoError(t, forger.Driver.Upload(t.Context(), record.Volume{Pool: forger.pool, Name: "layer"}, strings.NewReader(u.read("layer.raw")), 2<<20))
	forger.add("layer", "volume:stock@"+stock, nil)

	u.must("up")
	check.Equal(t, "the server's image", imageID(u.server("one-box")), u.Named(t, "images", "layer").ID)
	u.run("plan", "--detailed-exitcode").expect(0, "No changes")
	u.run("down", "--yes").expect(0, "layer (2.0MiB) stays cached, for later stacks")
	u.must("images", "export", "box", "-o", "box.qcow2")
	u.wantFlatCopy("box.qcow2", filepath.Join(u.dir, "layer.raw"))
	u.run("images", "prune").expect(0, "Removed 1 image")
	u.wantProject(before...)
}

// No guest answers on a fake hypervisor, so the bake waits until it is killed.
func leftCloudBuilder(t *testing.T, cloud *lab.Cloud) {
	u, ctx := newTenant(t, cloud, ""), t.Context()
	_, network := u.createImageAndNetwork()
	ip := check.Must(floatingips.Create(ctx, u.Neutron, floatingips.CreateOpts{FloatingNetworkID: u.Named(t, "networks", lab.External).ID}).Extract())(t)
	u.write("stack.yaml", `{name: s, openstack: {}, groups: {box: {image: disk.raw, bake: {run: [make]}, openstack: {flavor: small, port: spare, floating_ip: `+ip.FloatingIP+`}}}}`)
	before := u.Objects(t)

	up := u.start("up")
	eventually(t, 5*time.Minute, "the builder runs", func() bool {
		return !up.running() || slices.ContainsFunc(u.List(t, "servers"), func(o lab.Object) bool { return o.Status == "ACTIVE" })
	})
	if !up.running() {
		t.Fatal(up.wait())
	}
	builder := u.List(t, "servers")[0]
	port := check.Must(ports.Get(ctx, u.Neutron, u.Named(t, "ports", builder.Name+"-port-0").ID).Extract())(t)
	check.Equal(t, "the builder's network, and the borrowed port's server", [2]string{port.NetworkID, u.Named(t, "ports", "spare").Device}, [2]string{network, ""})
	attached := map[bool]string{}
	for _, o := range u.List(t, "floatingips") {
		attached[o.ID == ip.ID] = o.Port
	}
	check.Equal(t, "the ports of the borrowed floating IP and of the builder's", attached, map[bool]string{true: "", false: port.ID})

	up.kill()
	killEngine(u.user)
	check.NoError(t, os.RemoveAll(u.home)) // Otherwise the next engine would go on with the run.
	u.must("unlock", "--yes")
	u.run("down", "--yes").expect(0, strings.TrimSuffix(builder.Name, "-builder"))
	u.wantProject(before...)
}

const cloudBakeStack = `
name: oven
openstack: {}
network: {existing: lan}
groups:
  box:
    image: guest.qcow2
    timeout: 30m
    openstack: {flavor: small}
    bake: {run: ['hostname >>/etc/baked; cat /etc/machine-id >/etc/builder-id']}
`

func TestSlowOpenStackBake(t *testing.T) {
	u := newTenant(t, lab.Start(t, lab.Libvirt), cloudBakeStack)
	configDriveImage(t, filepath.Join(u.dir, "guest.qcow2"))
	u.createReachableNetwork()
	before := u.Objects(t)

	t.Log(u.run("up").expect(0, "bake:box"))
	layer := check.Must(images.Get(t.Context(), u.Glance, imageID(u.server("oven-box"))).Extract())(t)
	check.Equal(t, "the server's image", []any{layer.Name, layer.Tags, layer.Visibility, layer.MinDiskGigabytes},
		[]any{u.images("layer")[0].Name, []string{"drover-base"}, images.ImageVisibilityPrivate, 10})
	check.Equal(t, "the servers", len(u.List(t, "servers")), 1)
	check.Equal(t, "the guest", u.ssh("box", "hostname; cut -d - -f 1,3 /etc/baked; cmp -s /etc/machine-id /etc/builder-id; echo $?"), "oven-box\nbake-builder\n1")
	u.run("plan", "--detailed-exitcode").expect(0, "No changes")
	u.run("down", "--yes").expect(0, layer.Name, "stays cached, for later stacks")
	if plan := u.must("plan", "--name", "second"); strings.Contains(plan, "layer") || strings.Contains(plan, "base") {
		t.Errorf("a second stack does not use the layer:\n%s", plan)
	}
	u.must("images", "export", "box", "-o", "box.qcow2")
	tool(t, "qemu-img", "check", "-f", "qcow2", filepath.Join(u.dir, "box.qcow2"))
	u.run("images", "prune").expect(0, layer.Name)
	u.wantProject(before...)
}

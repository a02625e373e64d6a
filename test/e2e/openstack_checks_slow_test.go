//go:build lab && slow

package e2e

// This file tests the checks that Drover makes before it changes anything in a project.

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/flavors"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/applicationcredentials"
	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/imagedata"
	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/images"

	"github.com/drover-vm/drover/test/check"
	lab "github.com/drover-vm/drover/test/openstacktest"
)

func unfitFlavors(t *testing.T, cloud *lab.Cloud) {
	u, ctx := newTenant(t, cloud, plainCloudStack), t.Context()
	image, network := u.createImageAndNetwork()
	direct := servers.CreateOpts{Name: "x", ImageRef: image, FlavorRef: u.Named(t, "flavors", "tiny").ID, Networks: []servers.Network{{UUID: network}}}
	check.Equal(t, "Nova refuses a flavor with no disk", strings.Contains(fmt.Sprint(servers.Create(ctx, u.Nova, direct, nil).Err), "zero disk"), true)
	u.must("up")
	id := u.server("s-box").ID

	tool(t, "qemu-img", "create", "-q", "-f", "qcow2", filepath.Join(u.dir, "large.qcow2"), "11G")
	large := check.Must(images.Create(ctx, u.Glance, images.CreateOpts{Name: "large", DiskFormat: "qcow2", ContainerFormat: "bare"}).Extract())(t)
	check.NoError(t, imagedata.Upload(ctx, u.Glance, large.ID, strings.NewReader(u.read("large.qcow2"))).ExtractErr())
	web := httptest.NewServer(http.FileServer(http.Dir(u.dir)))
	defer web.Close()
	for _, c := range []struct {
		set, want string
		planned   bool
	}{
		{"openstack.flavor=tiny", "flavor tiny has no disk", true},
		{"image.existing=large", "image large needs 0GiB of memory and 11GiB of disk, and gets 512MiB and 10GiB", true},
		{"image=large.qcow2", "flavor small has a disk of 10GiB, but the image large.qcow2 needs 11GiB", true},
		{"image=" + web.URL + "/large.qcow2", "flavor small has a disk of 10GiB", false}, // only the run downloads it
	} {
		if c.planned {
			u.run("plan", "--replace", "box", "--set", "groups.box."+c.set).expect(1, c.want, "boot_volume")
		}
		u.run("replace", "box", "--yes", "--set", "groups.box."+c.set).expect(1, c.want, "boot_volume")
	}
	check.Equal(t, "the old server", u.server("s-box").ID, id)

	// Each of these is smaller than the flavor that must be chosen.
	for name, specs := range map[string]flavors.ExtraSpecsOpts{
		"arm": {"trait:HW_ARCH_AARCH64": "required"}, "arm-filter": {"capabilities:cpu_arch": "aarch64"}, "gpu": {"pci_passthrough:alias": "a100:1"},
		"vgpu": {"resources:VGPU": "1"}, "metal": {"resources:CUSTOM_BAREMETAL_GOLD": "1", "resources:VCPU": "0"},
	} {
		flavor := check.Must(flavors.Create(ctx, cloud.Admin.Nova, flavors.CreateOpts{Name: name + u.Name, VCPUs: 1, RAM: 64, Disk: new(20), IsPublic: new(false)}).Extract())(t)
		check.NoError(t, flavors.AddAccess(ctx, cloud.Admin.Nova, flavor.ID, flavors.AddAccessOpts{Tenant: u.ID}).Err)
		check.NoError(t, flavors.CreateExtraSpecs(ctx, cloud.Admin.Nova, flavor.ID, specs).Err)
	}
	automatic := []string{"plan", "--name", "new", "--set", "groups.box.openstack=null", "--set", "groups.box.memory=64MiB"}
	u.run(automatic...).expect(0, "small (1 CPU, 512MiB)")
	u.run(append(automatic, "--set", "groups.box.image.existing=large")...).expect(0, "large (2 CPU, 1GiB)")
}

func absentRecord(t *testing.T, cloud *lab.Cloud) {
	u := newTenant(t, cloud, strings.Replace(plainCloudStack, "{existing: stock}", "disk.raw", 1))
	u.createImageAndNetwork()
	before := u.Objects(t)
	u.must("up")
	whole, record := u.Objects(t), u.Named(t, "hidden images", "drover-record-s").ID

	u.Deactivate(t, record, true)
	for _, command := range [][]string{{"down", "--yes"}, {"up", "--yes"}, {"status"}} {
		u.run(command...).expect(1, "the record of stack s is deactivated", "--activate "+record)
	}
	u.Deactivate(t, record, false)

	hide := func(hidden bool) {
		check.NoError(t, images.Update(t.Context(), u.Glance, record, images.UpdateOpts{images.ReplaceImageHidden{NewHidden: hidden}}).Err)
	}
	hide(false)
	u.run("down", "--yes").expect(1, "these servers are left of it: s-box", "--hidden")
	hide(true)

	u.Deactivate(t, u.Named(t, "images", "s-base-0").ID, true)
	u.run("replace", "box", "--yes").expect(1, "image s-base-0 is deactivated")
	u.wantProject(whole...)
	u.must("down", "--yes")
	u.wantProject(before...)
}

func wrongProject(t *testing.T, cloud *lab.Cloud) {
	u, other := newTenant(t, cloud, plainCloudStack), newTenant(t, cloud, plainCloudStack)
	u.createImageAndNetwork()
	other.createImageAndNetwork()
	other.must("up")
	place := "project " + other.Name + " of cloud " + cloud.Address + " (region lab)"
	other.run("plan").expect(0, "In "+place)
	other.run("down").expect(1, "on "+place+", this destroys the data of 1 machine")
	check.Equal(t, "the plan's JSON", jsonOf[struct{ Project struct{ ID string } }](other.user, "plan").Project.ID, other.ID)
	whole := other.Objects(t)

	// The user has sourced the other project's credential, and then their own project's openrc file.
	credential := check.Must(applicationcredentials.Create(t.Context(), other.Keystone, other.UserID, applicationcredentials.CreateOpts{Name: "old"}).Extract())(t)
	mixed := u.in(t)
	mixed.env = append(slices.Clone(u.env),
		"OS_AUTH_TYPE=v3applicationcredential", "OS_APPLICATION_CREDENTIAL_ID="+credential.ID, "OS_APPLICATION_CREDENTIAL_SECRET="+credential.Secret)
	refusal := "name project " + u.Name + ", but the login is for project " + other.Name
	mixed.run("down", "--yes").expect(1, refusal, "OS_APPLICATION_CREDENTIAL_*")

	u.write("clouds.yaml", fmt.Sprintf("clouds: {old: {auth: {auth_url: %q, username: %s, password: lab, project_id: %s}}}", cloud.AuthURL(), other.Name, other.ID))
	mixed.env = append(slices.Clone(u.env), "OS_CLOUD=old")
	mixed.run("down", "--yes").expect(1, refusal, "OS_CLOUD")
	mixed.run("plan", "--set", "openstack.cloud=old").expect(0, "In project "+other.Name+" of cloud old")
	other.wantProject(whole...)
}

func imageNames(t *testing.T, cloud *lab.Cloud) {
	u := newTenant(t, cloud, plainCloudStack)
	image, _ := u.createImageAndNetwork()
	for _, name := range []string{"in:stock,other", "eq:stock", "2026-01-02T03:04:05Z", "debian:12"} {
		check.NoError(t, images.Update(t.Context(), u.Glance, image, images.UpdateOpts{images.ReplaceImageName{NewName: name}}).Err)
		u.write("stack.yaml", strings.Replace(plainCloudStack, "stock", strconv.Quote(name), 1))
		u.run("plan").expect(0, "s-box")
	}
	u.must("up")
	check.Equal(t, "its image", imageID(u.server("s-box")), image)
}

func noDownloads(t *testing.T, cloud *lab.Cloud) {
	u := newTenant(t, cloud, killedStack)
	u.ForbidDownloads(t)
	u.wantRefusal(nil, "the cloud forbids image downloads", "download_image")
	u.wantProject()

	// The release saved the record first, and then could not remove it.
	u.must("engine", "stop")
	u.released("up").expect(1, "403 Forbidden")
	u.released("engine", "stop").expect(0)
	u.wantProject("hidden images: drover-record-crash")
	u.wantRefusal(nil, "the cloud forbids image downloads")
	u.must("down", "--yes")
	u.wantProject()
}

//go:build lab && slow

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/blockstorage/v3/volumes"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/volumeattach"
	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/imagedata"
	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/images"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"

	"github.com/drover-vm/drover/test/check"
	lab "github.com/drover-vm/drover/test/openstacktest"
)

const dataStack = `
name: s
openstack: {}
network: {existing: lan}
defaults: {image: {existing: stock}, wait: started, disks: {data: 1GiB}}
groups:
  db: {memory: 32MiB, openstack: {boot_volume: 1GiB}}
`

func (u tenant) volumeIDs() string {
	var ids []string
	for _, v := range u.List(u.t, "volumes") {
		ids = append(ids, v.ID)
	}
	return joinSorted(ids...)
}

func joinSorted(texts ...string) string {
	return strings.Join(slices.Sorted(slices.Values(texts)), " ")
}

// detach takes a volume off a server, and waits until it is free.
func (u tenant) detach(server, volume string) {
	check.NoError(u.t, volumeattach.Delete(u.t.Context(), u.Nova, server, volume).ExtractErr())
	u.AwaitVolume(u.t, volume, "available")
}

func copies(t *testing.T, cloud *lab.Cloud) {
	u, ctx := newTenant(t, cloud, dataStack+"  web: {disks: null, openstack: {flavor: small}}\n"), t.Context()
	_, network := u.createImageAndNetwork()
	u.must("up")
	db, web := u.server("s-db"), u.server("s-web")
	root, data := u.Named(t, "volumes", "s-db-volume").ID, u.Named(t, "volumes", "s-db-disk-data").ID

	rootCopy, dataCopy := u.RestoreCopy(t, root), u.RestoreCopy(t, data)
	check.Equal(t, "Cinder restores the name and the marks", dataCopy.Name+" "+dataCopy.Metadata["drover:seat"], "s-db-disk-data "+db.Metadata["drover:seat"])
	clone := check.Must(volumes.Create(ctx, u.Cinder, volumes.CreateOpts{Name: dataCopy.Name, SourceVolID: data, Metadata: map[string]string{
		"drover:seat": db.Metadata["drover:seat"],
	}}, nil).Extract())(t)
	u.AwaitVolume(t, clone.ID, "available")
	// The copy is in use and the original is not, as when a user compares the two.
	u.detach(db.ID, data)
	check.NoError(t, volumeattach.Create(ctx, u.Nova, db.ID, volumeattach.CreateOpts{VolumeID: dataCopy.ID}).Err)
	u.AwaitVolume(t, dataCopy.ID, "in-use")
	u.run("down", "--yes", "--timeout", "1s").expect(1, "s-db: shut down") // the copy stays, so its guest must stop cleanly

	// Nova gives a server from a snapshot no tag or metadata, but a backup tool puts both back.
	snapshot := check.Must(servers.CreateImage(ctx, u.Nova, web.ID, servers.CreateImageOpts{Name: "snapshot"}).ExtractImageID())(t)
	// A fake hypervisor sends no data for its snapshot.
	check.NoError(t, images.Update(ctx, u.Glance, snapshot, images.UpdateOpts{
		images.UpdateImageProperty{Op: images.ReplaceOp, Name: "disk_format", Value: "raw"},
		images.UpdateImageProperty{Op: images.ReplaceOp, Name: "container_format", Value: "bare"},
	}).Err)
	check.NoError(t, imagedata.Upload(ctx, u.Glance, snapshot, strings.NewReader(u.read("disk.raw"))).ExtractErr())
	twin := check.Must(servers.Create(ctx, u.Nova, servers.CreateOpts{
		Name: "twin", ImageRef: snapshot, FlavorRef: u.Named(t, "flavors", "small").ID, Networks: []servers.Network{{UUID: network}},
		Tags: *web.Tags, Metadata: web.Metadata,
	}, nil).Extract())(t)
	u.Await(t, "servers", "twin", "ACTIVE")

	u.run(forced("up")...).expect(0)
	check.Equal(t, "the volumes after a repair", u.volumeIDs(), joinSorted(root, data, rootCopy.ID, dataCopy.ID, clone.ID))
	u.run("plan", "--detailed-exitcode").expect(0, "No changes")

	check.NoError(t, servers.Update(ctx, u.Nova, twin.ID, servers.UpdateOpts{Name: "s-web"}).Err)
	u.run(forced("replace", "web")...).expect(1, "another server ("+twin.ID+") is named s-web")
	u.run("plan", "--detailed-exitcode").expect(0, "No changes")
	check.NoError(t, servers.Update(ctx, u.Nova, twin.ID, servers.UpdateOpts{Name: "twin"}).Err)

	stranger := check.Must(volumes.Create(ctx, u.Cinder, volumes.CreateOpts{Name: "s-db-volume", Size: 1}, nil).Extract())(t)
	u.run(forced("replace", "db")...).expect(1, "another volume ("+stranger.ID+") is named s-db-volume")
	u.run(forced("replace", "db", "--set", "groups.db.openstack.boot_volume="+root, "--set", "groups.db.image=none")...).expect(1, "cannot be borrowed")
	check.Equal(t, "the server after two refusals", u.server("s-db").ID, db.ID)
	check.NoError(t, volumes.Delete(ctx, u.Cinder, u.AwaitVolume(t, stranger.ID, "available").ID, nil).ExtractErr())

	u.must(forced("replace", "db")...)
	attached := u.server("s-db").AttachedVolumes
	check.Equal(t, "the new server has the original disk", slices.Contains(attached, servers.AttachedVolume{ID: data}) && len(attached) == 2, true)

	u.run("down", "--yes").expect(0, "volume s-db-disk-data ("+dataCopy.ID+") stays", "server twin ("+twin.ID+") stays")
	check.Equal(t, "the volumes after down", u.volumeIDs(), joinSorted(rootCopy.ID, dataCopy.ID, clone.ID))
	check.Equal(t, "the servers after down", fmt.Sprint(len(u.List(t, "servers")), u.Actions(t, twin.ID)), "1create")
}

func copyOfALostDisk(t *testing.T, cloud *lab.Cloud) {
	u, ctx := newTenant(t, cloud, dataStack), t.Context()
	u.createImageAndNetwork()
	u.must("up")
	root, data := u.Named(t, "volumes", "s-db-volume").ID, u.Named(t, "volumes", "s-db-disk-data").ID
	restored := u.RestoreCopy(t, data)
	u.detach(u.server("s-db").ID, data)
	check.NoError(t, volumes.Delete(ctx, u.Cinder, data, nil).ExtractErr())
	eventually(t, time.Minute, "the volume is gone", func() bool { return u.volumeIDs() == joinSorted(root, restored.ID) })

	u.run(forced("up")...).expect(1, "volume "+restored.ID+" is a copy of it", "--property drover:adopt="+restored.ID)
	restored.Metadata["drover:adopt"] = restored.ID
	check.NoError(t, volumes.Update(ctx, u.Cinder, restored.ID, volumes.UpdateOpts{Metadata: restored.Metadata}).Err)
	u.must(forced("up")...)
	check.Equal(t, "the copy's server", u.AwaitVolume(t, restored.ID, "in-use").Attachments[0].ServerID, u.server("s-db").ID)
	u.must("down", "--yes")
	check.Equal(t, "the volumes after down", u.volumeIDs(), "")
}

const releasedCloudStack = `
name: old
openstack: {}
network: {cidr: 10.17.0.0/24}
defaults: {image: disk.raw, wait: started, on_change: replace}
groups:
  web: {count: 2, openstack: {flavor: small, server_group: anti-affinity, floating_ip: public}}
  db: {memory: 32MiB, disks: {data: 1GiB}, openstack: {boot_volume: 1GiB}}
  edge: {openstack: {flavor: small, security_groups: [theirs]}}
`

func takeover(t *testing.T, cloud *lab.Cloud) {
	u, ctx := newTenant(t, cloud, releasedCloudStack), t.Context()
	theirs := check.Must(groups.Create(ctx, u.Neutron, groups.CreateOpts{Name: "theirs"}).Extract())(t)
	u.released("up").expect(0)
	u.released("engine", "stop").expect(0)
	byHand := []string{theirs.ID, u.Named(t, "security_groups", "default").ID}
	check.NoError(t, ports.Update(ctx, u.Neutron, u.Named(t, "ports", "old-web-1-port-0").ID, ports.UpdateOpts{SecurityGroups: &byHand}).Err)
	restored := u.RestoreCopy(t, u.Named(t, "volumes", "old-db-disk-data").ID)
	state := func() (text string) {
		for _, name := range []string{"old-web-0", "old-web-1", "old-db", "old-edge"} {
			s := u.server(name)
			text += fmt.Sprintln(s.ID, s.Status, u.Actions(t, s.ID), u.machines()[name].Address)
		}
		return text + u.volumeIDs()
	}
	before := state()

	planned := jsonOf[struct {
		Changes []struct {
			Action, Name, Cost string
			Reasons            []string
		}
		Stale []struct{}
	}](u.user, "plan")
	check.Equal(t, "the plan", fmt.Sprint(planned), "{["+
		"{create drover-old live [admits the stack's machines, 10.17.0.5, TCP 22 from "+cloud.Address+"]} "+
		"{update old-web-0 live [it joins security group drover-old]} "+
		"{update old-web-1 live [it joins security group drover-old]} "+
		"{update old-db live [it joins security group drover-old]}] []}")
	u.must("start")
	u.must("up")
	u.run("plan", "--detailed-exitcode").expect(0, "No changes")
	u.must("up")
	check.Equal(t, "the servers and volumes", state(), before)
	for port, want := range map[string]string{"old-web-0": "default drover-old", "old-web-1": "default drover-old theirs", "old-edge": "theirs"} {
		check.Equal(t, "the groups of "+port, u.GroupsOf(t, port+"-port-0"), want)
	}

	address := u.machines()["old-web-0"].Address
	u.must("replace", "web-0", "--yes")
	check.Equal(t, "a replaced machine", u.GroupsOf(t, "old-web-0-port-0")+" "+u.machines()["old-web-0"].Address, "default drover-old "+address)
	u.must("down", "--yes")
	u.wantProject("security_groups: theirs", "volumes: old-db-disk-data available")
	check.Equal(t, "the volume that stays", u.volumeIDs(), restored.ID)
}

package openstacktest

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/blockstorage/v3/backups"
	"github.com/gophercloud/gophercloud/v2/openstack/blockstorage/v3/volumes"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/instanceactions"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"

	"github.com/drover-vm/drover/test/check"
)

// This file has helpers that change and read the cloud directly, as another user of it would.

// AwaitVolume waits until the volume with that ID has the status.
func (c *Clients) AwaitVolume(t testing.TB, id, status string) *volumes.Volume {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(time.Second) {
		v := check.Must(volumes.Get(context.Background(), c.Cinder, id).Extract())(t)
		if v.Status == status {
			return v
		}
		if time.Now().After(deadline) || strings.HasPrefix(v.Status, "error") {
			t.Fatalf("volume %s is %s, not %s", v.Name, v.Status, status)
		}
	}
}

// RestoreCopy backs up a volume that is in use, and restores the backup to a new volume, which it returns.
func (c *Clients) RestoreCopy(t testing.TB, id string) *volumes.Volume {
	t.Helper()
	ctx, name := context.Background(), rand.Text()
	backup := check.Must(backups.Create(ctx, c.Cinder, backups.CreateOpts{VolumeID: id, Name: name, Force: true}).Extract())(t)
	c.Await(t, "backups", name, "available")
	restored := check.Must(backups.RestoreFromBackup(ctx, c.Cinder, backup.ID, backups.RestoreOpts{}).Extract())(t)
	c.Await(t, "backups", name, "available")
	// Cinder marks the volume as restored just after it has made it available.
	for c.AwaitVolume(t, restored.VolumeID, "available").Metadata["src_backup_id"] == "" {
		time.Sleep(time.Second)
	}
	return c.AwaitVolume(t, restored.VolumeID, "available")
}

// Deactivate deactivates an image, or reactivates it.
func (c *Clients) Deactivate(t testing.TB, id string, deactivate bool) {
	t.Helper()
	action := map[bool]string{true: "deactivate", false: "reactivate"}[deactivate]
	//nolint:bodyclose // gophercloud closes it
	check.Must(c.Glance.Post(context.Background(), c.Glance.ServiceURL("images", id, "actions", action), nil, nil, &gophercloud.RequestOpts{OkCodes: []int{http.StatusNoContent}}))(t)
}

// Actions lists what Nova has done to a server, oldest first, such as "create stop start".
func (c *Clients) Actions(t testing.TB, id string) string {
	t.Helper()
	var names []string
	page := check.Must(instanceactions.List(c.Nova, id, nil).AllPages(context.Background()))(t)
	for _, action := range slices.Backward(check.Must(instanceactions.ExtractInstanceActions(page))(t)) {
		names = append(names, action.Action)
	}
	return strings.Join(names, " ")
}

// Ingress lists a security group's ingress rules, sorted, such as "IPv4 tcp 22-22 from 10.0.0.1/32".
func (c *Clients) Ingress(t testing.TB, name string) string {
	t.Helper()
	group := check.Must(groups.Get(context.Background(), c.Neutron, c.Named(t, "security_groups", name).ID).Extract())(t)
	var lines []string
	for _, r := range group.Rules {
		what, from := fmt.Sprintf("%s %d-%d", r.Protocol, r.PortRangeMin, r.PortRangeMax), cmp.Or(r.RemoteGroupID, r.RemoteIPPrefix, "anywhere")
		if r.Direction == "ingress" {
			lines = append(lines, strings.NewReplacer(group.ID, "members", "  0-0", " all").Replace(r.EtherType+" "+what+" from "+from))
		}
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

// GroupsOf lists the names of a port's security groups, sorted.
func (c *Clients) GroupsOf(t testing.TB, port string) string {
	t.Helper()
	ids := check.Must(ports.Get(context.Background(), c.Neutron, c.Named(t, "ports", port).ID).Extract())(t).SecurityGroups
	var names []string
	for _, group := range c.List(t, "security_groups") {
		if slices.Contains(ids, group.ID) {
			names = append(names, group.Name)
		}
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}

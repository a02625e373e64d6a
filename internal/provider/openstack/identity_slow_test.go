//go:build lab && slow

package openstack

import (
	"errors"

	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/images"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/routers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/networks"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/test/check"
	lab "github.com/drover-vm/drover/test/openstacktest"
	pt "github.com/drover-vm/drover/test/providertest"
)

// The run dies after the old server is deleted, but before its root volume, extra disk and floating IP are.
func (s fixture) interruptedReplacement() {
	s.Up(pt.Stack("s", pt.One("box", func(s *stack.Settings) {
		s.Disks, s.OpenStack.FloatingIP = map[string]stack.Disk{"data": {Size: 1 << 30, Bus: stack.Virtio}}, lab.External
	})))
	plain := pt.Stack("s", pt.One("box", func(s *stack.Settings) { s.OnChange = stack.Replace }))
	job := s.Prepare(plain)
	s.WantChanges(job, "replace s-box")
	s.setPower(job.Record.Machines[0].Replaces.UUID, provider.Absent)

	s.Up(plain)
	check.Equal(s.T, "volumes and floating IPs", []int{len(s.project.List(s.T, "volumes")), len(s.project.List(s.T, "floatingips"))}, []int{1, 0})
	s.WantChanges(s.Plan(plain))
}

// Nothing in OpenStack copies these marks, but a user or a backup tool may.
func (s fixture) copiedMarks() {
	ctx, p, source := s.T.Context(), s.project, pt.Stack("s", pt.One("box", withEverything))
	rec := s.Up(source).Record
	slot, network := mark(rec.Machines[0].Server.SlotID), mark(rec.Networks[0].UUID)
	lan := check.Must(networks.Create(ctx, p.Neutron, networks.CreateOpts{Name: "s-network", Description: network}).Extract())(s.T)
	router := check.Must(routers.Create(ctx, p.Neutron, routers.CreateOpts{Name: "s-network", Description: network}).Extract())(s.T)
	port := check.Must(ports.Create(ctx, p.Neutron, ports.CreateOpts{Name: "s-box-port-0", Description: slot, NetworkID: lan.ID}).Extract())(s.T)
	ip := check.Must(floatingips.Create(ctx, p.Neutron, floatingips.CreateOpts{Description: slot, FloatingNetworkID: rec.Machines[0].Server.FloatingNetwork}).Extract())(s.T)
	group := check.Must(groups.Create(ctx, p.Neutron, groups.CreateOpts{Name: "drover-s", Description: mark(rec.SecurityGroup.UUID)}).Extract())(s.T)
	image := check.Must(images.Create(ctx, p.Glance, images.CreateOpts{Name: "s-base-0", Tags: []string{baseTag}}).Extract())(s.T)

	job := s.Up(source)
	check.Equal(s.T, "the changes", len(job.Changes), 0)
	s.Build(job.Machine(0))
	s.Must(images.Delete(ctx, p.Glance, job.Record.Bases[0].GlanceID).Err)
	s.WantChanges(s.Up(source), "create s-base-1")
	s.Down("s")
	check.Equal(s.T, "what stays", p.Objects(s.T), []string{
		"floatingips: ", "images: s-base-0", "networks: s-network", "ports: s-box-port-0", "routers: s-network", "security_groups: drover-s",
	})
	s.Must(errors.Join(ports.Delete(ctx, p.Neutron, port.ID).Err, networks.Delete(ctx, p.Neutron, lan.ID).Err, routers.Delete(ctx, p.Neutron, router.ID).Err,
		floatingips.Delete(ctx, p.Neutron, ip.ID).Err, groups.Delete(ctx, p.Neutron, group.ID).Err, images.Delete(ctx, p.Glance, image.ID).Err))
}

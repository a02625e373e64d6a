package openstack

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/blockstorage/v3/volumes"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servergroups"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/images"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/external"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/routers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/networks"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/subnets"
	"github.com/gophercloud/gophercloud/v2/pagination"
	"golang.org/x/sync/errgroup"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/provider/openstack/cloudplan"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
)

type network struct {
	networks.Network
	external.NetworkExternalExt
}

func extractNetworks(page pagination.Page) (list []network, err error) {
	err = networks.ExtractNetworksInto(page, &list)
	return list, err
}

// resources are the project's objects, whoever made them.
type resources struct {
	projectID      string
	servers        []*server
	groups         []servergroups.ServerGroup
	networks       []network
	subnets        []subnets.Subnet
	routers        []routers.Router
	ports          []neutronPort
	floatingIPs    []floatingips.FloatingIP
	securityGroups []groups.SecGroup
	volumes        []volumes.Volume
	bases          []images.Image
	locks          []images.Image
}

// into returns a job for an errgroup, which stores what list returns.
func into[T any](result *T, list func() (T, error)) func() error {
	return func() (err error) {
		*result, err = list()
		return err
	}
}

func (c *cloud) resources(ctx context.Context) (*resources, error) {
	res := &resources{projectID: c.project.ID}
	jobs, ctx := errgroup.WithContext(ctx)
	jobs.Go(into(&res.servers, func() ([]*server, error) { return c.servers(ctx, servers.ListOpts{}) }))
	jobs.Go(into(&res.groups, func() ([]servergroups.ServerGroup, error) { return c.serverGroups(ctx) }))
	jobs.Go(into(&res.ports, func() ([]neutronPort, error) { return c.ports(ctx, ports.ListOpts{ProjectID: c.project.ID}) }))
	jobs.Go(into(&res.volumes, func() ([]volumes.Volume, error) { return c.volumes(ctx, volumes.ListOpts{}) }))
	jobs.Go(into(&res.bases, func() ([]images.Image, error) { return c.bases(ctx, "") }))
	jobs.Go(into(&res.locks, func() ([]images.Image, error) { return c.documents(ctx, leaseTag, "") }))
	jobs.Go(into(&res.networks, func() ([]network, error) {
		return listAll(ctx, "networks", networks.List(c.neutron, networks.ListOpts{}), extractNetworks)
	}))
	jobs.Go(into(&res.subnets, func() ([]subnets.Subnet, error) {
		return listAll(ctx, "subnets", subnets.List(c.neutron, subnets.ListOpts{ProjectID: c.project.ID}), subnets.ExtractSubnets)
	}))
	jobs.Go(into(&res.securityGroups, func() ([]groups.SecGroup, error) { return c.securityGroups(ctx, groups.ListOpts{}) }))
	jobs.Go(into(&res.routers, func() ([]routers.Router, error) { return c.routers(ctx, routers.ListOpts{ProjectID: c.project.ID}) }))
	jobs.Go(into(&res.floatingIPs, func() ([]floatingips.FloatingIP, error) {
		return c.listFloatingIPs(ctx, floatingips.ListOpts{ProjectID: c.project.ID})
	}))
	return res, jobs.Wait()
}

// Survey implements provider.Surveyor.
func (p *Provider) Survey(ctx context.Context, query provider.Query) (*provider.Survey, error) {
	c, err := p.cloud(ctx)
	if err != nil {
		return nil, err
	}
	res, err := c.resources(ctx)
	if err != nil {
		return nil, err
	}
	rec, want := cmp.Or(query.Record, &record.Record{}), cmp.Or(query.Stack, &spec.Stack{})
	copied, details := res.dropCopiedImages(rec), res.borrowable()
	details.Bases, details.OwnGroup, details.Servers = res.ownBases(rec), res.ownGroup(rec.SecurityGroup), map[string]cloudplan.Server{}
	survey := &provider.Survey{
		Capabilities: cloudplan.Capabilities, Details: details, Project: c.project,
		Domains: res.domains(rec), Volumes: map[string]map[string]bool{"": res.volumeNames()}, Machines: map[string]provider.Observed{},
		CopiedImages: copied, HasSecurityGroup: details.OwnGroup != nil,
	}
	survey.Networks, details.OwnNetworks = res.ownNetworks(rec)
	if query.Record == nil && want.Name != "" {
		survey.Orphaned = cloudplan.Orphaned(want.Name, res.serversOf(want.Name))
	}
	for _, m := range rec.Machines {
		seen, err := res.observe(&m)
		if err != nil {
			return nil, err
		}
		survey.Machines[m.UUID], details.Servers[m.UUID] = seen.Observed, seen.Server
	}
	if survey.Images, details.Images, err = c.borrowedImages(ctx, query.Borrowed); err != nil {
		return nil, err
	}
	if err := c.surveyForProfiles(ctx, want.Profiles, details); err != nil {
		return nil, err
	}
	// This may have to log in to the jump host, so it is done only if the security group needs it.
	if len(want.SSHFrom) == 0 && slices.ContainsFunc(want.Profiles, func(profile spec.Profile) bool { return profile.Server.InOwnGroup() }) {
		p.surveySources(ctx, c, res, rec, survey, details)
	}
	return survey, nil
}

// domains maps each server name to the UUID of its machine, or else to the server's ID. If several servers have the same name,
// the one in the record wins.
func (res *resources) domains(rec *record.Record) map[string]string {
	names, machines := map[string]string{}, map[string]*record.Machine{}
	for i, m := range rec.Machines {
		machines[m.Domain] = &rec.Machines[i]
	}
	for _, s := range res.servers {
		switch m := machines[s.Name]; {
		case m == nil:
			names[s.Name] = cmp.Or(s.machine(), s.ID)
		case isServerOf(m, s):
			names[s.Name] = m.UUID
		case names[s.Name] != m.UUID:
			names[s.Name] = s.ID
		}
	}
	return names
}

// serversOf returns the sorted names of the servers that Drover made for a stack.
func (res *resources) serversOf(stack string) (names []string) {
	for _, s := range res.servers {
		if s.machine() != "" && s.Metadata[stackKey] == stack {
			names = append(names, s.Name)
		}
	}
	slices.Sort(names)
	return names
}

// ownNetworks lists the project's networks by name, and the IDs of the record's networks by UUID.
// A network of the record is listed under the name that it was created with, even if someone has renamed it.
func (res *resources) ownNetworks(rec *record.Record) (map[string]provider.Network, map[string]cloudplan.NetworkIDs) {
	named, ids := map[string]provider.Network{}, map[string]cloudplan.NetworkIDs{}
	for _, n := range res.networks {
		if n.ProjectID == res.projectID {
			named[n.Name] = res.describe(n, false)
		}
	}
	for _, own := range rec.Networks {
		if own.UUID == "" {
			continue
		}
		found := filter(res.networks, func(n network) bool { return n.ProjectID == res.projectID && isNetworkOf(&own, n.Network) })
		seen := named[own.Name]
		switch {
		case len(found) > 0:
			seen = res.describe(found[len(found)-1], own.Uplink != "")
			ids[own.UUID] = cloudplan.NetworkIDs{
				Network: soleID(found, func(n network) string { return n.ID }),
				Router:  soleID(filter(res.routers, func(r routers.Router) bool { return isRouterOf(&own, r) }), func(r routers.Router) string { return r.ID }),
			}
		case seen.UUID == own.UUID:
			seen.UUID = "copy of " + own.UUID // it has the mark of the stack's network, but another ID
		default:
			continue
		}
		named[own.Name] = seen
	}
	return named, ids
}

func (res *resources) describe(n network, needsRouter bool) provider.Network {
	seen := provider.Network{UUID: n.ID}
	if uuid, marked := strings.CutPrefix(n.Description, markPrefix); marked {
		seen.UUID = uuid
	}
	for _, subnet := range res.subnets {
		if cidr, err := netip.ParsePrefix(subnet.CIDR); err == nil && subnet.NetworkID == n.ID {
			seen.Subnets = append(seen.Subnets, cidr)
		}
	}
	var routed bool
	for _, port := range res.ports {
		if port.NetworkID == n.ID {
			seen.Taken, routed = append(seen.Taken, addressOf(port)), routed || isGateway(port)
		}
	}
	seen.Active = len(seen.Subnets) > 0 && (routed || !needsRouter)
	return seen
}

func (res *resources) volumeNames() map[string]bool {
	names := map[string]bool{}
	for _, v := range res.volumes {
		names[v.Name] = true
	}
	for _, image := range res.bases {
		names[image.Name] = true
	}
	return names
}

// dropCopiedImages removes from res.bases each image that has the name and tag of one of the record's images, but another ID.
// It returns the names of those images.
func (res *resources) dropCopiedImages(rec *record.Record) (names []string) {
	res.bases = slices.DeleteFunc(res.bases, func(image images.Image) bool {
		copied := slices.ContainsFunc(rec.Bases, func(b record.Base) bool { return b.Volume.Name == image.Name && !isImageOf(b, image) })
		if copied {
			names = append(names, image.Name)
		}
		return copied
	})
	return names
}

func (res *resources) ownBases(rec *record.Record) map[string]cloudplan.Base {
	bases := map[string]cloudplan.Base{}
	for _, b := range rec.Bases {
		if found := filter(res.bases, func(image images.Image) bool { return isImageOf(b, image) }); len(found) > 0 && b.Complete {
			bases[b.Volume.Name] = cloudplan.Base{
				ID: soleID(found, func(image images.Image) string { return image.ID }), Deactivated: found[0].Status == images.ImageStatusDeactivated,
			}
		}
	}
	return bases
}

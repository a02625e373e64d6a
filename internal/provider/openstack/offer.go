package openstack

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/keypairs"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
)

// offer completes a survey with what the query's stack could borrow.
func (c *cloud) offer(ctx context.Context, h *holdings, query provider.Query, survey *provider.Survey) (err error) {
	offer := h.borrowable(c.project)
	rec := cmp.Or(query.Record, &record.Record{})
	offer.Project, offer.Bases, offer.OwnGroup = c.described, h.ownBases(rec), h.ownGroup(rec.SecurityGroup)
	survey.Cloud, survey.Images = offer, map[record.Volume]provider.Image{}
	for _, volume := range query.Borrowed {
		if _, known := survey.Images[volume]; known {
			continue
		}
		found, err := c.imagesNamed(ctx, volume.Name)
		if err != nil {
			return err
		}
		for _, image := range found {
			survey.Images[volume] = provider.Image{Format: image.DiskFormat, Size: cmp.Or(image.VirtualSize, image.SizeBytes)}
			r := provider.CloudImage{
				Resource: provider.Resource{ID: image.ID, Name: image.Name}, Memory: int64(image.MinRAMMegabytes) << 20,
				Disk:         max(int64(image.MinDiskGigabytes)<<30, image.VirtualSize, image.SizeBytes),
				Architecture: architecture(cmp.Or(property(image, "hw_architecture"), property(image, "architecture"))),
			}
			if !slices.Contains(offer.Images, r) {
				offer.Images = append(offer.Images, r)
			}
		}
	}
	if len(query.Profiles) == 0 {
		return nil
	}
	if offer.Flavors, offer.FlavorNeeds, err = c.flavors(ctx); err != nil {
		return err
	}
	if offer.OwnGroup == nil {
		offer.GroupRoom = c.groupRoom(ctx)
	}
	offer.Keypairs, err = c.keypairs(ctx, query.Profiles)
	return err
}

func (c *cloud) keypairs(ctx context.Context, profiles []spec.Profile) (list []provider.Keypair, err error) {
	asked := map[string]bool{"": true}
	for _, profile := range profiles {
		name := profile.Server.Keypair
		if asked[name] {
			continue
		}
		asked[name] = true
		pair, err := keypairs.Get(ctx, c.nova, url.PathEscape(name), nil).Extract()
		if err == nil {
			key := provider.Keypair{Resource: provider.Resource{ID: name, Name: name}}
			if pair.Type != "x509" {
				key.PublicKey = strings.TrimSpace(pair.PublicKey)
			}
			list = append(list, key)
		} else if err := gone(err, "look up keypair %s", name); err != nil {
			return nil, err
		}
	}
	return list, nil
}

func (h *holdings) borrowable(project string) *provider.Cloud {
	offer := &provider.Cloud{}
	for _, g := range h.groups {
		offer.ServerGroups = append(offer.ServerGroups, provider.Resource{ID: g.ID, Name: g.Name})
	}
	for _, g := range h.securityGroups {
		// Every project has a "default", and an administrator sees them all.
		if g.ProjectID == project || g.Name != "default" {
			offer.SecurityGroups = append(offer.SecurityGroups, provider.Resource{ID: g.ID, Name: g.Name})
		}
	}
	for _, n := range h.networks {
		offer.Networks = append(offer.Networks, provider.CloudNetwork{
			Resource: provider.Resource{ID: n.ID, Name: n.Name}, External: n.External, Foreign: n.ProjectID != project,
		})
	}
	for _, port := range h.ports {
		offer.Ports = append(offer.Ports, provider.Port{
			Resource: h.usedBy(port.ID, port.Name, port.DeviceID), Network: port.NetworkID, MAC: port.MACAddress, Address: addressOf(port),
		})
	}
	for _, v := range h.volumes {
		var device string
		if len(v.Attachments) > 0 {
			device = v.Attachments[0].ServerID
		}
		offer.Volumes = append(offer.Volumes, h.usedBy(v.ID, v.Name, device))
	}
	for _, ip := range h.floatingIPs {
		r := provider.Resource{ID: ip.ID, Name: ip.FloatingIP}
		if ip.PortID != "" {
			r.User = "port " + ip.PortID
		}
		if i := slices.IndexFunc(h.ports, func(port neutronPort) bool { return port.ID == ip.PortID }); i >= 0 {
			used := h.usedBy(ip.ID, ip.FloatingIP, h.ports[i].DeviceID)
			r.User, r.Seat = cmp.Or(used.User, r.User), cmp.Or(used.Seat, strings.TrimPrefix(h.ports[i].Description, markPrefix))
		}
		offer.FloatingIPs = append(offer.FloatingIPs, provider.FloatingIP{Resource: r, Network: ip.FloatingNetworkID, Port: ip.PortID})
	}
	return offer
}

// usedBy describes an object that the server or other device with that ID has, if any does.
func (h *holdings) usedBy(id, name, device string) provider.Resource {
	r := provider.Resource{ID: id, Name: name}
	if i := slices.IndexFunc(h.servers, func(s *server) bool { return s.ID == device }); i >= 0 {
		r.User, r.Seat = "server "+h.servers[i].Name, h.servers[i].Metadata[seatKey]
	} else if device != "" {
		r.User = "device " + device
	}
	return r
}

package openstack

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/keypairs"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/provider/openstack/cloudplan"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
)

// borrowedImages looks up the images that the stack file names.
func (c *cloud) borrowedImages(ctx context.Context, volumes []record.Volume) (described map[record.Volume]provider.Image, list []cloudplan.Image, err error) {
	described = map[record.Volume]provider.Image{}
	for _, volume := range volumes {
		if _, known := described[volume]; known {
			continue
		}
		found, err := c.imagesNamed(ctx, volume.Name)
		if err != nil {
			return nil, nil, err
		}
		for _, image := range found {
			described[volume] = provider.Image{Format: image.DiskFormat, Size: cmp.Or(image.VirtualSize, image.SizeBytes)}
			entry := cloudplan.Image{
				Resource: cloudplan.Resource{ID: image.ID, Name: image.Name}, Memory: int64(image.MinRAMMegabytes) << 20,
				Disk:         max(int64(image.MinDiskGigabytes)<<30, image.VirtualSize, image.SizeBytes),
				Architecture: architecture(cmp.Or(property(image, "hw_architecture"), property(image, "architecture"))),
			}
			if !slices.Contains(list, entry) {
				list = append(list, entry)
			}
		}
	}
	return described, list, nil
}

// surveyForProfiles adds what only a plan for `up` needs: flavors, keypairs and the quota of security groups.
func (c *cloud) surveyForProfiles(ctx context.Context, profiles []spec.Profile, details *cloudplan.Cloud) (err error) {
	if len(profiles) == 0 {
		return nil
	}
	if details.Flavors, details.FlavorNeeds, err = c.flavors(ctx); err != nil {
		return err
	}
	if details.OwnGroup == nil {
		details.GroupRoom = c.groupRoom(ctx)
	}
	details.Keypairs, err = c.keypairs(ctx, profiles)
	return err
}

func (c *cloud) keypairs(ctx context.Context, profiles []spec.Profile) (list []cloudplan.Keypair, err error) {
	asked := map[string]bool{"": true}
	for _, profile := range profiles {
		name := profile.Server.Keypair
		if asked[name] {
			continue
		}
		asked[name] = true
		pair, err := keypairs.Get(ctx, c.nova, url.PathEscape(name), nil).Extract()
		if err == nil {
			key := cloudplan.Keypair{Resource: cloudplan.Resource{ID: name, Name: name}}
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

func (h *resources) borrowable() *cloudplan.Cloud {
	details := &cloudplan.Cloud{}
	for _, g := range h.groups {
		details.ServerGroups = append(details.ServerGroups, cloudplan.Resource{ID: g.ID, Name: g.Name})
	}
	for _, g := range h.securityGroups {
		// Every project has a "default", and an administrator sees them all.
		if g.ProjectID == h.project || g.Name != "default" {
			details.SecurityGroups = append(details.SecurityGroups, cloudplan.Resource{ID: g.ID, Name: g.Name})
		}
	}
	for _, n := range h.networks {
		details.Networks = append(details.Networks, cloudplan.Network{
			Resource: cloudplan.Resource{ID: n.ID, Name: n.Name}, External: n.External, Foreign: n.ProjectID != h.project,
		})
	}
	for _, port := range h.ports {
		details.Ports = append(details.Ports, cloudplan.Port{
			Resource: h.usedBy(port.ID, port.Name, port.DeviceID), Network: port.NetworkID, MAC: port.MACAddress, Address: addressOf(port),
		})
	}
	for _, v := range h.volumes {
		var device string
		if len(v.Attachments) > 0 {
			device = v.Attachments[0].ServerID
		}
		details.Volumes = append(details.Volumes, h.usedBy(v.ID, v.Name, device))
	}
	for _, ip := range h.floatingIPs {
		r := cloudplan.Resource{ID: ip.ID, Name: ip.FloatingIP}
		if ip.PortID != "" {
			r.User = "port " + ip.PortID
		}
		if i := slices.IndexFunc(h.ports, func(port neutronPort) bool { return port.ID == ip.PortID }); i >= 0 {
			used := h.usedBy(ip.ID, ip.FloatingIP, h.ports[i].DeviceID)
			r.User, r.Seat = cmp.Or(used.User, r.User), cmp.Or(used.Seat, strings.TrimPrefix(h.ports[i].Description, markPrefix))
		}
		details.FloatingIPs = append(details.FloatingIPs, cloudplan.FloatingIP{Resource: r, Network: ip.FloatingNetworkID, Port: ip.PortID})
	}
	return details
}

// usedBy describes an object that the server or other device with that ID has, if any does.
func (h *resources) usedBy(id, name, device string) cloudplan.Resource {
	r := cloudplan.Resource{ID: id, Name: name}
	if i := slices.IndexFunc(h.servers, func(s *server) bool { return s.ID == device }); i >= 0 {
		r.User, r.Seat = "server "+h.servers[i].Name, h.servers[i].Metadata[seatKey]
	} else if device != "" {
		r.User = "device " + device
	}
	return r
}

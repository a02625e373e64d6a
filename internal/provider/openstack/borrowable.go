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
			described[volume] = describeImage(image)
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

// surveyForProfiles adds the details that only a plan for `up` needs: flavors, keypairs and the security group quota.
func (c *cloud) surveyForProfiles(ctx context.Context, profiles []spec.Profile, details *cloudplan.Cloud) (err error) {
	if len(profiles) == 0 {
		return nil
	}
	if details.Flavors, details.FlavorNeeds, err = c.flavors(ctx); err != nil {
		return err
	}
	if details.OwnGroup == nil {
		details.GroupQuota = c.groupQuota(ctx)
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
		} else if err := explainUnlessNotFound(err, "look up keypair %s", name); err != nil {
			return nil, err
		}
	}
	return list, nil
}

func (res *resources) borrowable() *cloudplan.Cloud {
	details := &cloudplan.Cloud{}
	for _, g := range res.groups {
		details.ServerGroups = append(details.ServerGroups, cloudplan.Resource{ID: g.ID, Name: g.Name})
	}
	for _, g := range res.securityGroups {
		// Every project has a group named "default", and an administrator sees them all. List only this project's.
		if g.ProjectID == res.projectID || g.Name != "default" {
			details.SecurityGroups = append(details.SecurityGroups, cloudplan.Resource{ID: g.ID, Name: g.Name})
		}
	}
	for _, n := range res.networks {
		details.Networks = append(details.Networks, cloudplan.Network{
			Resource: cloudplan.Resource{ID: n.ID, Name: n.Name}, External: n.External, Foreign: n.ProjectID != res.projectID,
		})
	}
	for _, port := range res.ports {
		details.Ports = append(details.Ports, cloudplan.Port{
			Resource: res.usedBy(port.ID, port.Name, port.DeviceID), Network: port.NetworkID, MAC: port.MACAddress, Address: addressOf(port),
		})
	}
	for _, v := range res.volumes {
		var device string
		if len(v.Attachments) > 0 {
			device = v.Attachments[0].ServerID
		}
		details.Volumes = append(details.Volumes, res.usedBy(v.ID, v.Name, device))
	}
	for _, ip := range res.floatingIPs {
		r := cloudplan.Resource{ID: ip.ID, Name: ip.FloatingIP}
		if ip.PortID != "" {
			r.User = "port " + ip.PortID
		}
		if i := slices.IndexFunc(res.ports, func(port neutronPort) bool { return port.ID == ip.PortID }); i >= 0 {
			used := res.usedBy(ip.ID, ip.FloatingIP, res.ports[i].DeviceID)
			r.User, r.SlotID = cmp.Or(used.User, r.User), cmp.Or(used.SlotID, strings.TrimPrefix(res.ports[i].Description, markPrefix))
		}
		details.FloatingIPs = append(details.FloatingIPs, cloudplan.FloatingIP{Resource: r, Network: ip.FloatingNetworkID, Port: ip.PortID})
	}
	return details
}

// usedBy describes a port, volume or floating IP, and what uses it. device is the ID of the server or other device that it is
// attached to, or "" if it is free.
func (res *resources) usedBy(id, name, device string) cloudplan.Resource {
	r := cloudplan.Resource{ID: id, Name: name}
	if i := slices.IndexFunc(res.servers, func(s *server) bool { return s.ID == device }); i >= 0 {
		r.User, r.SlotID = "server "+res.servers[i].Name, res.servers[i].Metadata[slotKey]
	} else if device != "" {
		r.User = "device " + device
	}
	return r
}

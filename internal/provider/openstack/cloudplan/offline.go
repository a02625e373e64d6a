package cloudplan

import (
	"cmp"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
)

// EmptySurvey describes a project that holds only what the stack borrows. Each object's ID is its name.
func EmptySurvey(s *spec.Stack) *provider.Survey {
	named := func(name string) Resource { return Resource{ID: name, Name: name} }
	cloud, primary := &Cloud{}, s.Networks[0].Existing
	var networks []Network
	for _, n := range s.Networks {
		cloud.Networks = append(cloud.Networks, Network{Resource: named(n.Existing)})
	}
	external := func(name string) {
		if name != "" {
			networks = append(networks, Network{Resource: named(name), External: true})
		}
	}
	external(cmp.Or(s.Networks[0].External, "external"))
	for _, profile := range s.Profiles {
		want := profile.Server
		name := cmp.Or(want.Flavor, "the smallest with "+flavorFor(&profile))
		cloud.Flavors = append(cloud.Flavors, record.Flavor{ID: name, Name: name, CPUs: profile.Size.CPUs, Memory: profile.Size.Memory, Disk: max(minDisk(&profile), provider.SmallestDisk)})
		cloud.Images = append(cloud.Images, Image{Resource: named(profile.Image.Existing)})
		cloud.Keypairs = append(cloud.Keypairs, Keypair{Resource: named(want.Keypair)})
		cloud.ServerGroups = append(cloud.ServerGroups, named(want.Group))
		cloud.Ports = append(cloud.Ports, Port{Resource: named(want.Port), Network: primary})
		cloud.Volumes = append(cloud.Volumes, named(want.BootVolume))
		cloud.FloatingIPs = append(cloud.FloatingIPs, FloatingIP{Resource: named(want.FloatingAddress.String())})
		for _, group := range want.SecurityGroups {
			cloud.SecurityGroups = append(cloud.SecurityGroups, named(group))
		}
		external(want.FloatingNetwork)
	}
	cloud.Networks = append(networks, cloud.Networks...)
	return &provider.Survey{Capabilities: Capabilities, Details: cloud}
}

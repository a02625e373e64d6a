package openstack

import (
	"cmp"
	"context"
	"regexp"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/flavors"

	"github.com/drover-vm/drover/internal/provider/openstack/cloudplan"
	"github.com/drover-vm/drover/internal/record"
)

func (c *cloud) flavors(ctx context.Context) (list []record.Flavor, needs map[string]cloudplan.FlavorNeeds, err error) {
	found, err := listAll(ctx, "flavors", flavors.ListDetail(c.nova, nil), flavors.ExtractFlavors)
	needs = map[string]cloudplan.FlavorNeeds{}
	for _, f := range found {
		list = append(list, record.Flavor{ID: f.ID, Name: f.Name, CPUs: f.VCPUs, Memory: int64(f.RAM) << 20, Disk: int64(f.Disk) << 30})
		needs[f.ID] = needsOf(f.ExtraSpecs)
	}
	return list, needs, err
}

var (
	// deviceSpec matches the extra specs that ask for a PCI device, a GPU or an accelerator. A request group adds a suffix to "resources".
	deviceSpec = regexp.MustCompile(`^(pci_passthrough:alias|accel:device_profile|resources[\w-]*:(VGPU|PGPU|FPGA))$`)
	// nodeSpec matches a custom resource class, which is how a flavor asks for a bare-metal (Ironic) node.
	nodeSpec = regexp.MustCompile(`^resources[\w-]*:CUSTOM_`)
	// The specs for the scheduler's filters have the architecture in their value. Placement's traits have it in their key.
	architectureSpec  = regexp.MustCompile(`^((capabilities|capabilities:cpu_info|aggregate_instance_extra_specs):)?(cpu_arch|arch|architecture)$`)
	architectureTrait = regexp.MustCompile(`^trait[\w-]*:HW_ARCH_(\w+)$`)
)

// needsOf reads a flavor's extra specs.
func needsOf(specs map[string]string) (needs cloudplan.FlavorNeeds) {
	for key, value := range specs {
		switch trait := architectureTrait.FindStringSubmatch(key); {
		case deviceSpec.MatchString(key), nodeSpec.MatchString(key):
			needs.Special = needs.Special || value != "" && value != "0"
		case key == "capabilities:hypervisor_type":
			needs.Special = needs.Special || strings.Contains(strings.ToLower(value), "ironic")
		case architectureSpec.MatchString(key):
			// An operator may come first, as in "s== aarch64".
			needs.Architecture = architecture(value[strings.LastIndex(value, " ")+1:])
		case trait != nil && value == "required":
			needs.Architecture = architecture(trait[1])
		}
	}
	return needs
}

// architecture returns Nova's name for a CPU architecture, such as x86_64 for amd64.
func architecture(name string) string {
	name = strings.ToLower(name)
	return cmp.Or(map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[name], name)
}

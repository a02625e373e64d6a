package openstack

import (
	"strings"
	"testing"

	"github.com/drover-vm/drover/internal/provider/openstack/cloudplan"
	"github.com/drover-vm/drover/test/check"
)

func TestExtraSpecsAreRead(t *testing.T) {
	special, arm := cloudplan.FlavorNeeds{Special: true}, cloudplan.FlavorNeeds{Architecture: "aarch64"}
	for spec, want := range map[string]cloudplan.FlavorNeeds{
		"hw:cpu_policy=dedicated": {}, "hw_rng:allowed=true": {}, "resources:VGPU=0": {}, "trait:HW_ARCH_AARCH64=forbidden": {},
		"pci_passthrough:alias=a100:2": special, "resources:VGPU=1": special, "resources_gpu:PGPU=1": special, "accel:device_profile=fpga": special,
		"resources:CUSTOM_BAREMETAL_GOLD=1": special, "capabilities:hypervisor_type=ironic": special,
		"trait:HW_ARCH_AARCH64=required": arm, "capabilities:cpu_info:arch=s== aarch64": arm, "aggregate_instance_extra_specs:arch=ARM64": arm,
		"cpu_arch=amd64": {Architecture: "x86_64"},
	} {
		key, value, _ := strings.Cut(spec, "=")
		check.Equal(t, spec, needsOf(map[string]string{key: value}), want)
	}
}

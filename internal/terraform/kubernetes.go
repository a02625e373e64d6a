package terraform

import "cmp"

// kubernetes converts the kubernetes system, which has only one known variable. The original sets the hypervisor in its
// configuration, and defines the machines in files that are not public.
func kubernetes(c *converter) *stackFile {
	const controllers = 2
	in := c.vars.at("number_domain")
	total := in.requiredInteger(controllers + 2)
	if total < controllers {
		in.warn("is below %d, which the original refuses", controllers)
	}
	c.warn("the hypervisor, the image and the sizes are not among this system's variables: check libvirt.uri and defaults")
	group := func(count int64) machineKeys {
		return machineKeys{Count: &count, Image: imageKey{Source: "debian-12"}, CPUs: 2, Memory: 2 << 10, Disk: 20 << 10}
	}
	return &stackFile{
		Name:      cmp.Or(c.name, "kubernetes"),
		Groups:    named[machineKeys]{{"controller", group(min(total, controllers))}, {"worker", group(max(total-controllers, 0))}},
		Inventory: inventoryKeys{Path: c.path("../applications/stack_address.ini")},
	}
}

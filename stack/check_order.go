package stack

// checkOrder refuses groups that would wait for each other forever.
func (c *checker) checkOrder() {
	waits := graph{}
	for _, ms := range c.machineSets {
		for _, item := range ms.node.at("after").entries() {
			waits.link(ms.group, item.text(), item)
		}
		for _, use := range ms.uses {
			if producerOf(use) != ms.group && len(ms.machines) > 0 { // checkOutputs explains a use of the group's own output
				waits.link(ms.group, producerOf(use), use)
			}
		}
		// A machine that gets its address from a DHCP server in the stack starts after that server.
		for _, r := range ms.roles() {
			for _, item := range r.dhcp {
				if item.text() != ms.group {
					waits.link(item.text(), ms.group, item)
				}
			}
		}
	}
	cyclic := false
	waits.cycles(func(at *node, cycle string) {
		cyclic = true
		c.problem(at, "the groups wait for each other in a cycle: %s", cycle)
	})
	if cyclic {
		return
	}
	// A service such as HAProxy is ready only once it has the addresses of the machines that it names.
	// Some machines have no address until they boot, so they must not wait for that service.
	for _, ms := range c.machineSets {
		var addressesNeeded []*node
		for _, r := range ms.roles() {
			addressesNeeded = append(addressesNeeded, r.addressesNeeded...)
		}
		for _, item := range addressesNeeded {
			if host := c.unaddressed[item.text()]; host != "" && item.text() != ms.group && len(ms.machines) > 0 &&
				waits.reaches(item.text(), ms.group, map[string]bool{}) {
				c.problem(item, "%s needs the address of %s, but that machine does not boot until %[1]s is ready: give the machine a fixed address", ms.describe(), host)
			}
		}
	}
}

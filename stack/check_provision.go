package stack

import "slices"

// provisioned reports whether `up` logs in to the machines, and waits until they are provisioned. Other machines get everything in their seed.
func (ms machineSet) provisioned() bool {
	s := ms.settings
	return s.Guest != NoGuest && (s.Wait == WaitProvisioned || s.Reboot || slices.ContainsFunc(ms.roles(), func(r enabledRole) bool { return r.pushed }))
}

// checkProvisioning refuses what cannot reach a machine that gets everything in its seed.
func (c *checker) checkProvisioning(ms machineSet) {
	n, s := ms.node, ms.settings
	c.checkEntries(n, len(s.Files)+len(s.Packages)+len(s.LocalPackages)+len(s.Run))
	if ms.provisioned() || s.Guest == NoGuest || len(ms.machines) == 0 {
		return
	}
	refuse := func(at *node, what string) {
		c.problem(at, "%s needs SSH, but %s has `wait: %s`, and so gets everything in its seed: set `wait: provisioned`", what, ms.describe(), s.Wait)
	}
	for _, file := range n.at("files").entries() {
		if s.Files[file.name].Streamed {
			refuse(file, "a folder, or a file of more than 1 MiB,")
		}
	}
	for i, command := range n.at("run").entries() {
		if s.Run[i].Streamed != "" {
			refuse(command, "a script of more than 1 MiB")
		}
	}
	for _, item := range n.at("packages").entries() {
		if isPackageFile(item.text()) {
			refuse(item, "a local package")
		}
	}
	for _, mount := range n.at("mounts").entries() {
		refuse(mount, "a mount")
	}
	for _, output := range n.at("outputs").entries() {
		refuse(output, "an output")
	}
}

func (c *checker) checkEntries(n *node, count int) {
	if count > maxEntries {
		c.problem(n, "exceeds the limit of %d entries in files, packages and run together: use a folder or a script", maxEntries)
	}
}

package stack

import "time"

// Heal says how a stack keeps its machines up.
type Heal struct {
	// Every is the time between two checks.
	Every time.Duration `yaml:"every" is:"positive" default:"1m"`
	// After is how long a machine must have failed before it is repaired.
	After time.Duration `yaml:"after" is:"positive" default:"3m"`
	// Replace allows a machine to be recreated, with a new root disk, if a restart has not helped.
	Replace bool `yaml:"replace"`
}

// minHealInterval keeps a mistyped unit, such as 1ms for 1m, from flooding the hypervisor or restarting a machine for one lost packet.
const minHealInterval = time.Second

func (l *loader) heal(n *node) *Heal {
	heal := decode[*Heal](l, n)
	if heal == nil {
		return nil
	}
	for _, key := range []string{"every", "after"} {
		if value := n.at(key); value.valid() && decode[time.Duration](l, value) < minHealInterval {
			l.problem(value, "must be at least %s", minHealInterval)
		}
	}
	return heal
}

package record

// Adoption is what sets apart a machine that another tool made. Drover has no login there, and no log of its console.
type Adoption struct {
	// User is who to log in as, with one's own keys. It may be empty.
	User string `json:"user,omitempty"`
	// Volumes are the machine's own, beyond those that Machine names. They may be in any pool.
	Volumes []Volume `json:"volumes,omitempty"`
	// Rootless says that its root disk is not a volume of its own, so that Root names none.
	Rootless bool `json:"rootless,omitempty"`
}

// Rootless reports whether the machine has no root disk for Drover to look after.
func (m *Machine) Rootless() bool { return m.Adopted != nil && m.Adopted.Rootless }

package record

// Adoption describes a machine that another tool created and Drover imported. Drover has no login on it, and no console log.
type Adoption struct {
	// User is the account that people log in to with their own keys. It may be empty.
	User string `json:"user,omitempty"`
	// Volumes lists the machine's own volumes that the fields of Machine do not name. They may be in any pool.
	Volumes []Volume `json:"volumes,omitempty"`
	// Rootless is true if the root disk is not one of the machine's own volumes. Machine.Root then names no volume.
	Rootless bool `json:"rootless,omitempty"`
}

// Rootless reports whether the machine has no root disk that Drover manages.
func (m *Machine) Rootless() bool { return m.Adopted != nil && m.Adopted.Rootless }

package record

// Server is what a machine on OpenStack is made from. What it borrows is named by ID.
type Server struct {
	// Seat is a UUID that every incarnation of the machine has. It marks all but the server itself.
	Seat   string `json:"seat"`
	Flavor Flavor `json:"flavor"`
	// FlavorFor is what the stack file asked for. While that stays, a change among the cloud's flavors resizes nothing.
	FlavorFor string `json:"flavorFor"`
	// Image is a borrowed one. The stack's own is the machine's base.
	Image string `json:"image,omitempty"`
	// Keypair is a name, and PublicKey its key.
	Keypair   string `json:"keypair,omitempty"`
	PublicKey string `json:"publicKey,omitempty"`
	Port      string `json:"port,omitempty"`
	// Group is a borrowed server group. OwnGroup is the name of the stack's own, which holds the record's ID.
	Group    string `json:"group,omitempty"`
	OwnGroup string `json:"ownGroup,omitempty"`
	Policy   string `json:"policy,omitempty"`
	// SecurityGroups are sorted, and nil when Neutron chooses.
	SecurityGroups []string `json:"securityGroups"`
	// FloatingNetwork is where its own floating IP is from, and FloatingIP is a borrowed one.
	FloatingNetwork string `json:"floatingNetwork,omitempty"`
	FloatingIP      string `json:"floatingIP,omitempty"`
	// FloatingCame says that FloatingIP was on the borrowed port before the stack was, and so stays there.
	FloatingCame bool   `json:"floatingCame,omitempty"`
	BootVolume   string `json:"bootVolume,omitempty"`
}

// Floats reports whether the machine has a floating IP. It may be called on nil.
func (s *Server) Floats() bool { return s != nil && s.FloatingNetwork+s.FloatingIP != "" }

// Flavor is a size of server.
type Flavor struct {
	ID     string `json:"id"`
	Name   string `json:"name"`
	CPUs   int    `json:"cpus"`
	Memory int64  `json:"memory"`
	// Disk is 0 for a flavor that is meant to boot from a volume.
	Disk int64 `json:"disk,omitempty"`
}

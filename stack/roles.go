package stack

import "reflect"

// Roles are the built-in services and settings of a guest. A nil role is off.
//
// Add a new role at the end. The order and the names of these fields are part of the stored fingerprints.
type Roles struct {
	HAProxy *HAProxy `yaml:"haproxy"`
	Dnsmasq *Dnsmasq `yaml:"dnsmasq"`
	SUSE    *SUSE    `yaml:"suse"`
	Chrony  *Chrony  `yaml:"chrony"`

	Vault        *Vault        `yaml:"vault"`
	NodeExporter *NodeExporter `yaml:"node_exporter"`
	FluentBit    *FluentBit    `yaml:"fluent_bit"`
}

// role is implemented by the type of each field of Roles. In both methods, n is the role's node in the stack file.
type role interface {
	// check reports the problems that the struct tags cannot express.
	check(c *checker, ms machineSet, n *node)
	traits(n *node) roleTraits
}

// roleWithDefaults is a role in which the default of one key depends on another key.
type roleWithDefaults interface{ setDefaults() }

// roleTraits describes one role to the checks that involve several roles or groups.
type roleTraits struct {
	// needsCloudInit is true if the role does not work on an Ignition guest.
	needsCloudInit bool
	// pushed is true if `up` sends the role's configuration by SSH.
	pushed bool
	// hasLog is true if the role runs a service whose log can be forwarded.
	hasLog bool
	ports  []portClaim
	// addressesNeeded lists the groups whose addresses the role needs.
	addressesNeeded []*node
	// dhcp lists the groups that get their addresses from this machine.
	dhcp []*node
}

// enabledRole is a role that a machine has.
type enabledRole struct {
	role
	node *node
	roleTraits
}

// roles returns the roles that are on, in the order of the fields of Roles.
func (ms machineSet) roles() []enabledRole {
	var enabled []enabledRole
	all := reflect.ValueOf(ms.settings.Roles)
	for _, f := range fieldsOf(all.Type()) {
		if value := all.FieldByIndex(f.index); !value.IsNil() {
			r, n := value.Interface().(role), ms.node.at("roles", f.key)
			enabled = append(enabled, enabledRole{r, n, r.traits(n)})
		}
	}
	return enabled
}

func (ms machineSet) setRoleDefaults() {
	for _, r := range ms.roles() {
		if r, ok := r.role.(roleWithDefaults); ok {
			r.setDefaults()
		}
	}
}

// Container says how a service runs under podman, on an Ignition guest.
type Container struct {
	Image    string    `yaml:"image" is:"container"`
	Registry *Registry `yaml:"registry"`
	// Restart is systemd's policy: always, on-failure or no.
	Restart string `yaml:"restart" oneof:"always on-failure no" default:"always"`
}

// Registry holds the settings for pulling a container's image.
type Registry struct {
	User     string `yaml:"user" is:"login"`
	Password Secret `yaml:"password" is:"line"`
	// Insecure pulls without verifying TLS.
	Insecure bool `yaml:"insecure"`
}

// Release says which version of a role's program the guest downloads, and from where.
type Release struct {
	// Install is false for an image that already has the program.
	Install bool `yaml:"install" default:"true"`
	// Version is empty for Drover's default.
	Version string `yaml:"version" is:"version"`
	// Mirror is used instead of the official download site, and must have the same layout.
	Mirror Secret `yaml:"mirror" is:"http url"`
	// SHA256 is the checksum that the archive must have. For Fluent Bit, it is the checksum of the key that signs the packages.
	SHA256 string `yaml:"sha256" is:"sha256"`
}

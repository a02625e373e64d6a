package stack

// SUSE registers a SUSE guest and sets up its repositories, before any package is installed.
type SUSE struct {
	RegistrationCode Secret `yaml:"registration_code" is:"line"`
	// HACode adds the High Availability extension to a registration by code.
	HACode Secret `yaml:"ha_registration_code" is:"line"`
	RMT    *RMT   `yaml:"rmt"`
	// Release, CaaSP and Arch name the products: sle-ha/RELEASE/ARCH and caasp/CAASP/ARCH.
	Release      string                `yaml:"release" is:"word" default:"15.1"`
	CaaSP        string                `yaml:"caasp" is:"word" default:"4.0"`
	Arch         string                `yaml:"arch" is:"word" default:"x86_64"`
	Repositories map[string]Repository `yaml:"repositories" keys:"word"`
}

// RMT is a Repository Mirroring Tool server. As a short form, the file may give only the host.
type RMT struct {
	Server string `yaml:"server" is:"server" need:"alone"`
	// SHA256 is the checksum that the server's rmt.crt must have. If neither SHA256 nor Insecure is set, the guest must already trust the server.
	SHA256 string `yaml:"sha256" is:"sha256"`
	// Insecure trusts whatever rmt.crt the server sends.
	Insecure bool `yaml:"insecure"`
}

// Repository is a zypper repository. As a short form, the file may give only the URL.
type Repository struct {
	URL Secret `yaml:"url" is:"url" need:"alone"`
	// Key is the URL of its signing key.
	Key      string `yaml:"key" is:"url"`
	GPGCheck bool   `yaml:"gpgcheck" default:"true"`
}

func (s *SUSE) check(c *checker, _ machineSet, n *node) {
	if n.has("rmt") {
		c.refuseKeys(n, "cannot be used with rmt: a machine registers either by code or with an RMT server", "registration_code", "ha_registration_code")
		if s.RMT.Insecure {
			c.refuseKeys(n.at("rmt"), "cannot be used with insecure", "sha256")
		}
	} else if !n.has("registration_code") {
		c.refuseKeys(n, "needs registration_code: the base system must be registered before an extension", "ha_registration_code")
	}
}

func (*SUSE) traits(*node) roleTraits { return roleTraits{needsCloudInit: true} }

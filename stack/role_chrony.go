package stack

// Chrony synchronises the guest's clock.
type Chrony struct {
	Servers  []TimeSource `yaml:"servers"`
	Pools    []TimeSource `yaml:"pools"`
	MakeStep MakeStep     `yaml:"makestep"`
	// Install installs chrony if the image does not have it. If it is false, the image must have chrony.
	Install bool `yaml:"install" default:"true"`
}

// TimeSource is an NTP server or pool. As a short form, the file may give only the host.
type TimeSource struct {
	Host    string   `yaml:"host" is:"host" need:"alone"`
	Options []string `yaml:"options" is:"option"`
}

// MakeStep lets chrony step the clock if it is wrong by more than Threshold seconds, but only in the first Limit updates.
type MakeStep struct {
	Threshold float64 `yaml:"threshold" default:"1"`
	Limit     int     `yaml:"limit" range:"-1 1000000" default:"3"`
}

func (*Chrony) check(c *checker, _ machineSet, n *node) {
	if len(n.at("servers").entries())+len(n.at("pools").entries()) == 0 {
		c.problem(n, "needs servers or pools")
	}
}

func (*Chrony) traits(*node) roleTraits { return roleTraits{hasLog: true} }

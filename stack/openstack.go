package stack

import (
	"slices"
	"strings"
)

// OpenStack selects the cloud. If Cloud is empty, the OS_* environment variables select it.
type OpenStack struct {
	// Cloud is an entry of clouds.yaml.
	Cloud  string `yaml:"cloud" is:"word"`
	Region string `yaml:"region" is:"line"`
}

// Server holds the machine keys that apply only on OpenStack. A borrowed resource is given by its name or its ID.
type Server struct {
	// Flavor is optional. The default is the smallest flavor that has enough CPUs, memory and disk for the machine.
	Flavor  string `yaml:"flavor" is:"line"`
	Keypair string `yaml:"keypair" is:"line"`
	// Port is an existing port to borrow as the primary interface.
	Port string `yaml:"port" is:"line"`
	// ServerGroup is either a policy, such as anti-affinity, for a server group that Drover creates, or a server group to borrow.
	ServerGroup string `yaml:"server_group" is:"line"`
	// SecurityGroups are the groups to borrow. If it is nil, the machine uses the security group that Drover creates.
	SecurityGroups []string `yaml:"security_groups" is:"line"`
	// FloatingIP is either an external network from which Drover allocates an address, or an existing address to borrow.
	FloatingIP       string     `yaml:"floating_ip" is:"line"`
	BootVolume       BootVolume `yaml:"boot_volume"`
	VolumeType       string     `yaml:"volume_type" is:"line"`
	AvailabilityZone string     `yaml:"availability_zone" is:"line"`
	ConfigDrive      bool       `yaml:"config_drive" default:"true"`
}

// BootVolume is a root disk in Cinder. The file gives either the size of a volume to create, or the name of a volume to borrow.
type BootVolume struct {
	Size     Size
	Existing string
}

func parseBootVolume(text string) (BootVolume, error) {
	// A mistyped size, such as "20" or "1,5GiB", must be reported, and not treated as a volume's name.
	_, unit, rest, ok := cutQuantity(strings.ToLower(strings.ReplaceAll(text, ",", "")))
	if ok && rest == "" && (unit == "" || sizeUnit.MatchString(unit)) {
		size, err := parseSize(text)
		return BootVolume{Size: size}, err
	}
	return BootVolume{Existing: text}, rules["line"].check(text)
}

// cloud returns the stack's OpenStack settings, or nil if the stack is on libvirt. --uri overrides both `libvirt` and `openstack`.
func (l *loader) cloud(root *node) *OpenStack {
	uri, n := root.at("libvirt", "uri"), root.at("openstack")
	cloud, isCloud := ParseOpenStackURI(uri.text())
	switch {
	case isCloud && uri.source.name != "--uri":
		l.problem(uri, "names a cloud: write `openstack: {cloud: NAME}` in place of libvirt")
	case isCloud:
		if !slices.Contains([]string{cloud.URI(), cloud.URI() + "/"}, uri.text()) || cloud.Cloud != "" && rules["word"].check(cloud.Cloud) != nil {
			l.problem(uri, "must be openstack://CLOUD, or openstack:// to use the OS_* variables; only ?region=REGION may follow")
		}
		return &cloud
	case n != nil && (uri == nil || uri.source.name != "--uri"):
		l.refuseKeys(root, "a stack cannot have both libvirt and openstack: remove one, or set it to null", "libvirt")
		return new(decode[OpenStack](l, n))
	}
	return nil
}

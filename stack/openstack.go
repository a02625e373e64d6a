package stack

import (
	"slices"
	"strings"
)

// OpenStack names the cloud. With no Cloud, the OS_* variables do.
type OpenStack struct {
	// Cloud is an entry of clouds.yaml.
	Cloud  string `yaml:"cloud" is:"word"`
	Region string `yaml:"region" is:"line"`
}

// Server is what only a machine on OpenStack has. Whatever it borrows is given by name or by ID.
type Server struct {
	// Flavor may be unset: the smallest one with the machine's CPUs, memory and disk then serves.
	Flavor  string `yaml:"flavor" is:"line"`
	Keypair string `yaml:"keypair" is:"line"`
	// Port is borrowed as the primary interface.
	Port string `yaml:"port" is:"line"`
	// ServerGroup is a policy, for a server group of the stack's own, or else a borrowed group.
	ServerGroup string `yaml:"server_group" is:"line"`
	// SecurityGroups is nil for the stack's own group.
	SecurityGroups []string `yaml:"security_groups" is:"line"`
	// FloatingIP is an external network, for an address of the stack's own, or else a borrowed address.
	FloatingIP       string     `yaml:"floating_ip" is:"line"`
	BootVolume       BootVolume `yaml:"boot_volume"`
	VolumeType       string     `yaml:"volume_type" is:"line"`
	AvailabilityZone string     `yaml:"availability_zone" is:"line"`
	ConfigDrive      bool       `yaml:"config_drive" default:"true"`
}

// BootVolume is a root disk in Cinder. The file gives a size for the stack's own, or names one to borrow.
type BootVolume struct {
	Size     Size
	Existing string
}

func parseBootVolume(text string) (BootVolume, error) {
	// A size with a slip in it must not pass for a name.
	_, unit, rest, ok := cutQuantity(strings.ToLower(strings.ReplaceAll(text, ",", "")))
	if ok && rest == "" && (unit == "" || sizeUnit.MatchString(unit)) {
		size, err := parseSize(text)
		return BootVolume{Size: size}, err
	}
	return BootVolume{Existing: text}, rules["line"].check(text)
}

// cloud returns the stack's OpenStack, or nil if it is on libvirt. --uri wins over either key.
func (l *loader) cloud(root *node) *OpenStack {
	uri, n := root.at("libvirt", "uri"), root.at("openstack")
	cloud, isCloud := ParseOpenStackURI(uri.text())
	switch {
	case isCloud && uri.source.name != "--uri":
		l.problem(uri, "names a cloud: write `openstack: {cloud: NAME}` in place of libvirt")
	case isCloud:
		if !slices.Contains([]string{cloud.URI(), cloud.URI() + "/"}, uri.text()) || cloud.Cloud != "" && rules["word"].check(cloud.Cloud) != nil {
			l.problem(uri, "must be openstack://CLOUD, or openstack:// for the OS_* variables, with at most ?region=REGION after it")
		}
		return &cloud
	case n != nil && (uri == nil || uri.source.name != "--uri"):
		l.refuseKeys(root, "give either libvirt or openstack; null removes one", "libvirt")
		return new(decode[OpenStack](l, n))
	}
	return nil
}

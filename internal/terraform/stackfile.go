package terraform

import (
	"fmt"
	"net/netip"

	"github.com/drover-vm/drover/stack"
)

// The types below are the keys of a stack file that this package writes. A zero value is left out.

type stackFile struct {
	Name      string             `yaml:"name"`
	Libvirt   libvirtKeys        `yaml:"libvirt,omitempty"`
	OpenStack *struct{}          `yaml:"openstack,omitempty"`
	Network   networkKeys        `yaml:"network,omitempty"`
	Networks  named[networkKeys] `yaml:"networks,omitempty"`
	Groups    named[machineKeys] `yaml:"groups"`
	Inventory inventoryKeys      `yaml:"inventory,omitempty"`
}

type libvirtKeys struct {
	URI  string `yaml:"uri,omitempty"`
	Pool string `yaml:"pool,omitempty"`
}

type networkKeys struct {
	Existing string       `yaml:"existing,omitempty"`
	Bridge   string       `yaml:"bridge,omitempty"`
	Mode     string       `yaml:"mode,omitempty"`
	CIDR     string       `yaml:"cidr,omitempty"`
	Gateway  string       `yaml:"gateway,omitempty"`
	DNS      []string     `yaml:"dns,omitempty"`
	Domain   string       `yaml:"domain,omitempty"`
	MTU      int          `yaml:"mtu,omitempty"`
	Reserved []netip.Addr `yaml:"reserved,omitempty"`
}

type inventoryKeys struct {
	Path string `yaml:"path,omitempty"`
}

// machineKeys are the keys of a group or of a named machine.
type machineKeys struct {
	Count          *int64             `yaml:"count,omitempty"`
	Image          imageKey           `yaml:"image,omitempty"`
	Guest          string             `yaml:"guest,omitempty"`
	Ignition       string             `yaml:"ignition,omitempty"`
	User           string             `yaml:"user,omitempty"`
	Password       secret             `yaml:"password,omitempty"`
	SSHPassword    bool               `yaml:"ssh_password,omitempty"`
	AuthorizedKeys []string           `yaml:"authorized_keys,omitempty"`
	CPUs           int64              `yaml:"cpus,omitempty"`
	Memory         size               `yaml:"memory,omitempty"`
	Disk           size               `yaml:"disk,omitempty"`
	Disks          named[diskKeys]    `yaml:"disks,omitempty"`
	CDROM          imageKey           `yaml:"cdrom,omitempty"`
	Boot           []stack.BootDevice `yaml:"boot,omitempty"`
	Firmware       string             `yaml:"firmware,omitempty"`
	TPM            bool               `yaml:"tpm,omitempty"`
	VNC            string             `yaml:"vnc,omitempty"`
	Autostart      bool               `yaml:"autostart,omitempty"`
	MAC            string             `yaml:"mac,omitempty"`
	Address        string             `yaml:"address,omitempty"`
	AddressOffset  int                `yaml:"address_offset,omitempty"`
	Addressing     string             `yaml:"addressing,omitempty"`
	NICs           []nicKeys          `yaml:"nics,omitempty"`
	OpenStack      serverKeys         `yaml:"openstack,omitempty"`
	Packages       []string           `yaml:"packages,omitempty"`
	CloudInit      []cloudConfig      `yaml:"cloud_init,omitempty"`
	Wait           string             `yaml:"wait,omitempty"`
	Timeout        string             `yaml:"timeout,omitempty"`
	Reboot         bool               `yaml:"reboot,omitempty"`
	After          []string           `yaml:"after,omitempty"`
	OnChange       stack.OnChange     `yaml:"on_change,omitempty"`
	Roles          roleKeys           `yaml:"roles,omitempty"`
	Machines       named[machineKeys] `yaml:"machines,omitempty"`
}

type diskKeys struct {
	Size size      `yaml:"size"`
	Bus  stack.Bus `yaml:"bus"`
}

// MarshalYAML writes only the size if the bus is the default.
func (d diskKeys) MarshalYAML() (any, error) {
	type keys diskKeys
	if d.Bus == "" {
		return d.Size, nil
	}
	return keys(d), nil
}

type nicKeys struct {
	Network string `yaml:"network"`
	MAC     string `yaml:"mac,omitempty"`
	Address string `yaml:"address,omitempty"`
}

type cloudConfig struct {
	Locale   string `yaml:"locale"`
	Timezone string `yaml:"timezone"`
}

type roleKeys struct {
	SUSE    suseKeys     `yaml:"suse,omitempty"`
	Chrony  chronyKeys   `yaml:"chrony,omitempty"`
	Dnsmasq *dnsmasqKeys `yaml:"dnsmasq,omitempty"`
	HAProxy *haproxyKeys `yaml:"haproxy,omitempty"`

	Vault        *vaultKeys     `yaml:"vault,omitempty"`
	NodeExporter *installKeys   `yaml:"node_exporter,omitempty"`
	FluentBit    *fluentBitKeys `yaml:"fluent_bit,omitempty"`
}

type suseKeys struct {
	Code         secret        `yaml:"registration_code,omitempty"`
	HACode       secret        `yaml:"ha_registration_code,omitempty"`
	RMT          string        `yaml:"rmt,omitempty"`
	Repositories named[secret] `yaml:"repositories,omitempty"`
}

type chronyKeys struct {
	Servers  []timeSource  `yaml:"servers,omitempty"`
	Pools    []timeSource  `yaml:"pools,omitempty"`
	MakeStep *makeStepKeys `yaml:"makestep,omitempty"`
	Install  installKeys   `yaml:",inline"`
}

type timeSource struct {
	Host    string   `yaml:"host"`
	Options []string `yaml:"options,omitempty"`
}

// MarshalYAML writes only the host name if there are no options.
func (s timeSource) MarshalYAML() (any, error) {
	type keys timeSource
	if len(s.Options) == 0 {
		return s.Host, nil
	}
	return keys(s), nil
}

type containerKeys struct {
	Image    string       `yaml:"image,omitempty"`
	Registry registryKeys `yaml:"registry,omitempty"`
}

type registryKeys struct {
	User     string `yaml:"user"`
	Password secret `yaml:"password"`
}

type haproxyKeys struct {
	Container containerKeys       `yaml:",inline"`
	Listeners named[listenerKeys] `yaml:"listeners"`
	Stats     portKeys            `yaml:"stats,omitempty"`
}

type portKeys struct {
	Port int64 `yaml:"port,omitempty"`
}

type listenerKeys struct {
	Port     int       `yaml:"port"`
	Backends []string  `yaml:"backends"`
	Fallback []string  `yaml:"fallback,omitempty"`
	Balance  string    `yaml:"balance,omitempty"`
	Check    checkKeys `yaml:"check,omitempty"`
}

type checkKeys struct {
	HTTPS string `yaml:"https"`
}

type dnsmasqKeys struct {
	Container containerKeys `yaml:",inline"`
	DHCP      []string      `yaml:"dhcp"`
	Records   named[string] `yaml:"records"`
	Forward   []string      `yaml:"forward,omitempty"`
}

// secret is either a reference to an environment variable, or plain text that is not secret.
type secret struct {
	Env  string `yaml:"env"`
	Text string `yaml:"-"`
}

// MarshalYAML implements yaml.Marshaler.
func (s secret) MarshalYAML() (any, error) {
	type keys secret
	if s.Env == "" {
		return s.Text, nil
	}
	return keys(s), nil
}

// imageKey is either a source (a path, a URL or a catalog name) or an existing image.
type imageKey struct {
	Source   string `yaml:"-"`
	Existing string `yaml:"existing"`
}

// MarshalYAML implements yaml.Marshaler.
func (i imageKey) MarshalYAML() (any, error) {
	type keys imageKey
	if i.Existing == "" {
		return i.Source, nil
	}
	return keys(i), nil
}

// size is a number of MiB.
type size int64

const mebibyte = 1 << 20

// sizeOf converts bytes to MiB, rounding up.
func sizeOf(bytes int64) size { return size(bytes/mebibyte + min(bytes%mebibyte, 1)) }

// MarshalYAML implements yaml.Marshaler.
func (s size) MarshalYAML() (any, error) {
	if s%1024 == 0 {
		return fmt.Sprintf("%dGiB", s/1024), nil
	}
	return fmt.Sprintf("%dMiB", s), nil
}

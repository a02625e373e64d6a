package stack

import (
	"net/netip"
	"time"
)

// Settings are the machine keys. They can be set under `defaults`, on a group and on a named machine.
type Settings struct {
	Image  Image `yaml:"image"`
	CPUs   int   `yaml:"cpus" range:"1 1024" default:"1"`
	Memory Size  `yaml:"memory" default:"1GiB"`
	// Disk is 0 if it is not set. The root disk then has the image's size, but at least 10GiB.
	Disk      Size             `yaml:"disk"`
	Disks     map[string]Disk  `yaml:"disks" keys:"serial"`
	CDROM     Image            `yaml:"cdrom"`
	Boot      []BootDevice     `yaml:"boot" oneof:"disk cdrom network"`
	Firmware  Firmware         `yaml:"firmware" oneof:"bios uefi" default:"bios"`
	TPM       bool             `yaml:"tpm"`
	VNC       netip.Addr       `yaml:"vnc"`
	Autostart bool             `yaml:"autostart"`
	XML       string           `yaml:"xml" is:"xml"`
	OpenStack Server           `yaml:"openstack"`
	Mounts    map[string]Mount `yaml:"mounts" keys:"mount point"`

	// At most one of Host and Placement is set. They have no effect if the stack has no Libvirt.Hosts.
	Host      string    `yaml:"host" is:"name"`
	Placement Placement `yaml:"placement" oneof:"spread pack"`

	MAC           MAC        `yaml:"mac"`
	Address       netip.Addr `yaml:"address"`
	AddressOffset int        `yaml:"address_offset" range:"1 16777214"`
	Addressing    Addressing `yaml:"addressing" oneof:"dhcp static" default:"dhcp"`
	NICs          []NIC      `yaml:"nics"`

	Guest    Guest  `yaml:"guest" oneof:"cloud-init ignition none"`
	User     string `yaml:"user" is:"user"`
	Password Secret `yaml:"password" is:"line"`
	// SSHPassword makes Password work for SSH logins. Without it, the password works only on the console.
	SSHPassword bool `yaml:"ssh_password"`
	// AuthorizedKeys is nil when the file sets none, and empty when it says `[]`.
	AuthorizedKeys []string `yaml:"authorized_keys" is:"public key" merge:"append"`
	Packages       []string `yaml:"packages" is:"package" merge:"append"`
	// LocalPackages has the absolute paths of the entries of `packages` that are local files. Packages has the other entries.
	LocalPackages []string          `yaml:"-"`
	CloudInit     []Document        `yaml:"cloud_init" is:"user-data" merge:"append"`
	NetworkConfig Document          `yaml:"network_config" is:"network-config"`
	Ignition      Document          `yaml:"ignition" is:"ignition"`
	Env           map[string]Secret `yaml:"env" keys:"env" is:"text"`
	Files         map[string]File   `yaml:"files" keys:"path"`
	Run           []Command         `yaml:"run" is:"text" merge:"append"`
	Roles         Roles             `yaml:"roles"`
	Bake          Bake              `yaml:"bake"`

	Wait    Wait              `yaml:"wait" oneof:"started address ssh provisioned"`
	Timeout time.Duration     `yaml:"timeout" is:"positive" default:"15m"`
	Settle  time.Duration     `yaml:"settle"`
	Reboot  bool              `yaml:"reboot"`
	Probes  map[string]Probe  `yaml:"probes" keys:"word"`
	Outputs map[string]Output `yaml:"outputs" keys:"word"`
	// After also has the groups whose outputs the machine uses.
	After    []string `yaml:"after" is:"line"`
	OnChange OnChange `yaml:"on_change" oneof:"provision keep replace" default:"provision"`
	Vars     Vars     `yaml:"vars" keys:"variable"`
}

// Disk is an extra blank disk. As a short form, the file may give only the size.
type Disk struct {
	Size Size `yaml:"size" need:"alone"`
	Bus  Bus  `yaml:"bus" oneof:"virtio scsi sata" default:"virtio"`
}

// NIC is an extra network interface. As a short form, the file may give only the network.
type NIC struct {
	// Network is a key of `networks`.
	Network       string     `yaml:"network" is:"line" need:"alone"`
	Address       netip.Addr `yaml:"address"`
	AddressOffset int        `yaml:"address_offset" range:"1 16777214"`
	MAC           MAC        `yaml:"mac"`
	Model         string     `yaml:"model" is:"word"`
}

// Probe is a check that a machine must pass to be ready: a command, an HTTP request or an open port.
type Probe struct {
	Port  int    `yaml:"port" range:"1 65535"`
	HTTP  string `yaml:"http" is:"request"`
	HTTPS string `yaml:"https" is:"request"`
	// Status lists the codes that pass. If it is empty, any code from 200 to 399 passes.
	Status  []int  `yaml:"status" range:"100 599"`
	Verify  bool   `yaml:"verify"`
	Command string `yaml:"command" is:"text"`
}

// Bus is how an extra disk is attached.
type Bus string

// The buses.
const (
	Virtio Bus = "virtio"
	SCSI   Bus = "scsi"
	SATA   Bus = "sata"
)

// BootDevice is a kind of device that the firmware tries to boot from.
type BootDevice string

// The boot devices.
const (
	BootDisk    BootDevice = "disk"
	BootCDROM   BootDevice = "cdrom"
	BootNetwork BootDevice = "network"
)

// Firmware is the kind of firmware that boots the machine.
type Firmware string

// The firmwares.
const (
	BIOS Firmware = "bios"
	UEFI Firmware = "uefi"
)

// Addressing says how the guest gets its address.
type Addressing string

// The values of Addressing.
const (
	DHCP   Addressing = "dhcp"
	Static Addressing = "static"
)

// Guest is the program that configures the guest at first boot.
type Guest string

// The kinds of guest.
const (
	CloudInit Guest = "cloud-init"
	Ignition  Guest = "ignition"
	NoGuest   Guest = "none"
)

// Wait is how far a machine must get before its probes run.
type Wait string

// The wait levels. Each level includes the ones before it.
const (
	WaitStarted     Wait = "started"
	WaitAddress     Wait = "address"
	WaitSSH         Wait = "ssh"
	WaitProvisioned Wait = "provisioned"
)

// OnChange says what happens to a machine whose settings in the guest have changed, such as its `files` or its `image`.
type OnChange string

// The values of OnChange.
const (
	Provision OnChange = "provision"
	Keep      OnChange = "keep"
	Replace   OnChange = "replace"
)

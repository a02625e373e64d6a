package stack

import (
	"net/netip"
	"time"
)

// Settings are the machine keys, which `defaults`, a group and a named machine all take.
type Settings struct {
	Image  Image `yaml:"image"`
	CPUs   int   `yaml:"cpus"`
	Memory Size  `yaml:"memory"`
	// Disk is 0 when unset: the image's size then serves, or 10GiB if that is more.
	Disk      Size            `yaml:"disk"`
	Disks     map[string]Disk `yaml:"disks"`
	CDROM     Image           `yaml:"cdrom"`
	Boot      []BootDevice    `yaml:"boot"`
	Firmware  Firmware        `yaml:"firmware"`
	TPM       bool            `yaml:"tpm"`
	VNC       netip.Addr      `yaml:"vnc"`
	Autostart bool            `yaml:"autostart"`
	XML       string          `yaml:"xml"`

	MAC           MAC        `yaml:"mac"`
	Address       netip.Addr `yaml:"address"`
	AddressOffset int        `yaml:"address_offset"`
	Addressing    Addressing `yaml:"addressing"`
	NICs          []NIC      `yaml:"nics"`

	Guest    Guest  `yaml:"guest"`
	User     string `yaml:"user"`
	Password Secret `yaml:"password"`
	// AuthorizedKeys is nil when the file sets none, and empty when it says `[]`.
	AuthorizedKeys []string          `yaml:"authorized_keys"`
	Packages       []string          `yaml:"packages"`
	CloudInit      []Document        `yaml:"cloud_init"`
	NetworkConfig  Document          `yaml:"network_config"`
	Ignition       Document          `yaml:"ignition"`
	Env            map[string]Secret `yaml:"env"`
	Files          map[string]File   `yaml:"files"`
	Run            []string          `yaml:"run"`
	Roles          Roles             `yaml:"roles"`

	Wait     Wait             `yaml:"wait"`
	Timeout  time.Duration    `yaml:"timeout"`
	Settle   time.Duration    `yaml:"settle"`
	Reboot   bool             `yaml:"reboot"`
	Probes   map[string]Probe `yaml:"probes"`
	After    []string         `yaml:"after"`
	OnChange OnChange         `yaml:"on_change"`
	Vars     Vars             `yaml:"vars"`
}

// Disk is an extra blank disk. The file may give its size alone.
type Disk struct {
	Size Size `yaml:"size"`
	Bus  Bus  `yaml:"bus"`
}

// NIC is an interface after the primary one.
type NIC struct {
	// Network is a key of `networks`.
	Network       string     `yaml:"network"`
	Address       netip.Addr `yaml:"address"`
	AddressOffset int        `yaml:"address_offset"`
	MAC           MAC        `yaml:"mac"`
	Model         string     `yaml:"model"`
}

// File is one that first boot writes in the guest.
type File struct {
	// Source is the local file. Once loaded, Content holds its bytes, unchanged.
	Source  string   `yaml:"file"`
	Content Secret   `yaml:"content"`
	Mode    FileMode `yaml:"mode"`
	// Owner is USER or USER:GROUP.
	Owner string `yaml:"owner"`
}

// Probe is a check that a machine must pass to be ready: a command, an HTTP request or an open port.
type Probe struct {
	Port  int    `yaml:"port"`
	HTTP  string `yaml:"http"`
	HTTPS string `yaml:"https"`
	// Status is 0 when unset: any status from 200 to 399 then passes.
	Status  int    `yaml:"status"`
	Verify  bool   `yaml:"verify"`
	Command string `yaml:"command"`
}

// Bus is how an extra disk is attached.
type Bus string

// The buses.
const (
	Virtio Bus = "virtio"
	SCSI   Bus = "scsi"
	SATA   Bus = "sata"
)

// BootDevice is a kind of device that the firmware tries.
type BootDevice string

// The boot devices.
const (
	BootDisk    BootDevice = "disk"
	BootCDROM   BootDevice = "cdrom"
	BootNetwork BootDevice = "network"
)

// Firmware is what starts the machine.
type Firmware string

// The firmwares.
const (
	BIOS Firmware = "bios"
	UEFI Firmware = "uefi"
)

// Addressing says how the guest learns its address.
type Addressing string

// The ways to learn an address.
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

// The levels of waiting. Each includes those before it.
const (
	WaitStarted     Wait = "started"
	WaitAddress     Wait = "address"
	WaitSSH         Wait = "ssh"
	WaitProvisioned Wait = "provisioned"
)

// OnChange says what becomes of a machine whose first-boot input has changed.
type OnChange string

// The answers to a change.
const (
	Keep    OnChange = "keep"
	Replace OnChange = "replace"
)

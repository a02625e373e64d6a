package stack

import (
	"net/netip"
)

// Size is a number of bytes. The file gives it with a unit.
type Size int64

// MAC is a hardware address, in lower case with colons.
type MAC string

// FileMode is a file's permission bits. The file gives them in octal.
type FileMode uint32

// AddressOrSubnet is a subnet. The file may also give a single address, which means a /32.
type AddressOrSubnet struct{ Subnet netip.Prefix }

// AddressRange runs from First to Last. The file gives an address, FIRST-LAST or a CIDR.
type AddressRange struct {
	First, Last netip.Addr
}

// Document is a user's own configuration. The file gives a path or, for cloud-init, an inline map.
type Document struct {
	// Text is UTF-8 with LF line ends and no byte-order mark. An inline map under `cloud_init` becomes a #cloud-config.
	// A change of Text makes a machine stale.
	Text string
	// Exact is set only under `cloud_init`, and only if Text has lost something: a carriage return in a file with
	// Unix line ends, or the quotes of a key in an inline map. The guest then gets Exact.
	Exact string
}

// Image is a disk image or an ISO. If the key is set, exactly one of Source, Existing and None is set.
type Image struct {
	// Source is an absolute path, an http or https URL, or a catalog name.
	Source string `yaml:"source" is:"source"`
	// SHA256 is the checksum of the file as published, before it is decompressed. It is lower-case hex.
	SHA256 string `yaml:"sha256" is:"sha256"`
	// Existing names a volume in the storage pool to borrow. On OpenStack, it names an image of the cloud.
	Existing string `yaml:"existing" is:"object"`
	None     bool   `yaml:"-"`
	// Written is Source exactly as the file gives it. Unlike an absolute path, it is the same for everyone who shares the file.
	Written string `yaml:"-"`
}

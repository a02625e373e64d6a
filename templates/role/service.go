package role

import (
	"github.com/drover-vm/drover/internal/provider"
)

// Service is a configuration file that Drover keeps up to date on a running guest.
// Its commands are run by sh, as root, and must hold no secret.
type Service struct {
	Name, Path string
	Mode       uint32
	Content    []byte
	// Parts are the files that Content unpacks to, if the service is a Bundle.
	Parts []provider.File
	// Check tests the file at Path+".new". It may be empty.
	Check string
	// Reload starts or reloads the service, enables it, and succeeds once it is running with the file at Path.
	Reload string
	// Active succeeds if the service is enabled, and is running with the file at Path.
	Active string
	// Pending prints a warning if part of the configuration takes effect only after the user acts. It may be empty.
	Pending string
}

const commandStart = "set -e\nPATH=$PATH:/usr/sbin:/sbin\n"

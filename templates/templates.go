// Package templates renders what a guest is given: the seed that it reads at first boot, the steps that provision it over SSH, and the
// configuration of the services that Drover keeps up to date.
//
// Nothing here does I/O. The folders firstboot, provision and devices hold the guest's scripts and templates. The roles are in the folder roles.
package templates

import (
	"embed"
	"strings"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/templates/render"
)

// StateFolder is where a guest keeps the marks of first boot and of provisioning.
const StateFolder = "/var/lib/drover"

// SeededCommandsFolder has a file for each entry of `run` in the seed, named by its index.
const SeededCommandsFolder = "/etc/drover/run"

// First boot ends by writing one of these files, which everyone on the guest can read.
const (
	// FailedPath holds one line with the failed step and its exit status. It never holds any of the user's text.
	FailedPath = StateFolder + "/failed"
	// DonePath is an empty file that means success.
	DonePath = StateFolder + "/done"
)

// Machine is everything that a guest's files are rendered from.
type Machine struct {
	Stack   *spec.Stack
	Record  *record.Record
	Self    *record.Machine
	Profile *spec.Profile
	// Capabilities are those of the stack's provider.
	Capabilities provider.Capabilities
	// Texts are the opened secrets. `render` masks them.
	Texts seal.Texts
	// LoginKey is Drover's public key, as a line of authorized_keys.
	LoginKey string
	// HostKey goes into the seed. LastingHostKey replaces it, if it is only a temporary one.
	HostKey, LastingHostKey KeyPair
	// PeerVariables lets many machines share one result of the function PeerVariables. If it is nil, each machine calls that function.
	PeerVariables *string
}

// KeyPair is an Ed25519 key as OpenSSH stores it. Private may be seal.Mask.
type KeyPair struct{ Private, Public string }

// Boot returns the files of the machine's seed: user-data, meta-data and perhaps network-config
// for cloud-init, config.ign for Ignition, and none for any other guest.
func Boot(m Machine) ([]provider.File, error) {
	switch m = m.forSeed(); m.Profile.FirstBoot.Guest {
	case stack.CloudInit:
		return m.cloudInit()
	case stack.Ignition:
		return m.ignition()
	}
	return nil, nil
}

// authorizedKeys lists the keys that may log in as Drover's user. Drover's own key is first.
func (m Machine) authorizedKeys() []string {
	keys := append([]string{m.LoginKey}, m.Profile.FirstBoot.AuthorizedKeys...)
	if m.Profile.FirstBoot.OwnKeys {
		keys = append(keys, m.Stack.OwnKeys...)
	}
	keys = append(keys, m.Self.BorrowedKeys()...)
	for i, key := range keys {
		keys[i] = strings.ToValidUTF8(strings.TrimSpace(key), "\uFFFD") // A key's comment may be in any encoding.
	}
	return distinct(keys)
}

// distinct removes repeated items, and keeps the order of the rest.
func distinct[T comparable](list []T) []T {
	var out []T
	seen := map[T]bool{}
	for _, item := range list {
		if !seen[item] {
			seen[item], out = true, append(out, item)
		}
	}
	return out
}

//go:embed firstboot provision devices
var embedded embed.FS

var guestFiles = render.Files{FS: embedded}

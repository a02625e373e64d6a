// Package templates renders what a guest is given: the seed that it reads at first boot, and the
// configuration of the services that Drover keeps up to date.
//
// Nothing here does I/O. The folders beside this file hold the guest's scripts and templates.
package templates

import (
	"embed"
	"fmt"
	"strings"
	"text/template"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/stack"
)

// First boot ends by writing one of these files, which everyone on the guest can read.
const (
	// FailedPath holds one line that names the step and its exit status, and none of the user's text.
	FailedPath = "/var/lib/drover/failed"
	// DonePath is empty.
	DonePath = "/var/lib/drover/done"
)

// Machine is all that rendering needs.
type Machine struct {
	Stack   *spec.Stack
	Record  *record.Record
	Self    *record.Machine
	Profile *spec.Profile
	// Texts may be masked.
	Texts seal.Texts
	// LoginKey is Drover's public key, as a line of authorized_keys.
	LoginKey string
	HostKey  KeyPair
}

// KeyPair is an Ed25519 key as OpenSSH stores it. Private may be seal.Mask.
type KeyPair struct{ Private, Public string }

// Boot returns the files of the machine's seed: user-data, meta-data and perhaps network-config
// for cloud-init, config.ign for Ignition, and none for any other guest.
func Boot(m Machine) ([]provider.File, error) {
	switch m.Profile.FirstBoot.Guest {
	case stack.CloudInit:
		return m.cloudInit()
	case stack.Ignition:
		return m.ignition()
	}
	return nil, nil
}

// authorizedKeys lists the keys of Drover's user, Drover's own first.
func (m Machine) authorizedKeys() []string {
	keys := append([]string{m.LoginKey}, m.Profile.FirstBoot.AuthorizedKeys...)
	if m.Profile.FirstBoot.OwnKeys {
		keys = append(keys, m.Stack.OwnKeys...)
	}
	if server := m.Self.Server; server != nil && server.PublicKey != "" {
		keys = append(keys, server.PublicKey)
	}
	for i, key := range keys {
		keys[i] = strings.ToValidUTF8(strings.TrimSpace(key), "\uFFFD") // a key's comment may be in any encoding
	}
	return distinct(keys)
}

// members lists the machines of some groups, each once.
func (m Machine) members(groups ...string) []*record.Machine {
	var found []*record.Machine
	for _, group := range distinct(groups) {
		for i := range m.Record.Machines {
			if peer := &m.Record.Machines[i]; peer.Group == group {
				found = append(found, peer)
			}
		}
	}
	return found
}

func distinct(list []string) []string {
	var out []string
	seen := map[string]bool{}
	for _, item := range list {
		if !seen[item] {
			seen[item], out = true, append(out, item)
		}
	}
	return out
}

//go:embed firstboot service nics haproxy dnsmasq suse chrony release vault node_exporter fluent_bit
var guestFiles embed.FS

// script returns an embedded shell file, less its first line, which only names its shell for the linter.
func script(name string) string {
	content, err := guestFiles.ReadFile(name)
	if err != nil {
		panic(err)
	}
	_, body, _ := strings.Cut(string(content), "\n")
	return body
}

var guestTemplates = template.Must(template.New("").Funcs(template.FuncMap{
	"word": word, "haproxy": haproxyWord, "hcl": hclString, "unit": unitWords, "milliseconds": milliseconds, "fields": strings.Fields,
}).ParseFS(guestFiles, "*/*.tmpl"))

func execute[T any](name string, data T) (string, error) {
	var out strings.Builder
	if err := guestTemplates.ExecuteTemplate(&out, name+".tmpl", data); err != nil {
		return "", fmt.Errorf("%s: %w", name, cause(err))
	}
	return out.String(), nil
}

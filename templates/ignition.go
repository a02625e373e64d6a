package templates

import (
	"bytes"
	"compress/gzip"
	"crypto/sha512"
	"encoding/base64"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/coreos/ignition/v2/config/v3_0/types"
	"github.com/vincent-petithory/dataurl"

	"github.com/drover-vm/drover/internal/provider"
)

const (
	firstBootUnit       = "drover-firstboot.service"
	firstBootScriptPath = "/etc/drover/firstboot"
	// Ignition takes quadratic time to read its configuration from QEMU, so larger files are compressed.
	largestPlainFile = 16 << 10
)

func (m Machine) ignition() ([]provider.File, error) {
	own, err := m.ignitionConfig()
	if err != nil {
		return nil, err
	}
	content, err := mergeIgnition(m.Texts[m.Profile.FirstBoot.Ignition], own)
	if err != nil {
		return nil, err
	}
	return []provider.File{{Name: "config.ign", Content: content}}, nil
}

// ignitionConfig returns Drover's own configuration, in the oldest spec, which joins any later one.
func (m Machine) ignitionConfig() (types.Config, error) {
	config := types.Config{Ignition: types.Ignition{Version: types.MaxVersion.String()}}
	files, err := m.ignitionFiles()
	if err != nil {
		return config, err
	}
	for _, f := range m.Profile.FirstBoot.Files {
		files = slices.DeleteFunc(files, func(own guestFile) bool { return own.path == f.Path })
	}
	for _, f := range files {
		config.Storage.Files = append(config.Storage.Files, ignitionFile(f))
	}
	for _, f := range m.Profile.FirstBoot.Files {
		file := ignitionFile(guestFile{f.Path, f.Mode & 0o777, m.Texts[f.Content]})
		// Ignition fails the boot over an unknown owner, so any other waits for the first-boot script.
		if user, _, _ := strings.Cut(f.Owner, ":"); user == m.Self.User {
			file.User.Name = &user
		}
		config.Storage.Files = append(config.Storage.Files, file)
	}
	for _, d := range m.daemons() {
		config.Storage.Directories = append(config.Storage.Directories, types.Directory{
			Node: types.Node{Path: path.Dir(d.config)}, DirectoryEmbedded1: types.DirectoryEmbedded1{Mode: new(0o755)},
		})
	}

	user := types.PasswdUser{Name: m.Self.User}
	for _, key := range m.authorizedKeys() {
		user.SSHAuthorizedKeys = append(user.SSHAuthorizedKeys, types.SSHAuthorizedKey(key))
	}
	hash, err := m.passwordHash()
	if err != nil {
		return config, err
	}
	if hash != "" {
		user.PasswordHash = &hash
	}
	config.Passwd.Users = []types.PasswdUser{user}

	unit, err := execute(firstBootUnit, firstBootScriptPath)
	config.Systemd.Units = []types.Unit{{Name: firstBootUnit, Enabled: new(true), Contents: &unit}}
	return config, err
}

func (m Machine) ignitionFiles() ([]guestFile, error) {
	boot, err := m.firstBoot()
	if err != nil {
		return nil, err
	}
	files := append([]guestFile{
		{"/etc/hostname", 0o644, m.Self.Hostname + "\n"},
		{"/etc/ssh/ssh_host_ed25519_key", 0o600, m.HostKey.Private},
		{"/etc/ssh/ssh_host_ed25519_key.pub", 0o644, m.HostKey.Public + "\n"},
		// Naming a group instead would take an existing user out of its others.
		{"/etc/sudoers.d/zz-drover", 0o440, `"` + m.Self.User + `" ` + sudoRule + "\n"},
		{firstBootScriptPath, 0o700, boot.setup.then(boot.finish).script()},
	}, boot.files...)

	links, err := m.links()
	// A user's own file, such as an installer's, may set up a lone DHCP interface in its own way.
	if len(links) == 1 && links[0].DHCP && links[0].MTU == 0 {
		return files, nil
	}
	for _, l := range links {
		// Fedora CoreOS reads the first, and Flatcar the second.
		for _, f := range []guestFile{
			{"/etc/NetworkManager/system-connections/drover-" + l.Name + ".nmconnection", 0o600, "nmconnection"},
			{"/etc/systemd/network/10-drover-" + l.Name + ".network", 0o644, "networkd.network"},
		} {
			if f.content, err = execute(f.content, l); err != nil {
				return nil, err
			}
			files = append(files, f)
		}
	}
	return files, err
}

// ignitionFile sets every field of the contents, since a merge would fill the rest from the user's file of that path.
func ignitionFile(f guestFile) types.File {
	contents := types.FileContents{
		Compression:  new(""),
		Source:       new(dataURL(f.content)),
		Verification: types.Verification{Hash: new(fmt.Sprintf("sha512-%x", sha512.Sum512([]byte(f.content))))},
	}
	if len(f.content) > largestPlainFile {
		var packed bytes.Buffer
		writer := gzip.NewWriter(&packed)
		_, _ = writer.Write([]byte(f.content)) // a buffer never fails
		_ = writer.Close()
		contents.Compression, contents.Source = new("gzip"), new(dataURL(packed.String()))
	}
	return types.File{
		Node:          types.Node{Path: f.path, Overwrite: new(true)},
		FileEmbedded1: types.FileEmbedded1{Mode: new(int(f.mode)), Contents: contents},
	}
}

func dataURL(content string) string {
	if legible(content) {
		return "data:," + dataurl.EscapeString(content)
	}
	return "data:;base64," + base64.StdEncoding.EncodeToString([]byte(content))
}

package templates

import (
	"bytes"
	"compress/gzip"
	"crypto/sha512"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"github.com/coreos/ignition/v2/config/v3_0/types"
	"github.com/vincent-petithory/dataurl"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/templates/render"
	"github.com/drover-vm/drover/templates/role"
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

// ignitionConfig returns Drover's own configuration. It uses the oldest spec version, which can be merged with any later one.
func (m Machine) ignitionConfig() (types.Config, error) {
	config := types.Config{Ignition: types.Ignition{Version: types.MaxVersion.String()}}
	boot, err := m.firstBoot()
	if err != nil {
		return config, err
	}
	files, err := m.ignitionFiles(boot)
	if err != nil {
		return config, err
	}
	for _, f := range m.withoutUserFiles(files) {
		config.Storage.Files = append(config.Storage.Files, ignitionFile(f))
	}
	for _, f := range m.Profile.FirstBoot.Files {
		file := ignitionFile(role.File{Path: f.Path, Mode: f.Permissions() & 0o777, Content: m.Texts[f.Content]})
		// Ignition fails the boot if an owner does not exist. So the first-boot script sets every owner except Drover's user.
		if user, _, _ := strings.Cut(f.Owner, ":"); user == m.Self.User {
			file.User.Name = &user
		}
		config.Storage.Files = append(config.Storage.Files, file)
	}
	for _, line := range distinct(boot.lines) {
		config.Storage.Files = appendLine(config.Storage.Files, line)
	}
	for _, folder := range boot.folders {
		config.Storage.Directories = append(config.Storage.Directories, types.Directory{
			Node: types.Node{Path: folder}, DirectoryEmbedded1: types.DirectoryEmbedded1{Mode: new(0o755)},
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

	err = addUnit(&config, firstBootUnit, firstBootScriptPath)
	if err == nil && m.hasSecretsInMetadata() {
		script := role.File{Path: "/etc/drover/metadata", Mode: 0o700, Content: guestFiles.Script("firstboot/metadata.sh")}
		config.Storage.Files = append(config.Storage.Files, ignitionFile(script))
		err = addUnit(&config, "drover-metadata.service", script.Path)
	}
	return config, err
}

func addUnit(config *types.Config, name, scriptPath string) error {
	unit, err := guestFiles.Execute("firstboot/"+name, scriptPath)
	config.Systemd.Units = append(config.Systemd.Units, types.Unit{Name: name, Enabled: new(true), Contents: &unit})
	return err
}

func hostKeyFiles(key KeyPair) []role.File {
	const path = "/etc/ssh/ssh_host_ed25519_key"
	return []role.File{{Path: path, Mode: 0o600, Content: key.Private}, {Path: path + ".pub", Mode: 0o644, Content: key.Public + "\n"}}
}

func (m Machine) ignitionFiles(boot *firstBoot) ([]role.File, error) {
	files := slices.Concat(hostKeyFiles(m.HostKey), []role.File{
		{Path: "/etc/hostname", Mode: 0o644, Content: m.Self.Hostname + "\n"},
		// Adding the user to a sudo group instead would remove an existing user from its other groups.
		{Path: "/etc/sudoers.d/zz-drover", Mode: 0o440, Content: `"` + m.Self.User + `" ` + sudoRule + "\n"},
		{Path: firstBootScriptPath, Mode: 0o700, Content: boot.setup.then(boot.finish).script()},
	}, boot.files)

	links, err := m.links()
	// A single DHCP interface is left alone. The user's own Ignition file, such as an installer's, may set it up differently.
	if len(links) == 1 && links[0].DHCP && links[0].MTU == 0 {
		return files, nil
	}
	for _, l := range links {
		// Fedora CoreOS reads the first, and Flatcar the second.
		for _, f := range []role.File{
			{Path: "/etc/NetworkManager/system-connections/drover-" + l.Name + ".nmconnection", Mode: 0o600, Content: "nmconnection"},
			{Path: "/etc/systemd/network/10-drover-" + l.Name + ".network", Mode: 0o644, Content: "networkd.network"},
		} {
			if f.Content, err = guestFiles.Execute("firstboot/"+f.Content, l); err != nil {
				return nil, err
			}
			files = append(files, f)
		}
	}
	return files, err
}

// ignitionFile sets every field of the contents, because a merge would take any unset field from the user's file with the same path.
func ignitionFile(f role.File) types.File {
	contents := types.FileContents{
		Compression:  new(""),
		Source:       new(dataURL(f.Content)),
		Verification: types.Verification{Hash: new(fmt.Sprintf("sha512-%x", sha512.Sum512([]byte(f.Content))))},
	}
	if len(f.Content) > largestPlainFile {
		var packed bytes.Buffer
		writer := gzip.NewWriter(&packed)
		_, _ = writer.Write([]byte(f.Content)) // Writing to a buffer never fails.
		_ = writer.Close()
		contents.Compression, contents.Source = new("gzip"), new(dataURL(packed.String()))
	}
	return types.File{
		Node:          types.Node{Path: f.Path, Overwrite: new(true)},
		FileEmbedded1: types.FileEmbedded1{Mode: new(int(f.Mode)), Contents: contents},
	}
}

// appendLine adds to the end of a file. A new entry sets nothing else, so that a merge keeps the user's contents.
func appendLine(files []types.File, line role.File) []types.File {
	i := slices.IndexFunc(files, func(f types.File) bool { return f.Path == line.Path })
	if i < 0 {
		i, files = len(files), append(files, types.File{Node: types.Node{Path: line.Path}})
	}
	files[i].Append = append(files[i].Append, types.FileContents{Source: new(dataURL(line.Content))})
	return files
}

func dataURL(content string) string {
	if render.IsPrintable(content) {
		return "data:," + dataurl.EscapeString(content)
	}
	return "data:;base64," + base64.StdEncoding.EncodeToString([]byte(content))
}

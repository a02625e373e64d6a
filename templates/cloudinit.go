package templates

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/drover-vm/drover/internal/cloudinit"
	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/templates/render"
	"github.com/drover-vm/drover/templates/role"
)

// cloud-init runs the files in this folder once for each instance, sorted by name. It writes the user's runcmd there as "runcmd",
// which sorts between these two.
const (
	setupScriptPath  = "/var/lib/cloud/instance/scripts/00-drover-setup"
	finishScriptPath = "/var/lib/cloud/instance/scripts/zz-drover-finish"
)

type metaData struct {
	// InstanceID never changes, because cloud-init would repeat the first boot for a new one.
	InstanceID render.Text `yaml:"instance-id"`
	Hostname   render.Text `yaml:"local-hostname"`
}

// cloudConfig holds Drover's defaults, which the user's parts may override.
type cloudConfig struct {
	Hostname       render.Text `yaml:"hostname,omitempty"`
	FQDN           render.Text `yaml:"fqdn,omitempty"`
	PreferFQDN     *bool       `yaml:"prefer_fqdn_over_hostname,omitempty"`
	ManageEtcHosts string      `yaml:"manage_etc_hosts,omitempty"`
	NoFingerprints bool        `yaml:"no_ssh_fingerprints"`
	SSH            struct {
		EmitKeys bool `yaml:"emit_keys_to_console"`
	} `yaml:"ssh"`
}

// cloudEssentials holds what the user's parts cannot remove. Their entries are appended to these lists.
type cloudEssentials struct {
	Users      []*yaml.Node  `yaml:"users"`
	WriteFiles []cloudFile   `yaml:"write_files"`
	BootCmd    []render.Text `yaml:"bootcmd,omitempty"`
	RunCmd     []render.Text `yaml:"runcmd,omitempty"`
}

// node is like nodeOf, but quicker for large files. nodeOf writes YAML and parses it again, so the contents are added afterwards.
func (e cloudEssentials) node() *yaml.Node {
	files := e.WriteFiles
	e.WriteFiles = slices.Clone(files)
	for i := range e.WriteFiles {
		e.WriteFiles[i].Content = ""
	}
	n := nodeOf(e)
	for i, entry := range cloudinit.Get(n, "write_files").Content {
		*cloudinit.Get(entry, "content") = *files[i].Content.Node()
	}
	return n
}

// cloudHostKey is the SSH host key. With it, cloud-init generates no key of its own.
type cloudHostKey struct {
	Keys struct {
		Private render.Text `yaml:"ed25519_private"`
		Public  render.Text `yaml:"ed25519_public"`
	} `yaml:"ssh_keys"`
}

type cloudFile struct {
	Path        render.Text `yaml:"path"`
	Permissions render.Text `yaml:"permissions"`
	Defer       bool        `yaml:"defer,omitempty"`
	Encoding    string      `yaml:"encoding,omitempty"`
	Content     render.Text `yaml:"content"`
}

func (m Machine) cloudInit() ([]provider.File, error) {
	userData, err := m.userData()
	if err != nil {
		return nil, err
	}
	meta, err := render.YAML(metaData{render.Text(m.Self.UUID), render.Text(m.Self.Hostname)})
	if err != nil {
		return nil, err
	}
	network, err := m.networkConfig()
	if err != nil {
		return nil, err
	}
	files := []provider.File{{Name: "user-data", Content: userData}, {Name: "meta-data", Content: meta}}
	if network != nil {
		files = append(files, provider.File{Name: "network-config", Content: network})
	}
	return files, nil
}

func (m Machine) userData() ([]byte, error) {
	entries := m.Profile.FirstBoot.UserData(m.Texts)
	inGuest := slices.ContainsFunc(entries, func(text string) bool { return cloudinit.TypeOf(text).BuildsConfigInGuest() })
	userConfig, parts, err := userParts(entries, inGuest)
	if err != nil {
		return nil, err
	}
	essentials, err := m.essentials(userConfig, inGuest)
	if err != nil {
		return nil, err
	}
	var hostKey cloudHostKey
	hostKey.Keys.Private, hostKey.Keys.Public = render.Text(m.HostKey.Private), render.Text(m.HostKey.Public)
	cloudinit.Take(cloudinit.Get(userConfig, "ssh_keys"), "ed25519_certificate") // It is for another key.

	// cloudmerge.py follows the same rules.
	config := nodeOf(m.cloudConfig(userConfig))
	for _, layer := range []*yaml.Node{essentials.node(), userConfig, nodeOf(hostKey)} {
		if err := cloudinit.Add(config, layer); err != nil {
			return nil, fault.Permanent("cloud_init: %w", err)
		}
	}
	body, err := writeCloudConfig(config)
	if len(parts) == 0 && !m.Capabilities.MultipartUserData {
		return []byte(body), err
	}
	return multipartMessage(append(parts, ownPart(body))), err
}

// userParts returns the user's cloud-configs merged into one, and the other entries as parts.
// If inGuest is true, the cloud-configs are parts too, and the guest merges them.
func userParts(entries []string, inGuest bool) (merged *yaml.Node, parts []mimePart, err error) {
	if merged = emptyMap(); inGuest {
		parts = append(parts, newPart(cloudinit.Handler, "drover-merge.py", mergeHandler))
	}
	for i, text := range entries {
		kind := cmp.Or(cloudinit.TypeOf(text), cloudinit.Config)
		if kind == cloudinit.Config {
			config, err := parseCloudConfig(text)
			if err == nil && inGuest {
				text, err = writeCloudConfig(config)
			} else if err == nil {
				err = cloudinit.Add(merged, config)
			}
			if err != nil {
				return nil, nil, fault.Permanent("cloud_init[%d]: %w", i, err)
			}
			if !inGuest {
				continue
			}
		}
		if parts = append(parts, entryPart(i, kind, text)); inGuest {
			parts = append(parts, endOfEntry)
		}
	}
	return merged, parts, nil
}

// cloudConfig returns Drover's defaults. It leaves out the names if the user gives one, because cloud-init derives each from the other.
func (m Machine) cloudConfig(userConfig *yaml.Node) cloudConfig {
	config, network := cloudConfig{NoFingerprints: true}, m.Record.Network("")
	hostname, fqdn := cloudinit.Get(userConfig, "hostname"), cloudinit.Get(userConfig, "fqdn")
	if cloudinit.IsNull(hostname) && cloudinit.IsNull(fqdn) {
		config.Hostname = render.Text(m.Self.Hostname)
		if network.Domain != "" {
			config.FQDN = render.Text(m.Self.Hostname + "." + network.Domain)
		}
	}
	if cloudinit.IsNull(fqdn) && (hostname == nil || !strings.Contains(hostname.Value, ".")) {
		config.PreferFQDN = new(false)
	}
	if network.Borrowed() || !m.Capabilities.ResolvesHostnames {
		config.ManageEtcHosts = "localhost" // sudo looks up the hostname, and the network's DNS may not know it.
	}
	return config
}

// essentials also modifies userConfig, the user's configuration: it moves any entry for Drover's user into the result.
func (m Machine) essentials(userConfig *yaml.Node, inGuest bool) (*cloudEssentials, error) {
	boot, err := m.firstBoot()
	if err != nil {
		return nil, err
	}
	users, err := m.cloudUsers(userConfig)
	if err != nil {
		return nil, err
	}
	out := &cloudEssentials{Users: users, BootCmd: boot.early}
	if len(m.Profile.FirstBoot.CloudInit) > 0 && m.Texts[m.Profile.FirstBoot.Password] != "" {
		// If this is also the image's default user, cloud-init keeps the image's lock on the password.
		var unlock phase
		unlock.step("password", "usermod", "--unlock", "--", m.Self.User)
		boot.setup = unlock.then(boot.setup)
	}
	if inGuest || cloudinit.Get(userConfig, "runcmd") != nil {
		out.RunCmd = []render.Text{render.Text(guestFiles.Script("firstboot/runcmd.sh"))}
	}

	files := m.finishFiles(boot.finish)
	if len(boot.setup.lines) > 0 {
		files = slices.Insert(files, 0, role.File{Path: setupScriptPath, Mode: 0o700, Content: boot.setup.script()})
	}
	files = append(boot.files, files...)
	for _, f := range m.Profile.FirstBoot.Files {
		files = append(files, role.File{Path: f.Path, Mode: f.Permissions() & 0o777, Content: m.Texts[f.Content]})
	}
	for _, f := range files {
		// A file in a home folder is deferred until the users exist. Otherwise root would own that home folder.
		file := cloudFile{Path: render.Text(f.Path), Permissions: render.Text(fmt.Sprintf("%04o", f.Mode)), Defer: strings.HasPrefix(f.Path, "/home/")}
		if file.Content = render.Text(f.Content); !render.IsPrintable(f.Content) {
			file.Encoding, file.Content = "b64", render.Text(base64.StdEncoding.EncodeToString([]byte(f.Content)))
		}
		out.WriteFiles = append(out.WriteFiles, file)
	}
	return out, nil
}

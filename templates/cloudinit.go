package templates

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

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
	Hostname       render.Text `yaml:"hostname"`
	FQDN           render.Text `yaml:"fqdn,omitempty"`
	PreferFQDN     bool        `yaml:"prefer_fqdn_over_hostname"`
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
	RunCmd     []render.Text `yaml:"runcmd,omitempty"`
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
	userConfig, opaque, err := m.userParts()
	if err != nil {
		return nil, err
	}
	essentials, err := m.essentials(userConfig, len(opaque) > 0)
	if err != nil {
		return nil, err
	}
	var hostKey cloudHostKey
	hostKey.Keys.Private, hostKey.Keys.Public = render.Text(m.HostKey.Private), render.Text(m.HostKey.Public)

	config := nodeOf(m.cloudConfig())
	for _, layer := range []*yaml.Node{nodeOf(essentials), userConfig, nodeOf(hostKey)} {
		if err := add(config, layer, ""); err != nil {
			return nil, fmt.Errorf("cloud_init: %w", err)
		}
	}
	body, err := render.YAML(config)
	if err != nil {
		return nil, err
	}
	body = append([]byte("#cloud-config\n"), body...)
	if len(opaque) == 0 && !m.Capabilities.MultipartUserData {
		return body, nil
	}
	// Drover's part is last, so that a configuration from a Jinja template or an #include cannot replace it.
	return multipartMessage(append(opaque, newPart("text/cloud-config", "drover.yaml", "prepend", string(body))))
}

// userParts returns the user's cloud-configs merged into one, and the parts that are not cloud-configs.
func (m Machine) userParts() (*yaml.Node, []*mimePart, error) {
	merged := &yaml.Node{Kind: yaml.MappingNode}
	var opaque []*mimePart
	for i, ref := range m.Profile.FirstBoot.CloudInit {
		if part := opaquePart(i, m.Texts[ref]); part != nil {
			opaque = append(opaque, part)
			continue
		}
		doc, err := parseCloudConfig(m.Texts[ref])
		if err == nil {
			err = add(merged, doc, "")
		}
		if err != nil {
			return nil, nil, fmt.Errorf("cloud_init[%d]: %w", i, err)
		}
	}
	return merged, opaque, nil
}

func (m Machine) cloudConfig() cloudConfig {
	config := cloudConfig{Hostname: render.Text(m.Self.Hostname), NoFingerprints: true}
	network := m.Record.Network("")
	if network.Domain != "" {
		config.FQDN = render.Text(m.Self.Hostname + "." + network.Domain)
	}
	if network.Borrowed() || !m.Capabilities.ResolvesHostnames {
		config.ManageEtcHosts = "localhost" // sudo looks up the hostname, and the network's DNS may not know it.
	}
	return config
}

// essentials also modifies userConfig, the user's configuration: it moves any entry for Drover's user into the result.
func (m Machine) essentials(userConfig *yaml.Node, opaque bool) (*cloudEssentials, error) {
	boot, err := m.firstBoot()
	if err != nil {
		return nil, err
	}
	users, err := m.cloudUsers(userConfig)
	if err != nil {
		return nil, err
	}
	out := &cloudEssentials{Users: users}
	if len(m.Profile.FirstBoot.CloudInit) > 0 && m.Texts[m.Profile.FirstBoot.Password] != "" {
		// If this is also the image's default user, cloud-init keeps the image's lock on the password.
		var unlock phase
		unlock.step("password", "usermod", "--unlock", "--", m.Self.User)
		boot.setup = unlock.then(boot.setup)
	}
	if opaque || index(userConfig, "runcmd") >= 0 {
		out.RunCmd = []render.Text{render.Text(guestFiles.Script("firstboot/runcmd.sh"))}
	}

	files := []role.File{{Path: finishScriptPath, Mode: 0o700, Content: boot.finish.script()}}
	if len(boot.setup.lines) > 0 {
		files = slices.Insert(files, 0, role.File{Path: setupScriptPath, Mode: 0o700, Content: boot.setup.script()})
	}
	files = append(boot.files, files...)
	for _, f := range m.Profile.FirstBoot.Files {
		files = append(files, role.File{Path: f.Path, Mode: f.Mode & 0o777, Content: m.Texts[f.Content]})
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

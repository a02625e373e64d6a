package templates

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/drover-vm/drover/internal/provider"
)

// cloud-init runs this folder's files once for each instance, by name. The user's runcmd is "runcmd" there.
const (
	setupScriptPath  = "/var/lib/cloud/instance/scripts/00-drover-setup"
	finishScriptPath = "/var/lib/cloud/instance/scripts/zz-drover-finish"
)

type metaData struct {
	// InstanceID never changes, since a new one means a first boot again.
	InstanceID text `yaml:"instance-id"`
	Hostname   text `yaml:"local-hostname"`
}

// cloudConfig is what the user's parts are added to.
type cloudConfig struct {
	Hostname       text   `yaml:"hostname"`
	FQDN           text   `yaml:"fqdn,omitempty"`
	PreferFQDN     bool   `yaml:"prefer_fqdn_over_hostname"`
	ManageEtcHosts string `yaml:"manage_etc_hosts,omitempty"`
	NoFingerprints bool   `yaml:"no_ssh_fingerprints"`
	SSH            struct {
		EmitKeys bool `yaml:"emit_keys_to_console"`
	} `yaml:"ssh"`
}

// cloudEssentials is what no part can change. Its lists come before the user's.
type cloudEssentials struct {
	Users      []*yaml.Node `yaml:"users"`
	WriteFiles []cloudFile  `yaml:"write_files"`
	RunCmd     []text       `yaml:"runcmd,omitempty"`
}

// cloudHostKey also keeps cloud-init from generating any key.
type cloudHostKey struct {
	Keys struct {
		Private text `yaml:"ed25519_private"`
		Public  text `yaml:"ed25519_public"`
	} `yaml:"ssh_keys"`
}

type cloudFile struct {
	Path        text   `yaml:"path"`
	Permissions text   `yaml:"permissions"`
	Defer       bool   `yaml:"defer,omitempty"`
	Encoding    string `yaml:"encoding,omitempty"`
	Content     text   `yaml:"content"`
}

func (m Machine) cloudInit() ([]provider.File, error) {
	userData, err := m.userData()
	if err != nil {
		return nil, err
	}
	meta, err := marshalYAML(metaData{text(m.Self.UUID), text(m.Self.Hostname)})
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
	theirs, foreign, err := m.userParts()
	if err != nil {
		return nil, err
	}
	essentials, err := m.essentials(theirs, len(foreign) > 0)
	if err != nil {
		return nil, err
	}
	var hostKey cloudHostKey
	hostKey.Keys.Private, hostKey.Keys.Public = text(m.HostKey.Private), text(m.HostKey.Public)

	config := nodeOf(m.cloudConfig())
	for _, layer := range []*yaml.Node{nodeOf(essentials), theirs, nodeOf(hostKey)} {
		if err := add(config, layer, ""); err != nil {
			return nil, fmt.Errorf("cloud_init: %w", err)
		}
	}
	body, err := marshalYAML(config)
	if err != nil {
		return nil, err
	}
	body = append([]byte("#cloud-config\n"), body...)
	if len(foreign) == 0 && m.Self.Server == nil {
		return body, nil
	}
	// Drover's part is last, so that no configuration that a template or an include yields can replace it.
	return multipartMessage(append(foreign, newPart("text/cloud-config", "drover.yaml", "prepend", string(body))))
}

// userParts returns the sum of the user's cloud-configs, and the other parts.
func (m Machine) userParts() (*yaml.Node, []*mimePart, error) {
	sum := &yaml.Node{Kind: yaml.MappingNode}
	var foreign []*mimePart
	for i, ref := range m.Profile.FirstBoot.CloudInit {
		if part := foreignPart(i, m.Texts[ref]); part != nil {
			foreign = append(foreign, part)
			continue
		}
		doc, err := parseCloudConfig(m.Texts[ref])
		if err == nil {
			err = add(sum, doc, "")
		}
		if err != nil {
			return nil, nil, fmt.Errorf("cloud_init[%d]: %w", i, err)
		}
	}
	return sum, foreign, nil
}

func (m Machine) cloudConfig() cloudConfig {
	config := cloudConfig{Hostname: text(m.Self.Hostname), NoFingerprints: true}
	network := m.Record.Network("")
	if network.Domain != "" {
		config.FQDN = text(m.Self.Hostname + "." + network.Domain)
	}
	if network.Borrowed() || m.Self.Server != nil {
		config.ManageEtcHosts = "localhost" // no DNS may know the name, and sudo looks it up
	}
	return config
}

// essentials takes Drover's user out of the user's configuration, if it is there.
func (m Machine) essentials(theirs *yaml.Node, foreign bool) (*cloudEssentials, error) {
	boot, err := m.firstBoot()
	if err != nil {
		return nil, err
	}
	users, err := m.cloudUsers(theirs)
	if err != nil {
		return nil, err
	}
	out := &cloudEssentials{Users: users}
	if len(m.Profile.FirstBoot.CloudInit) > 0 && m.Texts[m.Profile.FirstBoot.Password] != "" {
		// If the user is also the image's default one, the image's lock on its password wins in cloud-init.
		var unlock phase
		unlock.step("password", "usermod", "--unlock", "--", m.Self.User)
		boot.setup = unlock.then(boot.setup)
	}
	if foreign || index(theirs, "runcmd") >= 0 {
		out.RunCmd = []text{text(script("firstboot/runcmd.sh"))}
	}

	files := []guestFile{{finishScriptPath, 0o700, boot.finish.script()}}
	if len(boot.setup.lines) > 0 {
		files = slices.Insert(files, 0, guestFile{setupScriptPath, 0o700, boot.setup.script()})
	}
	files = append(boot.files, files...)
	for _, f := range m.Profile.FirstBoot.Files {
		files = append(files, guestFile{f.Path, f.Mode & 0o777, m.Texts[f.Content]})
	}
	for _, f := range files {
		// Written before its user exists, a file would leave the home folder to root.
		file := cloudFile{Path: text(f.path), Permissions: text(fmt.Sprintf("%04o", f.mode)), Defer: strings.HasPrefix(f.path, "/home/")}
		if file.Content = text(f.content); !legible(f.content) {
			file.Encoding, file.Content = "b64", text(base64.StdEncoding.EncodeToString([]byte(f.content)))
		}
		out.WriteFiles = append(out.WriteFiles, file)
	}
	return out, nil
}

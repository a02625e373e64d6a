package guest

import (
	"encoding/base64"
	"path"
	"slices"
	"strconv"

	"go.yaml.in/yaml/v3"

	"github.com/drover-vm/drover/internal/tree"
	"github.com/drover-vm/drover/templates"
)

// SeededCommands returns the entries of `run` that the guest's seed had.
func (c *Client) SeededCommands() (commands []string, err error) {
	for {
		command, err := c.ReadFile(path.Join(templates.SeededCommandsFolder, strconv.Itoa(len(commands))), 1<<30)
		if err != nil {
			return commands, ignoreNotExist(err)
		}
		commands = append(commands, command)
	}
}

// mergedUserData is where cloud-init keeps the configuration that it has applied.
const mergedUserData = "/var/lib/cloud/instance/cloud-config.txt"

// NoteSeededFiles writes a manifest for each of the paths that the guest's seed has written. A transfer of the same content then
// only sets the mode and the owner, and keeps what the guest has changed since. Ignition keeps no copy of its config, so nothing is noted there.
func (c *Client) NoteSeededFiles(paths []string) error {
	return c.withFiles(func(f *rootFiles) error {
		text, err := f.read(mergedUserData)
		if err != nil {
			return err
		}
		manifests, err := f.listManifests()
		for name, content := range seededFiles(text) {
			if err == nil && slices.Contains(paths, name) && !manifests[manifestName(name)] {
				entry := sentEntry{State: sent, Content: tree.OfText(content).Digest, Owner: ownerToSet}
				err = f.put(f.manifestPath(name), entry.line("."), 0o600)
			}
		}
		return err
	})
}

func seededFiles(cloudConfig string) map[string]string {
	var config struct {
		Files []struct{ Path, Encoding, Content string } `yaml:"write_files"`
	}
	_ = yaml.Unmarshal([]byte(cloudConfig), &config) // An entry of the user's may have another form. Drover's own are still read.
	files := map[string]string{}
	for _, file := range config.Files {
		if files[file.Path] = file.Content; file.Encoding == "b64" {
			content, _ := base64.StdEncoding.DecodeString(file.Content)
			files[file.Path] = string(content)
		}
	}
	return files
}

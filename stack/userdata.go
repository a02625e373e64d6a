package stack

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/drover-vm/drover/internal/cloudinit"
)

// cloudConfig is a checked cloud-config, and the part of a file that it is in.
type cloudConfig struct {
	root *yaml.Node
	part cloudinit.Part
}

// readUserData checks a file under `cloud_init`.
func (d *document) readUserData(data string) (err error) {
	if cloudinit.IsGzip(data) {
		if data, err = cloudinit.Gunzip(data); err != nil {
			return err
		}
	}
	if d.Text, err = decodeText([]byte(data)); err != nil {
		return err
	}
	// In a file with Unix line ends, a carriage return is data, as in a script that runs `tr -d '^M'`.
	if strings.Contains(data, "\r") && strings.Count(data, "\n") > strings.Count(data, "\r\n") && utf8.ValidString(data) {
		d.Exact = strings.TrimPrefix(data, "\ufeff")
	}
	if strings.TrimSpace(d.Text) == "" {
		d.warn(&cloudinit.Finding{Message: "the file is empty"})
		return nil
	}
	whole := cloudinit.Part{Type: cloudinit.TypeOf(d.Text), Body: d.Text, Line: 1}
	switch whole.Type {
	case "":
		if line := lineOf(d.Text, func(s string) bool { return cloudinit.TypeOf(s) == cloudinit.Config }); line > 0 {
			return &syntaxError{line, "cloud-init would ignore the file, because this header is not its first line: remove what is above it"}
		}
		return errors.New("cloud-init would ignore it: start it with #cloud-config, #! and an interpreter, or another of cloud-init's headers")
	case cloudinit.Message:
		parts, err := cloudinit.MessageParts(d.Text)
		return cmp.Or(err, d.readParts(parts))
	}
	if why := whole.Unusable(); why != nil {
		return why
	}
	if err = d.readPart(whole); whole.Type == cloudinit.Config && len(d.configs) > 0 {
		d.plain = d.configs[0].root
		d.mergeRule = cloudinit.TakeMergeRules(d.plain)
	}
	return err
}

// readParts checks the parts of a MIME message or an archive.
func (d *document) readParts(parts []cloudinit.Part) error {
	for _, part := range parts {
		if part.Name != "" && part.Type != cloudinit.Config {
			d.namedParts = append(d.namedParts, part)
		}
		if why := part.Unusable(); why != nil {
			d.warn(inFile(part, why))
		} else if err := d.readPart(part); err != nil {
			return err
		}
	}
	return nil
}

// These match the code of a Jinja template, if it is on one line.
var (
	jinjaValue     = regexp.MustCompile(`\{\{.*?\}\}`)
	jinjaStatement = regexp.MustCompile(`\{%.*?%\}|\{#.*?#\}`)
)

func (d *document) readPart(part cloudinit.Part) error {
	switch part.Type {
	case cloudinit.Config:
		root, warnings, err := parseForCloudInit(part.Body)
		if root != nil && root.Kind != yaml.MappingNode && part.Body != d.Text { // cloud-init goes on to the other parts.
			d.warn(inFile(part, &cloudinit.Finding{Line: root.Line, Message: "cloud-init ignores this part, because it is not a YAML map of keys"}))
		} else if root != nil {
			err = d.addConfig(root, part, warnings)
		}
		if err != nil {
			return inFile(part, err)
		}
	case cloudinit.Archive:
		var parts []cloudinit.Part
		root, _, err := parseForCloudInit(part.Body)
		if err == nil {
			parts, err = cloudinit.ArchiveParts(root)
		}
		if err != nil {
			return inFile(part, err)
		}
		for i := range parts {
			parts[i].Line, parts[i].Encoded = part.LineInFile(parts[i].Line), parts[i].Encoded || part.Encoded
		}
		return d.readParts(parts)
	case cloudinit.Jinja:
		// Only the guest can render a template. But its keys can usually be read without its code, which is enough for the warnings.
		_, rest, _ := strings.Cut(part.Body, "\n")
		root, _, err := parseForCloudInit(jinjaStatement.ReplaceAllString(jinjaValue.ReplaceAllString(part.Body, "value"), ""))
		if err == nil && root != nil && cloudinit.TypeOf(rest) == cloudinit.Config && cloudinit.Normalize(root) == nil {
			d.configs = append(d.configs, cloudConfig{root, part})
		}
	}
	return nil
}

func (d *document) addConfig(root *yaml.Node, part cloudinit.Part, warnings []*cloudinit.Finding) error {
	if err := cloudinit.Normalize(root); err != nil {
		return err
	}
	for _, warning := range warnings {
		d.warn(inFile(part, warning))
	}
	d.configs = append(d.configs, cloudConfig{root, part})
	return nil
}

// inFile moves an error from a line of a part's body to the line of the file.
func inFile(part cloudinit.Part, err error) *cloudinit.Finding {
	f := findingOf(err)
	if f.Line == 0 && part.Line == 1 {
		return f
	}
	return &cloudinit.Finding{Line: part.LineInFile(f.Line), Message: f.Message}
}

// checkUserData checks a machine's entries of `cloud_init` against each other, and against what Drover sets up.
func (c *checker) checkUserData(ms machineSet) {
	s := ms.settings
	login := cloudinit.Login{
		User: s.User, Password: ms.node.has("password"), SSHPassword: s.SSHPassword, Files: append(slices.Collect(maps.Keys(s.Files)), EnvPath),
	}
	var entries []*node
	names := map[string]*node{}
	for i, n := range ms.node.at("cloud_init").entries() {
		d := c.loaded[n].document
		if d == nil {
			continue
		}
		entries = append(entries, n)
		for _, config := range d.configs {
			for _, conflict := range login.Conflicts(config.root) {
				c.inDocument(&c.warnings, n, d, inFile(config.part, conflict))
			}
		}
		if i > 0 && d.mergeRule != nil {
			c.inDocument(&c.warnings, n, d, d.mergeRule)
		}
		for _, part := range d.namedParts {
			if earlier := names[part.Name]; earlier != nil && earlier != n {
				c.inDocument(&c.warnings, n, d, &cloudinit.Finding{Line: part.Line, Message: fmt.Sprintf(
					"%s also has a part named %q, and cloud-init keeps only one script of each name: rename one", earlier.key(), truncate(part.Name))})
			}
			names[part.Name] = n
		}
	}
	c.checkMergeable(entries)
}

// checkMergeable checks that the plain cloud-configs can be added up. Many machines may have the same entries, so it remembers each list.
func (c *checker) checkMergeable(entries []*node) {
	id := fmt.Sprint(entries)
	if len(entries) < 2 || c.summed[id] {
		return
	}
	c.summed[id] = true
	sum := &yaml.Node{Kind: yaml.MappingNode}
	for _, n := range entries {
		if d := c.loaded[n].document; d.plain != nil {
			if err := cloudinit.Add(sum, d.plain); err != nil {
				c.inDocument(&c.problems, n, d, err)
			}
		}
	}
}

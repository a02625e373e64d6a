package stack

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// ErrNoName means that neither the files nor the options give the stack's name.
var ErrNoName = errors.New("no stack is named")

var providerKeys = []string{"libvirt", "openstack"}

// Locate reads only the keys that say where a stack is: Name, Libvirt, OpenStack, SSH, and the inventory's Path and Format.
// It ignores problems in other keys. If Options.Files is empty, DefaultFile does not have to exist.
//
// If the stack has no name, the error wraps ErrNoName. The returned Stack still says which hypervisor to use.
func Locate(o Options) (*Stack, error) {
	l, err := newLoader()
	if err != nil {
		return nil, err
	}
	var layers []*node
	for _, name := range o.files() {
		layers = append(layers, l.locationLayer(name, o))
	}
	// If --name selects a different stack than the file in this folder, ignore the file's inventory.
	// Otherwise `down --name other` would treat that inventory as the other stack's.
	if written := layers[0].at("name").text(); len(o.Files) == 0 && o.Name != "" && written != "" && written != o.Name {
		keepKeys(layers[0], "libvirt", "openstack", "ssh")
	}
	layers = append(layers, l.flagLayers(o)...)
	for _, layer := range layers {
		keepKeys(layer, "name", "libvirt", "openstack", "ssh", "inventory")
		keepKeys(layer.at("inventory"), "path", "format")
		dropKey(layer.at("libvirt"), "gateway")
	}
	s := l.location(l.combine(layers))

	// Keep the problems in the name and the URI, because they could send a command to the wrong stack.
	problems := slices.DeleteFunc(l.problems, func(p Problem) bool {
		top, _, _ := strings.Cut(p.Key, ".")
		flag := strings.HasPrefix(p.File, "--")
		matters := top == "" || top == "name" && (flag || o.Name == "") ||
			closestMatch(top, providerKeys) != "" && (flag || o.URI == "")
		return !matters
	})
	switch {
	case len(problems) > 0:
		return nil, inOrder(problems, o.files())
	case s.Name == "":
		return s, fmt.Errorf("%w: pass --name, or run `drover init` to write a stack file; `drover list` shows the existing stacks", ErrNoName)
	}
	return s, nil
}

// keepKeys removes all other keys from n. It keeps a misspelled `libvirt` or `openstack`, so that the mistake is reported.
func keepKeys(n *node, keys ...string) {
	if n != nil {
		n.children = slices.DeleteFunc(n.children, func(child *node) bool {
			return !slices.Contains(keys, child.name) && !slices.Contains(providerKeys, closestMatch(child.name, keys))
		})
	}
}

func (l *loader) locationLayer(name string, o Options) *node {
	root, text, err := readText(name)
	var raw *yaml.Node
	if err == nil {
		raw, err = parseYAML(text)
	}
	switch {
	case err == nil:
		if raw != nil && raw.Kind == yaml.MappingNode {
			raw = locationKeys(raw)
		}
		l.fileLayer(root, raw)
	case len(o.Files) == 0 && (isNotExist(err) || o.Name != "" && o.URI != ""):
	default:
		l.reportUnreadable(root, err)
	}
	return root
}

// locationKeys removes `groups`, `defaults` and the x-* keys, so that their size and nesting cannot exceed a limit.
func locationKeys(raw *yaml.Node) *yaml.Node {
	out := *raw
	out.Content = nil
	for pair := range slices.Chunk(raw.Content, 2) {
		if key := pair[0].Value; key != "groups" && key != "defaults" && !strings.HasPrefix(key, "x-") {
			out.Content = append(out.Content, pair...)
		}
	}
	return &out
}

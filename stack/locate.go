package stack

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// ErrNoName says that neither a file nor the options name a stack.
var ErrNoName = errors.New("no stack is named")

var providerKeys = []string{"libvirt", "openstack"}

// Locate reads only where a stack lives: Name, Libvirt, OpenStack, SSH, and the inventory's Path and Format. Faults
// in other keys don't matter. With no Files in the options, DefaultFile need not exist.
//
// If nothing names the stack, the error wraps ErrNoName and the Stack still says which hypervisor to use.
func Locate(o Options) (*Stack, error) {
	l, err := newLoader()
	if err != nil {
		return nil, err
	}
	var layers []*node
	for _, name := range o.files() {
		layers = append(layers, l.locationLayer(name, o))
	}
	// `down --name other` must not take this folder's inventory for that stack's.
	if written := layers[0].at("name").text(); len(o.Files) == 0 && o.Name != "" && written != "" && written != o.Name {
		keepKeys(layers[0], "libvirt", "openstack", "ssh")
	}
	layers = append(layers, l.flagLayers(o)...)
	for _, layer := range layers {
		keepKeys(layer, "name", "libvirt", "openstack", "ssh", "inventory")
		keepKeys(layer.at("inventory"), "path", "format")
	}
	s := l.location(l.combine(layers))

	// A fault in the name or the URI could send a command to the wrong stack.
	problems := slices.DeleteFunc(l.problems, func(p Problem) bool {
		top, _, _ := strings.Cut(p.Key, ".")
		flag := strings.HasPrefix(p.File, "--")
		matters := top == "" || top == "name" && (flag || o.Name == "") ||
			nearest(top, providerKeys) != "" && (flag || o.URI == "")
		return !matters
	})
	switch {
	case len(problems) > 0:
		return nil, inOrder(problems, o.files())
	case s.Name == "":
		return s, fmt.Errorf("%w: pass --name, or run `drover init` to write a stack file", ErrNoName)
	}
	return s, nil
}

// keepKeys drops the other keys of n, except for a misspelling of a provider's.
func keepKeys(n *node, keys ...string) {
	if n != nil {
		n.kids = slices.DeleteFunc(n.kids, func(kid *node) bool {
			return !slices.Contains(keys, kid.name) && !slices.Contains(providerKeys, nearest(kid.name, keys))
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
	case len(o.Files) == 0 && (absent(err) || o.Name != "" && o.URI != ""):
	default:
		l.unreadable(root, err)
	}
	return root
}

// locationKeys leaves out the bulk of a file, so that its size and nesting don't matter.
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

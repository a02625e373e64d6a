package stack

import (
	"encoding/csv"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// readText returns the text of a stack file, and the node that stands for the whole of it.
func readText(name string) (*node, string, error) {
	root := &node{kind: mapping, source: &source{name: name}}
	path, err := filepath.Abs(resolve(".", name))
	if err != nil {
		return root, "", err
	}
	root.source.dir = filepath.Dir(path)
	data, err := readFile(path)
	if err != nil {
		return root, "", err
	}
	text, err := decodeText(data)
	return root, text, err
}

// unreadable reports a file that cannot be read or parsed.
func (l *loader) unreadable(root *node, err error) {
	var syntax *syntaxError
	switch {
	case absent(err):
		l.halt(root, "there is no such file: run `drover init` to write one, or name another with -f")
	case errors.As(err, &syntax):
		l.halt(&node{source: root.source, line: syntax.line}, "%s", syntax.cause)
	default:
		l.halt(root, "%v", err)
	}
}

// fileLayer fills root from a file's YAML, which may be nil.
func (l *loader) fileLayer(root *node, raw *yaml.Node) {
	if raw == nil {
		return
	}
	if root.line = raw.Line; raw.Kind != yaml.MappingNode {
		l.halt(root, "a stack file is a map of `key: value` lines, such as name and groups")
		return
	}
	l.expand(root, raw, 0)
}

// flagLayers returns a layer for each flag, the strongest last.
func (l *loader) flagLayers(o Options) []*node {
	var layers []*node
	for _, set := range o.Set {
		root := l.flagRoot("--set")
		path, value, ok := strings.Cut(set, "=")
		// A key that holds a dot goes in double quotes, as a field of CSV does.
		reader := csv.NewReader(strings.NewReader(path))
		reader.Comma = '.'
		keys, err := reader.Read()
		if !ok || err != nil || slices.Contains(keys, "") || len(keys) > maxDepth {
			l.add(&l.problems, root, `write path.to.key=value, with "quotes" around a key that holds a dot`)
			continue
		}
		raw := &yaml.Node{Kind: yaml.ScalarNode, Value: value}
		if value != "null" && raw.ShortTag() == "!!null" {
			raw.Tag = "!!str" // YAML has other spellings of null, such as ~ and nothing
		} else if strings.IndexAny(value, `[{"'`) == 0 {
			if raw, err = parseYAML(value); err != nil {
				l.problem(root.descend(keys), "a value that starts with a bracket or a quote must be YAML")
				continue
			}
		}
		l.expand(root.descend(keys), raw, len(keys))
		layers = append(layers, root)
	}
	for _, flag := range []struct {
		name, value string
		keys        []string
	}{{"--name", o.Name, []string{"name"}}, {"--uri", o.URI, []string{"libvirt", "uri"}}} {
		if flag.value != "" {
			layers = append(layers, l.textLayer(flag.name, flag.value, flag.keys...))
		}
	}
	return layers
}

func (l *loader) flagRoot(name string) *node {
	return &node{kind: mapping, source: &source{name: name, dir: l.workDir}}
}

func (l *loader) textLayer(name, text string, keys ...string) *node {
	root := l.flagRoot(name)
	l.expand(root.descend(keys), &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}, 0)
	return root
}

// descend makes a map for each key, and returns the node for the last one's value.
func (n *node) descend(keys []string) *node {
	for _, key := range keys {
		kid := &node{source: n.source, parent: n, name: key}
		n.kind, n.kids = mapping, []*node{kid}
		n = kid
	}
	return n
}

// combine checks each layer and merges it over those before.
func (l *loader) combine(layers []*node) *node {
	merged := &node{kind: mapping, source: layers[0].source}
	for _, layer := range layers {
		l.conform(layer, fileType, field{})
		l.checkRemovals(merged.at("groups"), layer.at("groups"))
		merged.kids = l.mergeKeys(merged.kids, layer.kids)
	}
	return merged
}

// checkRemovals refuses a null group or machine that removes nothing: it is a slip, or was meant as {}.
func (l *loader) checkRemovals(before, now *node) {
	if now == nil {
		return
	}
	earlier := map[string]*node{}
	if before != nil {
		for _, kid := range before.kids {
			earlier[kid.name] = kid
		}
	}
	for _, kid := range now.kids {
		if kid.kind == null && earlier[kid.name] == nil {
			l.problem(kid, "is null, but no earlier file gives it: write {} for one with no keys of its own")
		}
		l.checkRemovals(earlier[kid.name].at("machines"), kid.at("machines"))
	}
}

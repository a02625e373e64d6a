package stack

import (
	"encoding/csv"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// readText returns an empty root node for a stack file, and the file's text.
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

// reportUnreadable reports a file that cannot be read or parsed.
func (l *loader) reportUnreadable(root *node, err error) {
	switch syntax, isSyntax := errors.AsType[*syntaxError](err); {
	case isNotExist(err):
		l.halt(root, "there is no such file: run `drover init` to write one, or name another with -f")
	case isSyntax:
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

// flagLayers returns a layer (a tree of keys to merge) for each flag. A later layer overrides an earlier one.
func (l *loader) flagLayers(o Options) []*node {
	var layers []*node
	for _, set := range o.Set {
		root := l.flagRoot("--set")
		path, value, ok := strings.Cut(set, "=")
		// A key that contains a dot is written in double quotes, so a CSV reader can split the path.
		reader := csv.NewReader(strings.NewReader(path))
		reader.Comma = '.'
		keys, err := reader.Read()
		if !ok || err != nil || slices.Contains(keys, "") || len(keys) > maxDepth {
			l.add(&l.problems, root, `write path.to.key=value, with "quotes" around a key that contains a dot`)
			continue
		}
		raw := &yaml.Node{Kind: yaml.ScalarNode, Value: value}
		if value != "null" && raw.ShortTag() == "!!null" {
			raw.Tag = "!!str" // only `null` removes a key, although YAML also reads ~ and an empty value as null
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

// descend creates a nested map for each key, and returns the node for the value of the last key.
func (n *node) descend(keys []string) *node {
	for _, key := range keys {
		child := &node{source: n.source, parent: n, name: key}
		n.kind, n.children = mapping, []*node{child}
		n = child
	}
	return n
}

// combine checks each layer, and merges it over the earlier layers.
func (l *loader) combine(layers []*node) *node {
	merged := &node{kind: mapping, source: layers[0].source}
	for _, layer := range layers {
		l.conform(layer, fileType, field{})
		l.checkRemovals(merged.at("groups"), layer.at("groups"))
		merged.children = l.mergeKeys(merged.children, layer.children)
	}
	return merged
}

// checkRemovals refuses a group or machine that is null, if no earlier file defines it.
// Its name is misspelled, or the user meant {}.
func (l *loader) checkRemovals(before, now *node) {
	if now == nil {
		return
	}
	earlier := map[string]*node{}
	if before != nil {
		for _, child := range before.children {
			earlier[child.name] = child
		}
	}
	for _, child := range now.children {
		if child.kind == null && earlier[child.name] == nil {
			l.problem(child, "is null, but no earlier file defines it: to define it with no keys of its own, write {}")
		}
		l.checkRemovals(earlier[child.name].at("machines"), child.at("machines"))
	}
}

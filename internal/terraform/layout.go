package terraform

import (
	"errors"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/drover-vm/drover/internal/cloudinit"
	"github.com/drover-vm/drover/templates/render"
)

// named is a map that keeps its order.
type named[T any] []entry[T]

type entry[T any] struct {
	name  string
	value T
}

func (n *named[T]) add(name string, value T) { *n = append(*n, entry[T]{name, value}) }

// MarshalYAML implements yaml.Marshaler.
func (n named[T]) MarshalYAML() (any, error) {
	out := &yaml.Node{Kind: yaml.MappingNode}
	for _, e := range n {
		key, value := &yaml.Node{}, &yaml.Node{}
		if err := errors.Join(key.Encode(e.name), value.Encode(e.value)); err != nil {
			return nil, err
		}
		out.Content = append(out.Content, key, value)
	}
	return out, nil
}

// text returns the file as a person would write it: shared settings appear once, and short lists and maps take one line.
func (f *stackFile) text(heading string) ([]byte, error) {
	root := &yaml.Node{}
	if err := root.Encode(f); err != nil {
		return nil, err
	}
	groups := values(cloudinit.Get(root, "groups"))
	for _, group := range groups {
		if machines := cloudinit.Get(group, "machines"); machines != nil {
			group.Content = slices.Insert(group.Content, len(group.Content)-2, hoist(values(machines), 0)...)
		}
	}
	if len(groups) > 1 {
		if shared := hoist(groups, 0); len(shared) > 0 {
			groupsKey := slices.Index(root.Content, cloudinit.Get(root, "groups")) - 1
			root.Content = slices.Insert(root.Content, groupsKey, scalar("defaults"), mapping(shared))
		}
	}
	for _, value := range values(root) {
		fold(value)
		value.Style = 0
	}
	root.HeadComment = heading
	return render.YAML(root)
}

// identityKeys identify particular machines, so they never move up to a group or to `defaults`.
var identityKeys = []string{"count", "machines", "mac", "address", "address_offset", "nics"}

// hoist removes the entries that the maps can inherit from the level above, and returns them as alternating keys and values. A
// scalar moves up if most maps have the same value, because the others override it. A list or a map moves up only if it is the same
// in all, because inherited lists and maps are merged.
func hoist(maps []*yaml.Node, depth int) []*yaml.Node {
	var shared []*yaml.Node
	for pair := range slices.Chunk(slices.Clone(maps[0].Content), 2) {
		key := pair[0].Value
		var all []*yaml.Node
		for _, m := range maps {
			all = append(all, cloudinit.Get(m, key))
		}
		if slices.Contains(all, nil) || depth == 0 && slices.Contains(identityKeys, key) {
			continue
		}
		common, count := mostCommon(all, yamlText)
		allScalars := !slices.ContainsFunc(all, func(n *yaml.Node) bool { return n.Kind != yaml.ScalarNode })
		switch {
		case count == len(all) || allScalars && 2*count > len(all):
			shared = append(shared, pair[0], common)
			for i, m := range maps {
				if yamlText(all[i]) == yamlText(common) {
					cloudinit.Take(m, key)
				}
			}
		case key == "roles" && depth == 0 || depth == 1:
			if inner := hoist(all, depth+1); len(inner) > 0 {
				shared = append(shared, pair[0], mapping(inner))
				for i, m := range maps {
					if len(all[i].Content) == 0 {
						cloudinit.Take(m, key)
					}
				}
			}
		}
	}
	return shared
}

// mostCommon returns an item whose key is the most frequent, and how many have that key.
func mostCommon[T any, K comparable](items []T, key func(T) K) (best T, most int) {
	counts := map[K]int{}
	for _, item := range items {
		k := key(item)
		if counts[k]++; counts[k] > most {
			best, most = item, counts[k]
		}
	}
	return best, most
}

// fold puts each short list or map on one line, and returns the length of that line.
func fold(n *yaml.Node) int {
	const longest = 72
	length := len(n.Value) + 2
	if strings.Contains(n.Value, "\n") {
		length += longest
	}
	for _, part := range n.Content {
		length += fold(part)
	}
	if n.Kind != yaml.ScalarNode && length <= longest {
		n.Style = yaml.FlowStyle
	}
	return length
}

func yamlText(n *yaml.Node) string {
	if n.Kind == yaml.ScalarNode {
		return n.Value
	}
	text, _ := yaml.Marshal(n) // a node that came from Encode always marshals
	return string(text)
}

func scalar(text string) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Value: text} }

func mapping(content []*yaml.Node) *yaml.Node {
	return &yaml.Node{Kind: yaml.MappingNode, Content: content}
}

func values(m *yaml.Node) []*yaml.Node {
	var all []*yaml.Node
	for pair := range slices.Chunk(m.Content, 2) {
		all = append(all, pair[1])
	}
	return all
}

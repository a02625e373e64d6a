package templates

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/templates/render"
)

// cloud-init reads YAML 1.1, where `yes`, `0644` and `12:30` are not strings. So the user's documents are kept as
// yaml.Node, which writes plain scalars back unchanged. Drover's own strings are render.Text, which quotes them.

// nodeOf encodes one of this package's own types, which cannot fail.
func nodeOf[T any](value T) *yaml.Node {
	var n yaml.Node
	if err := n.Encode(value); err != nil {
		panic(err)
	}
	return flatten(&n)
}

// flatten returns a copy with no anchors, merge keys or comments, which can be edited and joined to other documents.
func flatten(n *yaml.Node) *yaml.Node {
	switch n.Kind {
	case yaml.AliasNode:
		return flatten(n.Alias)
	case yaml.ScalarNode:
		if n.Tag == "!!str" && (n.Style != 0 || strings.Contains(n.Value, "\n")) {
			return render.Text(n.Value).Node()
		}
		return &yaml.Node{Kind: n.Kind, Tag: n.Tag, Style: n.Style, Value: n.Value}
	}
	out := &yaml.Node{Kind: n.Kind}
	for _, child := range n.Content {
		out.Content = append(out.Content, flatten(child))
	}
	if at := index(out, "<<"); n.Kind == yaml.MappingNode && at >= 0 && out.Content[at].Tag == "!!merge" {
		sources := []*yaml.Node{out.Content[at+1]}
		if sources[0].Kind == yaml.SequenceNode {
			sources = sources[0].Content
		}
		out.Content = slices.Delete(out.Content, at, at+2)
		for _, source := range sources {
			fill(out, source)
		}
	}
	return out
}

// index returns the position of a key in a map's content, or -1.
func index(mapping *yaml.Node, key string) int {
	for i := 0; mapping.Kind == yaml.MappingNode && i < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return i
		}
	}
	return -1
}

// take removes a key from a map, and returns its value. It returns nil if the key was absent or null.
func take(mapping *yaml.Node, key string) *yaml.Node {
	at := index(mapping, key)
	if at < 0 {
		return nil
	}
	value := mapping.Content[at+1]
	mapping.Content = slices.Delete(mapping.Content, at, at+2)
	if value.Tag == "!!null" {
		return nil
	}
	return value
}

// positions maps each key of a map to the position of its value.
func positions(mapping *yaml.Node) map[string]int {
	at := map[string]int{}
	for i := 0; i < len(mapping.Content); i += 2 {
		at[mapping.Content[i].Value] = i + 1
	}
	return at
}

// fill copies into mapping each key of from that mapping does not have.
func fill(mapping, from *yaml.Node) {
	at := positions(mapping)
	for pair := range slices.Chunk(from.Content, 2) {
		if at[pair[0].Value] == 0 {
			mapping.Content = append(mapping.Content, pair...)
		}
	}
}

var kindNames = map[yaml.Kind]string{yaml.ScalarNode: "a single value", yaml.SequenceNode: "a list", yaml.MappingNode: "a map"}

// add merges a later node into an earlier one: lists append, maps merge, a value replaces, and null changes nothing.
func add(earlier, later *yaml.Node, path string) error {
	switch {
	case later.Tag == "!!null":
	case earlier.Tag == "!!null", earlier.Kind == yaml.ScalarNode && later.Kind == yaml.ScalarNode:
		*earlier = *later
	case earlier.Kind != later.Kind:
		return fault.Permanent("%s is %s, which cannot be added to %s", path, kindNames[later.Kind], kindNames[earlier.Kind]).
			Try("write it as %s", kindNames[earlier.Kind])
	case earlier.Kind == yaml.SequenceNode:
		earlier.Content = append(earlier.Content, later.Content...)
	default:
		at := positions(earlier)
		for pair := range slices.Chunk(later.Content, 2) {
			key := pair[0].Value
			if at[key] == 0 {
				earlier.Content = append(earlier.Content, pair...)
			} else if err := add(earlier.Content[at[key]], pair[1], strings.TrimPrefix(path+"."+key, ".")); err != nil {
				return err
			}
		}
	}
	return nil
}

package stack

import (
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
)

// source is a file or a flag that gives keys.
type source struct {
	name string
	// dir is absolute. Relative paths start there.
	dir string
}

type kind int

const (
	null kind = iota
	scalar
	list
	mapping
)

// node is a YAML value with its aliases expanded, which remembers where it was written.
// Merging shares nodes, so a problem with an inherited key points at the line that gave it.
type node struct {
	kind   kind
	source *source
	line   int
	parent *node
	// name is the key, or the index in a list.
	name string
	raw  *yaml.Node
	kids []*node

	// value is a scalar as its key's type.
	value reflect.Value
	// bad marks a value that has been reported, so that nothing more is said about it.
	bad bool
	// appends marks a list that merging extends, and whole a map that it replaces.
	appends, whole bool
	// fresh marks a value that follows a null: it inherits nothing.
	fresh bool
}

// at follows keys down from n. It returns nil for a key that is absent or null.
func (n *node) at(keys ...string) *node {
	for _, key := range keys {
		if n == nil {
			return nil
		}
		i := slices.IndexFunc(n.kids, func(kid *node) bool { return kid.name == key })
		if i < 0 || n.kids[i].kind == null {
			return nil
		}
		n = n.kids[i]
	}
	return n
}

func (n *node) has(key string) bool { return n.at(key) != nil }

// entries returns the items or the values of n that are not null.
func (n *node) entries() []*node {
	if n == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(n.kids), func(kid *node) bool { return kid.kind == null })
}

// text returns a scalar as it was written, and "" for anything else.
func (n *node) text() string {
	if n == nil || n.kind != scalar {
		return ""
	}
	return n.raw.Value
}

// blank reports whether nothing follows the key, not even `null`.
func (n *node) blank() bool { return n.kind == null && n.raw != nil && n.raw.Value == "" }

// sound reports whether n is there and has no problem.
func (n *node) sound() bool { return n != nil && !n.bad }

func (n *node) size() int {
	if n == nil {
		return 0
	}
	total := 1
	for _, kid := range n.kids {
		total += kid.size()
	}
	return total
}

// wrap turns n into a list or a map that holds its old value under name.
func (n *node) wrap(k kind, name string) {
	inner := *n
	inner.parent, inner.name = n, name
	for _, kid := range inner.kids {
		kid.parent = &inner
	}
	n.kind, n.raw, n.kids = k, nil, []*node{&inner}
}

// key is the dotted path to n.
func (n *node) key() string {
	if n.parent == nil {
		return ""
	}
	above := n.parent.key()
	if n.parent.kind == list {
		return above + "[" + n.name + "]"
	}
	name := shownKey(n.name)
	if strings.ContainsFunc(name, func(r rune) bool { return r == '.' || r == ' ' || !unicode.IsPrint(r) }) {
		name = strconv.Quote(name)
	}
	return strings.TrimPrefix(above+"."+name, ".")
}

// shownKey drops what follows a colon or an equals sign: that is a value, and may be a secret.
func shownKey(name string) string {
	if i := strings.IndexAny(name, ":="); i >= 0 {
		name = name[:i+1] + "…"
	}
	return clip(name)
}

func clip(text string) string {
	const most = 80
	if len(text) > most {
		return strings.ToValidUTF8(text[:most], "") + "…"
	}
	return text
}

// toYAML rebuilds n in one layout, so that a change of comments or indentation changes no user-data.
// A plain scalar stays plain, since its reader may follow YAML 1.1.
func (n *node) toYAML() *yaml.Node {
	out := &yaml.Node{Kind: yaml.ScalarNode, Value: "null"}
	switch n.kind {
	case scalar:
		out.Value = n.raw.Value
		if n.raw.Style&yaml.TaggedStyle != 0 {
			out.Tag, out.Style = n.raw.Tag, yaml.TaggedStyle
		} else if n.raw.Style != 0 {
			out.Style = yaml.DoubleQuotedStyle
		}
	case list:
		out = &yaml.Node{Kind: yaml.SequenceNode}
		for _, kid := range n.kids {
			out.Content = append(out.Content, kid.toYAML())
		}
	case mapping:
		out = &yaml.Node{Kind: yaml.MappingNode}
		for _, kid := range n.kids {
			out.Content = append(out.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: kid.name}, kid.toYAML())
		}
	}
	return out
}

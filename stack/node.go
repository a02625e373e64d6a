package stack

import (
	"cmp"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
)

// source is the file or flag in which a key was written.
type source struct {
	name string
	// dir is the absolute folder against which relative paths are resolved.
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
// Merging does not copy the nodes of values, so a problem with an inherited key points at the line where the key was written.
type node struct {
	kind   kind
	source *source
	line   int
	parent *node
	// name is the key, or the index in a list.
	name       string
	quotedName bool
	raw        *yaml.Node
	children   []*node

	// value is the parsed scalar, in the Go type of its key.
	value reflect.Value
	// bad is true if the value was rejected. No more problems are reported for it.
	bad bool
	// appends is true for a list that is appended to the inherited list.
	// replaces is true for a map that replaces the inherited map, instead of being merged with it.
	appends, replaces bool
	// inheritsNothing is true for a value that is set after a null removed the key.
	inheritsNothing bool
}

// at follows keys down from n. It returns nil for a key that is absent or null.
func (n *node) at(keys ...string) *node {
	for _, key := range keys {
		if n == nil {
			return nil
		}
		i := slices.IndexFunc(n.children, func(child *node) bool { return child.name == key })
		if i < 0 || n.children[i].kind == null {
			return nil
		}
		n = n.children[i]
	}
	return n
}

func (n *node) has(key string) bool { return n.at(key) != nil }

// entries returns the items or the values of n that are not null.
func (n *node) entries() []*node {
	if n == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(n.children), func(child *node) bool { return child.kind == null })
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

// valid reports whether n exists and was not rejected.
func (n *node) valid() bool { return n != nil && !n.bad }

func (n *node) size() int {
	if n == nil {
		return 0
	}
	total := 1
	for _, child := range n.children {
		total += child.size()
	}
	return total
}

// wrap turns n into a list or a map that holds its old value under name.
func (n *node) wrap(k kind, name string) {
	inner := *n
	inner.parent, inner.name = n, name
	for _, child := range inner.children {
		child.parent = &inner
	}
	n.kind, n.raw, n.children = k, nil, []*node{&inner}
}

// key returns the dotted path to n, such as groups.web.nics[0].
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

// shownKey returns a key as a message may show it. It removes the text after a colon or an equals sign,
// because that text is a value, and may be a secret.
func shownKey(name string) string {
	if i := strings.IndexAny(name, ":="); i >= 0 {
		name = name[:i+1] + "…"
	}
	return truncate(name)
}

func truncate(text string) string {
	const most = 80
	if len(text) > most {
		return strings.ToValidUTF8(text[:most], "") + "…"
	}
	return text
}

// toYAML converts n back to YAML in a fixed layout, so that editing comments or indentation does not change the user-data.
// An unquoted scalar stays unquoted, because its reader may follow YAML 1.1, where `no` is a boolean.
// A key keeps its quotes only if exact is true, because fingerprints are made from the layout without them.
func (n *node) toYAML(exact bool) *yaml.Node {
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
		for _, child := range n.children {
			out.Content = append(out.Content, child.toYAML(exact))
		}
	case mapping:
		out = &yaml.Node{Kind: yaml.MappingNode}
		for _, child := range n.children {
			key := &yaml.Node{Kind: yaml.ScalarNode, Value: child.name, Line: child.line}
			if exact && child.quotedName {
				key.Style = yaml.DoubleQuotedStyle
			}
			out.Content = append(out.Content, key, child.toYAML(exact))
		}
	}
	out.Line = n.line
	return out
}

func dropKey(n *node, key string) {
	if n != nil {
		n.children = slices.DeleteFunc(slices.Clone(n.children), func(child *node) bool { return child.name == key })
	}
}

// childOrSelf returns the node of key, or n if key is not set. Use it to choose where to report a problem.
func childOrSelf(n *node, key string) *node { return cmp.Or(n.at(key), n) }

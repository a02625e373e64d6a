package stack

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

var (
	tooDeep     = fmt.Sprintf("values nest deeper than the limit of %d levels, or an alias refers to itself", maxDepth)
	curlyQuoted = regexp.MustCompile(`^[“”„‘’].*[“”‘’]$`)
)

// expand fills n from raw, with aliases and `<<` resolved.
func (l *loader) expand(n *node, raw *yaml.Node, depth int) {
	if raw.Kind == yaml.AliasNode {
		raw = raw.Alias
	}
	l.values += 1 + (len(raw.Value)+len(n.name))/textPerValue
	switch {
	case l.halted:
		return
	case depth > maxDepth:
		l.halt(&node{source: n.source, line: n.line}, "%s", tooDeep)
		return
	case l.values > maxValues:
		l.halt(&node{source: n.source, line: n.line}, "with its aliases expanded, the file exceeds the limit of %d values", maxValues)
		return
	}
	n.raw = raw
	switch {
	case raw.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(raw.Tag, "!!"):
		n.kind = scalar
		l.reject(n, "YAML reads a leading ! as a tag: quote the value")
	case raw.Kind == yaml.SequenceNode:
		n.kind = list
		for i, item := range raw.Content {
			child := n.newChild(strconv.Itoa(i), item)
			l.expand(child, item, depth+1)
			n.children = append(n.children, child)
		}
	case raw.Kind == yaml.MappingNode:
		n.kind = mapping
		l.expandKeys(n, raw, depth)
	case raw.ShortTag() != "!!null":
		n.kind = scalar
		if raw.Style == 0 && curlyQuoted.MatchString(raw.Value) {
			l.reject(n, `has curly quotes: type straight ones (")`)
		}
	case raw.Anchor != "" && raw.Value == "":
		n.kind = scalar
		l.reject(n, "YAML reads a leading & as an anchor: quote the value")
	}
}

func (n *node) newChild(name string, at *yaml.Node) *node {
	child := &node{source: n.source, parent: n, name: name}
	if n.line > 0 { // a flag has no lines
		child.line = at.Line
	}
	return child
}

func (l *loader) expandKeys(n *node, raw *yaml.Node, depth int) {
	seen := map[string]*node{}
	var merged []*node
	for i := 0; i < len(raw.Content) && !l.halted; i += 2 {
		key, value := raw.Content[i], raw.Content[i+1]
		if key.Kind == yaml.AliasNode {
			key = key.Alias
		}
		child := n.newChild(key.Value, raw.Content[i])
		child.quotedName = key.Style != 0
		switch {
		case key.Kind != yaml.ScalarNode:
			l.reject(n, "has a key that is not text: there is no template language, so quote a value that starts with {{")
			return
		case key.ShortTag() == "!!merge":
			merged = append(merged, l.mergeSources(n, value, depth)...)
		case i > 0 && splitByComma(raw, i):
			l.problem(n.newChild(raw.Content[i-2].Value, key), "a comma ends the value, and YAML reads the rest as another key: quote a value that contains a comma")
		case seen[child.name] != nil:
			l.problem(child, "is given twice, first on line %d", seen[child.name].line)
		default:
			seen[child.name] = child
			l.expand(child, value, depth+1)
			n.children = append(n.children, child)
		}
	}
	for _, child := range merged {
		if seen[child.name] == nil {
			seen[child.name], child.parent = child, n
			n.children = append(n.children, child)
		}
	}
}

// splitByComma detects an unquoted comma in a value, as in {key: a,b}. YAML reads b as another key, with no value.
func splitByComma(raw *yaml.Node, i int) bool {
	empty := func(n *yaml.Node) bool { return n.ShortTag() == "!!null" && n.Value == "" }
	before := raw.Content[i-1]
	return raw.Style&yaml.FlowStyle != 0 && empty(raw.Content[i+1]) && before.Kind == yaml.ScalarNode && !empty(before)
}

// mergeSources returns the keys that a YAML merge key (`<<`) adds. If a key is repeated, the first one takes precedence.
func (l *loader) mergeSources(n *node, value *yaml.Node, depth int) []*node {
	given := n.newChild("<<", value)
	l.expand(given, value, depth+1)
	sources := []*node{given}
	if given.kind == list {
		sources = given.children
	}
	var children []*node
	for _, from := range sources {
		if from.kind == mapping {
			children = append(children, from.children...)
		} else if !l.halted {
			l.problem(from, "must be a map, or an alias of one")
		}
	}
	return children
}

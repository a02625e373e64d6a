package cloudinit

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

// cloud-init reads YAML with PyYAML, which follows YAML 1.1: there `yes`, `0644` and `12:30` are not strings.
// So the user's documents are kept as yaml.Node, which writes a plain scalar back unchanged.

// Resolve returns a copy of a document as PyYAML builds it: with aliases and `<<` expanded, and with the last value of a repeated key.
// It fails where PyYAML does. The caller must first limit the document's expanded size. The warnings name the repeated keys.
func Resolve(n *yaml.Node) (resolved *yaml.Node, warnings []*Finding, err error) {
	var r resolver
	resolved = r.value(n)
	if r.failure != nil {
		return nil, nil, r.failure
	}
	return resolved, r.warnings, nil
}

type resolver struct {
	warnings []*Finding
	failure  *Finding
}

func (r *resolver) fail(n *yaml.Node, message string) {
	if r.failure == nil {
		r.failure = found(n.Line, "cloud-init would reject the whole file: %s", message)
	}
}

// knownTags are the tags of PyYAML's safe loader.
var knownTags = map[yaml.Kind][]string{
	yaml.ScalarNode:   {"!!null", "!!bool", "!!int", "!!float", "!!binary", "!!timestamp", "!!str"},
	yaml.SequenceNode: {"!!seq", "!!omap", "!!pairs"},
	yaml.MappingNode:  {"!!map", "!!set"},
}

func (r *resolver) value(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	out := &yaml.Node{Kind: n.Kind, Tag: n.Tag, Style: n.Style &^ yaml.FlowStyle, Value: n.Value, Line: n.Line}
	if n.Style&yaml.TaggedStyle != 0 && !slices.Contains(knownTags[n.Kind], n.ShortTag()) {
		r.fail(n, "YAML reads a leading ! as a tag, so quote the value")
	}
	switch n.Kind {
	case yaml.MappingNode:
		out.Content = r.pairs(n)
	case yaml.SequenceNode:
		for _, item := range n.Content {
			if key, ok := colonKey(n, item); ok {
				item = &yaml.Node{Kind: yaml.MappingNode, Line: item.Line, Content: []*yaml.Node{key, {Kind: yaml.ScalarNode, Value: "null"}}}
			}
			out.Content = append(out.Content, r.value(item))
		}
	default:
		r.checkScalar(n)
	}
	return out
}

var (
	dateLike  = regexp.MustCompile(`^[0-9]{4}-[0-9]{2}-[0-9]{2}$`)
	timeLike  = regexp.MustCompile(`^([0-9]{4}-[0-9]{1,2}-[0-9]{1,2})(?:[Tt]|[ \t]+)([0-9]{1,2}:[0-9]{2}:[0-9]{2})(\.[0-9]*)?([ \t]*(Z|[-+][0-9]{1,2}(:[0-9]{2})?))?$`)
	notBase64 = regexp.MustCompile(`[^A-Za-z0-9+/=]`)
)

func (r *resolver) checkScalar(n *yaml.Node) {
	switch {
	case n.Tag == "!!binary":
		// Python skips the characters that are not base64, but it needs the padding.
		digits := notBase64.ReplaceAllString(n.Value, "")
		if !strings.HasSuffix(digits, "==") && len(digits)%4 != 0 {
			r.fail(n, "this !!binary value is not complete base64")
		}
	case n.Style != 0:
	case n.Value == "=" || n.Value == "<<":
		r.fail(n, "a lone "+n.Value+" has a special meaning in YAML 1.1, so quote it")
	case dateLike.MatchString(n.Value):
		if _, err := time.Parse(time.DateOnly, n.Value); err != nil {
			r.fail(n, "YAML 1.1 reads this value as a date, and there is no such day, so quote it")
		}
	case timeLike.MatchString(n.Value):
		if _, err := time.Parse("2006-1-2 15:04:05", timeLike.ReplaceAllString(n.Value, "$1 $2")); err != nil {
			r.fail(n, "YAML 1.1 reads this value as a time, and there is no such time, so quote it")
		}
	}
}

// keyID tells keys apart. `1` and "1" are different keys, and so are `on` and "on".
type keyID struct {
	text   string
	isText bool
}

var notText = regexp.MustCompile(`^([-+]?\.?[0-9][0-9a-fA-Fx_.:+-]*|(?i:yes|no|true|false|on|off|null)|~|)$`)

func idOf(key *yaml.Node) keyID {
	return keyID{key.Value, key.Style != 0 || !notText.MatchString(key.Value)}
}

// pairs returns the keys and values of a map. Its own keys take precedence over those that `<<` adds.
func (r *resolver) pairs(n *yaml.Node) []*yaml.Node {
	own, sources := &yaml.Node{Kind: yaml.MappingNode}, []*yaml.Node{}
	at := map[keyID]int{}
	for pair := range slices.Chunk(n.Content, 2) {
		key, value := pair[0], r.value(pair[1])
		if bare, ok := colonKey(n, key); ok && value.Value == "" && IsNull(value) {
			key = bare
		}
		if key.Value == "<<" && key.Style == 0 {
			if value.Kind == yaml.SequenceNode {
				sources = slices.Concat(value.Content, sources)
			} else {
				sources = slices.Insert(sources, 0, value)
			}
			continue
		}
		if key.Value == "=" && key.Style == 0 { // As a key, it is plain text.
			key = &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Style: yaml.DoubleQuotedStyle, Value: "=", Line: key.Line}
		}
		switch key = r.value(key); {
		case key.Kind != yaml.ScalarNode:
			r.fail(key, "a key here is not text; for {{ }}, make `## template: jinja` the first line, or quote the value")
		case at[idOf(key)] > 0:
			earlier := own.Content[at[idOf(key)]-1:]
			r.warnings = append(r.warnings, found(key.Line, "this key is also on line %d, and cloud-init uses only the last value", earlier[0].Line))
			earlier[0], earlier[1] = key, value
		default:
			own.Content = append(own.Content, key, value)
			at[idOf(key)] = len(own.Content) - 1
		}
	}
	for _, source := range sources {
		if source.Kind != yaml.MappingNode {
			r.fail(source, "`<<` needs a map, or a list of maps")
			continue
		}
		Fill(own, source)
	}
	return own.Content
}

// IsNull reports whether a value is absent or null.
func IsNull(n *yaml.Node) bool { return n == nil || n.ShortTag() == "!!null" }

// isTrue is cloud-init's util.is_true.
func isTrue(n *yaml.Node) bool {
	return slices.Contains([]string{"true", "yes", "on", "1"}, strings.ToLower(textOf(n)))
}

// IsFalse is cloud-init's util.is_false.
func IsFalse(n *yaml.Node) bool {
	return slices.Contains([]string{"false", "no", "off", "0"}, strings.ToLower(textOf(n)))
}

// textOf returns a scalar as it was written, and "" for anything else.
func textOf(n *yaml.Node) string {
	if IsNull(n) {
		return ""
	}
	return n.Value
}

// Items returns the items of a list. Any other value counts as a list of one item, and null as an empty list.
func Items(n *yaml.Node) []*yaml.Node {
	switch {
	case IsNull(n):
		return nil
	case n.Kind == yaml.SequenceNode:
		return n.Content
	}
	return []*yaml.Node{n}
}

// index returns the position of a key in a map's content, or -1.
func index(mapping *yaml.Node, key string) int {
	for i := 0; mapping != nil && mapping.Kind == yaml.MappingNode && i < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return i
		}
	}
	return -1
}

// Get follows keys down from n. It returns nil if one is absent.
func Get(n *yaml.Node, keys ...string) *yaml.Node {
	for _, key := range keys {
		at := index(n, key)
		if at < 0 {
			return nil
		}
		n = n.Content[at+1]
	}
	return n
}

// keyLine returns the line of a key that a map has.
func keyLine(mapping *yaml.Node, key string) int { return mapping.Content[index(mapping, key)].Line }

// Take removes a key from a map, and returns its value. It returns nil if the key was absent.
func Take(mapping *yaml.Node, key string) *yaml.Node {
	value := Get(mapping, key)
	if at := index(mapping, key); at >= 0 {
		mapping.Content = slices.Delete(mapping.Content, at, at+2)
	}
	return value
}

// pairsOf returns each key of a map with its value. It returns none for any other node.
func pairsOf(n *yaml.Node) [][]*yaml.Node {
	if n == nil || n.Kind != yaml.MappingNode {
		return nil
	}
	return slices.Collect(slices.Chunk(n.Content, 2))
}

// valuesOf returns the values of a map by their keys.
func valuesOf(mapping *yaml.Node) map[keyID]*yaml.Node {
	values := map[keyID]*yaml.Node{}
	for _, pair := range pairsOf(mapping) {
		values[idOf(pair[0])] = pair[1]
	}
	return values
}

// Fill copies into mapping each key of from that mapping does not have.
func Fill(mapping, from *yaml.Node) {
	values := valuesOf(mapping)
	for _, pair := range pairsOf(from) {
		if values[idOf(pair[0])] == nil {
			mapping.Content = append(mapping.Content, pair...)
		}
	}
}

func clone(n *yaml.Node) *yaml.Node {
	out := *n
	out.Content = make([]*yaml.Node, len(n.Content))
	for i, child := range n.Content {
		out.Content[i] = clone(child)
	}
	return &out
}

func textNode(text string, line int) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text, Line: line}
}

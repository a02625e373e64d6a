package inventory

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"net/netip"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Values are held as YAML nodes, which keep the order of keys and every digit of a number.

const textTag = "!!str"

var (
	word = regexp.MustCompile(`^[A-Za-z_/][\w./@-]{0,80}$`)
	// constant matches the words that YAML 1.1 or Python reads as something other than text.
	constant = regexp.MustCompile(`(?i)^(y|n|yes|no|on|off|true|false|null|none)$`)
)

// bare reports whether both YAML and INI read s as a string when it has no quotes.
func bare(s string) bool {
	address, _ := netip.ParseAddr(s)
	return address.Is4() || (word.MatchString(s) && !constant.MatchString(s))
}

func text(s string) *yaml.Node {
	node := &yaml.Node{Kind: yaml.ScalarNode, Tag: textTag, Value: s}
	if !bare(s) {
		node.Style = yaml.DoubleQuotedStyle
	}
	return node
}

func literal(s string) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Value: s} }

// number converts a JSON number. Ansible's YAML 1.1 reads a number with an exponent as a string, unless it has a decimal point and a
// signed exponent. So 1e3 becomes 1.0e+3.
func number(s string) *yaml.Node {
	mantissa, exponent, ok := strings.Cut(strings.ToLower(s), "e")
	if !ok {
		return literal(s)
	}
	if !strings.Contains(mantissa, ".") {
		mantissa += ".0"
	}
	if !strings.ContainsAny(exponent, "+-") {
		exponent = "+" + exponent
	}
	return literal(mantissa + "e" + exponent)
}

func mapping(fields ...field) *yaml.Node {
	node := &yaml.Node{Kind: yaml.MappingNode}
	for _, f := range fields {
		node.Content = append(node.Content, text(f.name), f.value)
	}
	return node
}

func parseValue(raw json.RawMessage) (*yaml.Node, error) {
	if !json.Valid(raw) {
		return nil, errors.New("invalid JSON")
	}
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	return nextValue(decoder)
}

func nextValue(decoder *json.Decoder) (*yaml.Node, error) {
	token, err := decoder.Token()
	switch token := token.(type) {
	case string:
		return text(token), nil
	case json.Number:
		return number(token.String()), nil
	case bool:
		return literal(strconv.FormatBool(token)), nil
	case json.Delim:
		node := &yaml.Node{Kind: yaml.SequenceNode}
		if token == '{' {
			node.Kind = yaml.MappingNode
		}
		for decoder.More() {
			child, err := nextValue(decoder)
			if err != nil {
				return nil, err
			}
			node.Content = append(node.Content, child)
		}
		_, err := decoder.Token()
		return node, err
	}
	return literal("null"), err
}

// dialect writes a value on one line, as JSON or as Python. The two differ only in how they write strings and constants.
type dialect struct {
	quote     func(string) string
	constants map[string]string
}

var (
	// For valid UTF-8, every escape that strconv.Quote writes means the same in Python.
	python   = dialect{strconv.Quote, map[string]string{"true": "True", "false": "False", "null": "None"}}
	jsonText = dialect{quote: func(s string) string {
		quoted, _ := json.Marshal(s) // A string always marshals.
		return string(quoted)
	}}
)

func (d dialect) append(out []byte, node *yaml.Node) []byte {
	if node.Tag == textTag {
		return append(out, d.quote(node.Value)...)
	}
	if node.Kind == yaml.ScalarNode {
		return append(out, cmp.Or(d.constants[node.Value], node.Value)...)
	}
	brackets, separators := "[]", [2]string{", ", ", "}
	if node.Kind == yaml.MappingNode {
		brackets, separators[1] = "{}", ": "
	}
	out = append(out, brackets[0])
	for i, child := range node.Content {
		if i > 0 {
			out = append(out, separators[i%2]...)
		}
		out = d.append(out, child)
	}
	return append(out, brackets[1])
}

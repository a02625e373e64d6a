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

// bare reports whether s stays text without quotes, in YAML and in INI.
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

// number takes a JSON number. Ansible's YAML 1.1 reads an exponent as text unless it has a point before it and a sign.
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

// dialect writes values on one line. JSON and Python differ only in their strings and constants.
type dialect struct {
	quote     func(string) string
	constants map[string]string
}

var (
	// Every escape that strconv.Quote gives valid UTF-8 means the same in Python.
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

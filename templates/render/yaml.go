package render

import (
	"bytes"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Text is a string that any YAML parser reads back unchanged, even if it looks like a number or a boolean.
type Text string

var plainText = regexp.MustCompile(`^/[A-Za-z0-9_./-]*$`)

// MarshalYAML implements yaml.Marshaler.
func (t Text) MarshalYAML() (any, error) { return t.Node(), nil }

// Node returns the string as a YAML scalar, quoted where that is needed.
func (t Text) Node() *yaml.Node {
	value := string(t)
	n := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: value, Style: yaml.DoubleQuotedStyle}
	switch {
	case plainText.MatchString(value):
		n.Style = 0
	case strings.Contains(value, "\n") && IsPrintable(value) && value[0] > ' ': // A leading space would be read as indentation.
		n.Style = yaml.LiteralStyle
	}
	return n
}

// YAML encodes a value with an indent of two spaces.
func YAML[T any](value T) ([]byte, error) {
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := encoder.Encode(value); err != nil {
		return nil, err
	}
	err := encoder.Close()
	return out.Bytes(), err
}

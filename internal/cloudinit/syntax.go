package cloudinit

import (
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// PyYAML accepts three things that Go's parser refuses: the escape \/, a tab that starts the text of a `|` block, and `%YAML 1.2`.
// The first two are hidden from the parser behind these characters, which are for private use.
const (
	hiddenSlash = "\uf8f0"
	hiddenTab   = "\uf8f1"
)

var (
	escape      = regexp.MustCompile(`\\.`)
	leadingTab  = regexp.MustCompile(`(\|[-+]?[ \t]*(?:#.*)?\r?\n[ \r\n]* )\t`)
	yamlVersion = regexp.MustCompile(`\A((?:\s*#.*)*\s*%YAML +1\.)2`)
)

// Parse calls a YAML parser. If that fails on syntax that cloud-init accepts, it tries again with that syntax hidden.
func Parse(text string, parser func(string) (*yaml.Node, error)) (*yaml.Node, error) {
	parse := func(text string) (*yaml.Node, error) {
		root, err := parser(text)
		if root != nil && bareTag.MatchString(text) {
			unquoteAfterBareTag(root, strings.Split(text, "\n"))
		}
		return root, err
	}
	root, err := parse(text)
	if err == nil || strings.ContainsAny(text, hiddenSlash+hiddenTab) {
		return root, err
	}
	text = escape.ReplaceAllStringFunc(text, strings.NewReplacer(`\/`, hiddenSlash).Replace)
	text = yamlVersion.ReplaceAllString(leadingTab.ReplaceAllString(text, "${1}"+hiddenTab), "${1}1")
	root, again := parse(text)
	if again != nil {
		return nil, again
	}
	if root != nil && !unhide(root) {
		return nil, err
	}
	return root, nil
}

var bareTag = regexp.MustCompile(`(&\S+\s+)?!\s+(&\S+\s+)?["']`)

// unquoteAfterBareTag makes a value such as `! "123"` plain. PyYAML then ignores the quotes and reads a number, but Go's parser drops the `!`.
func unquoteAfterBareTag(n *yaml.Node, lines []string) {
	if n.Kind == yaml.ScalarNode && n.Style != 0 && n.Value != "" && notText.MatchString(n.Value) && n.Line <= len(lines) {
		line := []rune(lines[n.Line-1])
		if at := bareTag.FindStringIndex(string(line[min(n.Column-1, len(line)):])); at != nil && at[0] == 0 {
			n.Tag, n.Style = "", 0
		}
	}
	for _, child := range n.Content {
		unquoteAfterBareTag(child, lines)
	}
}

// unhide puts the hidden characters back. It returns false if a hidden tab was not in a `|` block.
func unhide(n *yaml.Node) bool {
	if n.Style&yaml.LiteralStyle == 0 && strings.Contains(n.Value, hiddenTab) {
		return false
	}
	slash := `\/`
	if n.Style&yaml.DoubleQuotedStyle != 0 {
		slash = "/"
	}
	n.Value = strings.ReplaceAll(strings.ReplaceAll(n.Value, hiddenSlash, slash), hiddenTab, "\t")
	for _, child := range n.Content {
		if !unhide(child) {
			return false
		}
	}
	return true
}

// colonKey returns the key in a value such as `a:` inside [ ] or { }. PyYAML reads that as a key with no value, and Go's parser as text.
func colonKey(parent, n *yaml.Node) (*yaml.Node, bool) {
	name, isKey := strings.CutSuffix(n.Value, ":")
	return &yaml.Node{Kind: yaml.ScalarNode, Value: name, Line: n.Line},
		isKey && name != "" && n.Kind == yaml.ScalarNode && n.Style == 0 && parent.Style&yaml.FlowStyle != 0
}

package templates

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/drover-vm/drover/internal/cloudinit"
	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/templates/render"
)

// nodeOf encodes one of this package's own types, which cannot fail.
func nodeOf[T any](value T) *yaml.Node {
	var n yaml.Node
	if err := n.Encode(value); err != nil {
		panic(err)
	}
	return &n
}

func emptyMap() *yaml.Node { return &yaml.Node{Kind: yaml.MappingNode} }

// writeCloudConfig returns the text of a cloud-config. A plain scalar stays plain, so that cloud-init gives it the same type as before.
func writeCloudConfig(config *yaml.Node) (string, error) {
	body, err := render.YAML(withSafeStrings(config))
	return "#cloud-config\n" + string(body), err
}

// withSafeStrings returns a copy in block style, in which each quoted or multi-line string is written as a render.Text.
func withSafeStrings(n *yaml.Node) *yaml.Node {
	if n.Tag == "!!str" && (n.Style != 0 || strings.Contains(n.Value, "\n")) {
		return render.Text(n.Value).Node()
	}
	out := &yaml.Node{Kind: n.Kind, Tag: n.Tag, Style: n.Style &^ yaml.FlowStyle, Value: n.Value}
	for _, child := range n.Content {
		out.Content = append(out.Content, withSafeStrings(child))
	}
	return out
}

// parseCloudConfig returns one of the user's cloud-configs as a map.
func parseCloudConfig(source string) (*yaml.Node, error) {
	doc, err := cloudinit.Parse(source, parseYAML)
	if err != nil {
		// A masked secret starts with *, which YAML reads as an alias at the start of a value.
		if masked, again := cloudinit.Parse(strings.ReplaceAll(source, seal.Mask, "MASKED"), parseYAML); again == nil {
			doc, err = masked, nil
		}
	}
	if err == nil {
		doc, _, err = cloudinit.Resolve(doc)
	}
	if err == nil {
		err = cloudinit.Normalize(doc)
	}
	if err != nil {
		return nil, fault.Permanent("%w", err)
	}
	_ = cloudinit.TakeMergeRules(doc) // The loader has warned of any rule that makes a difference.
	return doc, nil
}

// parseYAML returns an empty map for an empty document.
func parseYAML(source string) (*yaml.Node, error) {
	var found *yaml.Node
	for decoder := yaml.NewDecoder(strings.NewReader(source)); ; {
		var doc yaml.Node
		switch err := decoder.Decode(&doc); {
		case errors.Is(err, io.EOF) && found == nil:
			return emptyMap(), nil
		case errors.Is(err, io.EOF):
			return found, nil
		case err != nil:
			return nil, err
		case cloudinit.IsNull(doc.Content[0]):
		case found != nil:
			return nil, fmt.Errorf("line %d starts a second YAML document", doc.Line)
		default:
			found = doc.Content[0]
		}
	}
}

package stack

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	ignition "github.com/coreos/ignition/v2/config/v3_6/types"
	"go.yaml.in/yaml/v3"

	"github.com/drover-vm/drover/internal/cloudinit"
)

// document is a checked Document, with what the checks of a machine need to know about it.
type document struct {
	Document
	// path is empty for an inline map. The lines of its findings are then lines of the stack file.
	path     string
	err      error
	warnings []*cloudinit.Finding

	// configs are all the cloud-configs in user-data that can be read without a guest. plain is set if the file is one such config.
	configs []cloudConfig
	plain   *yaml.Node
	// mergeRule is a warning that applies if other entries come before this one.
	mergeRule *cloudinit.Finding
	// namedParts are the parts of a MIME message or an archive that cloud-init may store under their name.
	namedParts []cloudinit.Part

	network  cloudinit.Network
	ignition ignition.Config
}

func (d *document) warn(findings ...*cloudinit.Finding) { d.warnings = append(d.warnings, findings...) }

// document loads the file that n names, or the map that it holds.
func (l *loader) document(n *node, f field) content {
	var d *document
	switch {
	case n.kind == mapping:
		d = &document{}
		d.err = d.readInline(n, f.is)
	case strings.HasPrefix(n.text(), "{") || strings.HasPrefix(n.text(), "#"):
		l.problem(n, "must be a file's path, not its text")
		return content{}
	default:
		path, data, err := l.readLocalFile(n)
		if isNotExist(err) && f.is == "ignition" {
			return content{missing: "there is no file " + path}
		}
		// Cache the result, because many machines may name the same large file.
		id := [2]string{f.is, path}
		if d = l.documents[id]; d == nil {
			if d = (&document{path: path, err: err}); err == nil {
				d.err = d.readFile(data, f.is)
			}
			l.documents[id] = d
		}
	}
	if d.err != nil {
		l.inDocument(&l.problems, n, d, d.err)
		return content{text: d.Text}
	}
	for _, warning := range d.warnings {
		l.inDocument(&l.warnings, n, d, warning)
	}
	return content{text: d.Text, document: d}
}

// inDocument reports something about a line of the document that n gives.
func (l *loader) inDocument(to *Problems, n *node, d *document, err error) {
	at, f := *n, findingOf(err)
	message := d.path + ": " + f.Error()
	if d.path == "" {
		at.line, message = max(f.Line, n.line), f.Message
	}
	l.addMessage(to, &at, message, message)
}

func findingOf(err error) *cloudinit.Finding {
	if syntax, ok := errors.AsType[*syntaxError](err); ok {
		return &cloudinit.Finding{Line: syntax.line, Message: syntax.cause}
	}
	if f, ok := errors.AsType[*cloudinit.Finding](err); ok {
		return f
	}
	return &cloudinit.Finding{Message: err.Error()}
}

func (d *document) readFile(data, is string) (err error) {
	if is == "user-data" {
		return d.readUserData(data)
	}
	if d.Text, err = decodeText([]byte(data)); err != nil {
		return err
	}
	if is == "ignition" {
		d.ignition, err = parseIgnition(d.Text)
		return err
	}
	root, warnings, err := parseForCloudInit(d.Text)
	if err != nil {
		return err
	}
	if d.warn(warnings...); root == nil {
		d.warn(&cloudinit.Finding{Message: "the file is empty"})
	}
	return d.readNetwork(root)
}

func (d *document) readNetwork(root *yaml.Node) (err error) {
	d.network, err = cloudinit.ReadNetwork(root)
	d.warn(d.network.Warnings...)
	return err
}

func (d *document) readInline(n *node, is string) error {
	root, _, err := cloudinit.Resolve(n.toYAML(true))
	if err != nil {
		return err
	}
	if is != "user-data" {
		d.Text, err = encodeInline("", n.toYAML(false))
		return errors.Join(err, d.readNetwork(root))
	}
	const header = "#cloud-config\n"
	if d.Text, err = encodeInline(header, n.toYAML(false)); err != nil {
		return err
	}
	if exact, err := encodeInline(header, n.toYAML(true)); err == nil && exact != d.Text {
		d.Exact = exact
	}
	d.plain, d.mergeRule = root, cloudinit.TakeMergeRules(root)
	return d.addConfig(root, cloudinit.Part{Line: 1}, nil)
}

func encodeInline(header string, root *yaml.Node) (string, error) {
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := errors.Join(encoder.Encode(root), encoder.Close()); err != nil {
		return "", errors.New("cannot be written as YAML")
	}
	return header + text.String(), nil
}

// parseForCloudInit returns a YAML document as cloud-init reads it, or nil if it is empty.
func parseForCloudInit(text string) (*yaml.Node, []*cloudinit.Finding, error) {
	root, err := cloudinit.Parse(text, parseYAML)
	if err != nil || root == nil {
		return nil, nil, err
	}
	budget := maxValues
	if !withinLimits(root, 0, &budget) {
		return nil, nil, fmt.Errorf("with its aliases expanded, it exceeds the limit of %d values or %d levels", maxValues, maxDepth)
	}
	return cloudinit.Resolve(root)
}

func withinLimits(n *yaml.Node, depth int, budget *int) bool {
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	*budget -= 1 + len(n.Value)/textPerValue
	return *budget >= 0 && depth <= maxDepth &&
		!slices.ContainsFunc(n.Content, func(child *yaml.Node) bool { return !withinLimits(child, depth+1, budget) })
}

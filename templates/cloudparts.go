package templates

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/textproto"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/templates/render"
)

// mimePart is a part of user-data that only cloud-init can interpret.
type mimePart struct {
	header textproto.MIMEHeader
	body   string
}

// partTypes are the prefixes by which cloud-init recognises a part that is not a plain #cloud-config. The longest is first.
var partTypes = []struct{ start, mime string }{
	{"## template:", "text/jinja2"},
	{"#cloud-boothook", "text/cloud-boothook"},
	{"#include-once", "text/x-include-once-url"},
	{"#include", "text/x-include-url"},
	{"#!", "text/x-shellscript"},
}

// opaquePart returns a part that Drover passes to cloud-init unchanged, such as a script. It returns nil for a cloud-config.
func opaquePart(number int, source string) *mimePart {
	for _, t := range partTypes {
		if strings.HasPrefix(source, t.start) {
			// Scripts run in the order of their names, which puts these between Drover's setup and runcmd.
			return newPart(t.mime, fmt.Sprintf("cloud-init-%03d", number), "append", source)
		}
	}
	return nil
}

// newPart makes a part whose lists are joined with those of earlier parts. By default, cloud-init would replace the earlier lists.
func newPart(mime, name, join, body string) *mimePart {
	header := textproto.MIMEHeader{
		"Content-Type":        {mime + `; charset="utf-8"`},
		"Content-Disposition": {`attachment; filename="` + name + `"`},
		"Merge-Type":          {"list(" + join + ")+dict(no_replace,recurse_list)+str()"},
	}
	if !render.IsPrintable(body) {
		header.Set("Content-Transfer-Encoding", "base64")
		lines := slices.Collect(slices.Chunk(base64.StdEncoding.AppendEncode(nil, []byte(body)), 76))
		body = string(bytes.Join(lines, []byte("\n")))
	}
	return &mimePart{header, body}
}

func multipartMessage(parts []*mimePart) ([]byte, error) {
	digest := sha256.New() // The boundary is a hash of the parts, so no part can contain it.
	for _, part := range parts {
		digest.Write([]byte(part.body))
	}
	var out bytes.Buffer
	writer := multipart.NewWriter(&out)
	if err := writer.SetBoundary(fmt.Sprintf("drover-%.16x", digest.Sum(nil))); err != nil {
		return nil, err
	}
	fmt.Fprintf(&out, "Content-Type: multipart/mixed; boundary=%q\r\nMIME-Version: 1.0\r\n\r\n", writer.Boundary())
	for _, part := range parts {
		body, err := writer.CreatePart(part.header)
		if err != nil {
			return nil, err
		}
		fmt.Fprint(body, part.body)
	}
	err := writer.Close()
	return out.Bytes(), err
}

// parseCloudConfig returns a part as a map.
func parseCloudConfig(source string) (*yaml.Node, error) {
	doc, err := parseYAML(source)
	if err != nil {
		// A masked secret starts with *, which YAML reads as an alias at the start of a value.
		if masked, again := parseYAML(strings.ReplaceAll(source, seal.Mask, "MASKED")); again == nil {
			doc, err = masked, nil
		}
	}
	switch {
	case err != nil:
		return nil, fault.Permanent("%w", err)
	case doc == nil || doc.Tag == "!!null":
		return &yaml.Node{Kind: yaml.MappingNode}, nil
	case doc.Kind != yaml.MappingNode:
		return nil, fault.Permanent("it is neither a map of cloud-config keys nor a script").Try("start a script with #!")
	}
	// Drover always merges the parts itself. These keys would change how the result is merged with the image's own configuration.
	take(doc, "merge_how")
	take(doc, "merge_type")
	if users := take(doc, "users"); users != nil {
		if users.Kind == yaml.ScalarNode {
			users = &yaml.Node{Kind: yaml.SequenceNode, Content: []*yaml.Node{users}}
		}
		doc.Content = append(doc.Content, nodeOf("users"), users)
	}
	return doc, nil
}

// parseYAML returns nil for an empty document.
func parseYAML(source string) (*yaml.Node, error) {
	var found *yaml.Node
	for decoder := yaml.NewDecoder(strings.NewReader(source)); ; {
		var doc yaml.Node
		if err := decoder.Decode(&doc); errors.Is(err, io.EOF) {
			return found, nil
		} else if err != nil {
			return nil, err
		}
		// Decoding refuses repeated keys, and aliases that loop or multiply without bound.
		var value any
		if err := doc.Decode(&value); err != nil {
			return nil, err
		}
		if value == nil {
			continue
		}
		if found != nil {
			return nil, fmt.Errorf("line %d starts a second YAML document", doc.Line)
		}
		found = flatten(doc.Content[0])
	}
}

package libvirt

import (
	"encoding/xml"
	"reflect"
	"slices"
	"strings"

	"libvirt.org/go/libvirtxml"

	"github.com/drover-vm/drover/internal/fault"
)

// outline is the nesting of a document's elements.
type outline struct {
	XMLName  xml.Name
	Children []outline `xml:",any"`
	Text     string    `xml:",chardata"`
}

// managed maps the elements that a fragment may not set to what sets them.
var managed = map[string]string{
	"name": "the machine's name", "uuid": "Drover", "metadata": "Drover", "memory": "`memory`", "currentMemory": "`memory`", "vcpu": "`cpus`",
}

// parseFragment reads the user's `xml`: a <domain>, or elements of one.
func parseFragment(text string) (*libvirtxml.Domain, error) {
	wrapped := `<domain xmlns:qemu="http://libvirt.org/schemas/domain/qemu/1.0">` + text + `</domain>`
	doc, written := &libvirtxml.Domain{}, outline{}
	if err := xml.Unmarshal([]byte(wrapped), &written); err != nil {
		return nil, fault.Permanent("xml: %w", err)
	}
	if stray := strings.TrimSpace(written.Text); stray != "" {
		return nil, fault.Permanent("xml: it holds the text %.40q outside any element", stray).Try("give the XML itself, such as <devices>...</devices>")
	}
	if len(written.Children) == 1 && written.Children[0].XMLName.Local == "domain" {
		written = written.Children[0]
	} else {
		text = wrapped
	}
	for _, child := range written.Children {
		if setter, ok := managed[child.XMLName.Local]; ok {
			return nil, fault.Permanent("xml: <%s> is set by %s", child.XMLName.Local, setter)
		}
	}
	if err := doc.Unmarshal(text); err != nil {
		return nil, fault.Permanent("xml: %w", err)
	}
	// libvirtxml drops what it doesn't know, so see what survives.
	again, err := doc.Marshal()
	if err != nil {
		return nil, fault.Permanent("xml: %w", err)
	}
	var kept outline
	if err := xml.Unmarshal([]byte(again), &kept); err != nil {
		return nil, err
	}
	return doc, checkKept(written.XMLName.Local, written.Children, kept.Children)
}

func checkKept(parent string, written, kept []outline) error {
	for _, w := range written {
		var found bool
		var children []outline
		for _, k := range kept {
			if k.XMLName.Local == w.XMLName.Local {
				found, children = true, slices.Concat(children, k.Children)
			}
		}
		if !found {
			return fault.Permanent("xml: <%s> has no element <%s>", parent, w.XMLName.Local).Try("devices go inside <devices>")
		}
		if err := checkKept(w.XMLName.Local, w.Children, children); err != nil {
			return err
		}
	}
	return nil
}

// applyFragment appends the fragment's devices, and lets its other elements replace the domain's.
func applyFragment(doc, fragment *libvirtxml.Domain) {
	if fragment.Devices != nil {
		overlay(doc.Devices, fragment.Devices)
	}
	rest := *fragment
	rest.Devices = nil
	overlay(doc, &rest)
}

// overlay appends from's lists to onto's, and copies its other fields where they are set.
func overlay[T any](onto, from *T) {
	target, source := reflect.ValueOf(onto).Elem(), reflect.ValueOf(from).Elem()
	for i := range source.NumField() {
		switch field := source.Field(i); {
		case field.Kind() == reflect.Slice:
			target.Field(i).Set(reflect.AppendSlice(target.Field(i), field))
		case !field.IsZero():
			target.Field(i).Set(field)
		}
	}
}

package libvirt

import (
	"encoding/xml"
	"reflect"
	"slices"
	"strings"

	"libvirt.org/go/libvirtxml"

	"github.com/drover-vm/drover/internal/fault"
)

// xmlElement is an element of any XML document, with its text and child elements, but not its attributes.
type xmlElement struct {
	XMLName  xml.Name
	Children []xmlElement `xml:",any"`
	Text     string       `xml:",chardata"`
}

// managed lists the elements that a fragment must not set. Each value says what sets the element, for the error message.
var managed = map[string]string{
	"name": "the machine's name", "uuid": "Drover", "metadata": "Drover", "memory": "`memory`", "currentMemory": "`memory`", "vcpu": "`cpus`",
}

// parseFragment parses the user's `xml` key, which is either a whole <domain> or elements that belong inside one.
func parseFragment(text string) (*libvirtxml.Domain, error) {
	wrapped := `<domain xmlns:qemu="http://libvirt.org/schemas/domain/qemu/1.0">` + text + `</domain>`
	doc, written := &libvirtxml.Domain{}, xmlElement{}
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
	// libvirtxml silently drops elements that it does not know. To find them, marshal the result and compare it with the input.
	again, err := doc.Marshal()
	if err != nil {
		return nil, fault.Permanent("xml: %w", err)
	}
	var kept xmlElement
	if err := xml.Unmarshal([]byte(again), &kept); err != nil {
		return nil, err
	}
	return doc, checkKept(written.XMLName.Local, written.Children, kept.Children)
}

func checkKept(parent string, written, kept []xmlElement) error {
	for _, w := range written {
		var found bool
		var children []xmlElement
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

// applyFragment adds the fragment's devices to the domain. The fragment's other elements replace those of the domain.
func applyFragment(doc, fragment *libvirtxml.Domain) {
	if fragment.Devices != nil {
		mergeFields(doc.Devices, fragment.Devices)
	}
	rest := *fragment
	rest.Devices = nil
	mergeFields(doc, &rest)
}

// mergeFields copies each field that is set in from to onto. It appends slices, and overwrites other fields.
func mergeFields[T any](onto, from *T) {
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

package inventory

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/netip"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/drover-vm/drover/internal/shell"
)

func (l layout) ini() []byte {
	var sections []string
	section := func(title string, lines []string) {
		sections = append(sections, strings.Join(append([]string{"[" + title + "]"}, lines...), "\n")+"\n")
	}
	varsSection := func(name string, vars []field) {
		var lines []string
		for _, f := range vars {
			lines = append(lines, f.name+"="+iniValue(f.value))
		}
		if len(lines) > 0 {
			section(name+":vars", lines)
		}
	}
	for _, g := range l.groups {
		var lines []string
		for _, h := range g.hosts {
			// Ansible splits a host's line as a shell would, before it reads the values.
			line := []byte(h.name)
			for _, f := range h.vars {
				line = fmt.Appendf(line, " %s=%s", f.name, shell.JoinArgs(iniValue(f.value)))
			}
			lines = append(lines, string(line))
		}
		if len(lines) > 0 || len(g.children) == 0 {
			section(g.name, lines)
		}
		if len(g.children) > 0 {
			section(g.name+":children", g.children)
		}
	}
	for _, g := range l.groups {
		varsSection(g.name, g.vars)
	}
	varsSection("all", l.vars)
	return []byte(strings.Join(sections, "\n"))
}

// iniValue writes a value for an INI file. Ansible tries to parse each value as a Python literal.
func iniValue(value *yaml.Node) string {
	if value.Tag == textTag {
		if address, err := netip.ParseAddr(value.Value); bare(value.Value) || (err == nil && address.Zone() == "") {
			return value.Value
		}
	}
	return string(python.append(nil, value))
}

// tree is the document that Ansible's yaml plugin reads.
func (l layout) tree() *yaml.Node {
	var groups []field
	for _, g := range l.groups {
		var hosts, children []field
		for _, h := range g.hosts {
			hosts = append(hosts, field{h.name, mapping(h.vars...)})
		}
		for _, child := range g.children {
			children = append(children, field{child, mapping()})
		}
		groups = append(groups, field{g.name, groupNode(hosts, children, g.vars)})
	}
	return mapping(field{"all", groupNode(nil, groups, l.vars)})
}

func groupNode(hosts, children, vars []field) *yaml.Node {
	var parts []field
	for _, part := range []field{{"hosts", mapping(hosts...)}, {"children", mapping(children...)}, {"vars", mapping(vars...)}} {
		if len(part.value.Content) > 0 {
			parts = append(parts, part)
		}
	}
	return mapping(parts...)
}

func (l layout) json() ([]byte, error) {
	var out bytes.Buffer
	err := json.Indent(&out, jsonText.append(nil, l.tree()), "", "  ")
	return append(out.Bytes(), '\n'), err
}

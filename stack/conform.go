package stack

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
)

// conform checks the keys of one file or flag against the type t, before anything is merged.
// It also parses scalars, expands short forms such as `data: 20GiB`, and marks how each value merges.
func (l *loader) conform(n *node, t reflect.Type, f field) {
	if n.blank() && t == secretType {
		l.reject(n, "is empty: give %s, and quote text that starts with #", secretForms)
	}
	if n.kind == null || n.bad {
		return
	}
	switch {
	case t == jsonType:
	case t == secretType:
		l.conformSecret(n, f)
	case t == commandType:
		l.conformCommand(n, f)
	case t == documentType:
		if n.replaces = true; n.kind != mapping || f.is == "ignition" {
			l.conformScalar(n, reflect.TypeFor[string](), field{is: "line"})
		}
	case isScalar(t):
		l.conformScalar(n, t, f)
	case t.Kind() == reflect.Pointer:
		l.conform(n, t.Elem(), f)
	case t.Kind() == reflect.Slice:
		l.conformList(n, t, f)
	case t.Kind() == reflect.Map:
		l.conformMap(n, t, f)
	default:
		l.conformStruct(n, t)
	}
}

func (l *loader) conformScalar(n *node, t reflect.Type, f field) {
	switch {
	case n.kind == mapping && f.is == "text":
		l.reject(n, "must be text, not a map: quote a value that contains a colon and a space")
	case n.kind == mapping:
		l.reject(n, "must be a single value, not a map")
	case n.kind == list:
		l.reject(n, "must be a single value, not a list")
	default:
		if value, err := parseScalar(n.text(), t, f); err != nil {
			l.reject(n, "%v", err)
		} else {
			n.value = value
		}
	}
}

func (l *loader) conformList(n *node, t reflect.Type, f field) {
	if n.kind != list {
		n.wrap(list, "0")
	}
	n.appends = f.appends
	for _, item := range n.children {
		if item.kind == null {
			l.reject(item, "is empty: remove it, or quote a value that starts with #")
		}
		l.conform(item, t.Elem(), f)
	}
}

// mapEntries shows which side is which, for the maps in which that is easy to mix up.
var mapEntries = map[string]string{"mounts": "/path/in/guest: folder", "hosts": "name: {uri: URI}", "moved": "old-name: new-name"}

func (l *loader) conformMap(n *node, t reflect.Type, f field) {
	if n.kind != mapping {
		l.reject(n, "must be a map, with a `%s` line for each entry", cmp.Or(mapEntries[f.key], "name: value"))
		return
	}
	for _, child := range n.children {
		if err := rules[f.keys].check(child.name); err != nil {
			l.add(&l.problems, child, "the key %v", err)
		}
		switch elem := t.Elem(); {
		case !child.blank(), elem == secretType, elem.Kind() == reflect.Slice:
		case elem == groupType, elem == settingsType, elem == networkType:
			child.kind = mapping // a name with no value, such as `web:`, means `web: {}`
		default:
			l.reject(child, "is empty: give it a value, delete the line, or write null to remove an inherited one")
		}
		l.conform(child, t.Elem(), f)
	}
}

func (l *loader) conformStruct(n *node, t reflect.Type) {
	if f, ok := shorthandField(t); ok && (n.kind == scalar || f.typ == secretType && isReference(n)) {
		// Check the value before it is wrapped in a map, so that a problem names the key that the user typed.
		l.conform(n, f.typ, f)
		if !n.bad {
			n.wrap(mapping, f.key)
			n.replaces = t == imageType
		}
		return
	}
	if n.kind != mapping {
		l.reject(n, "must be a map of keys, such as %s", strings.Join(keysOf(t)[:2], " and "))
		return
	}
	n.replaces = t == imageType
	fields := fieldsOf(t)
	n.children = slices.DeleteFunc(n.children, func(child *node) bool {
		i := slices.IndexFunc(fields, func(f field) bool { return f.key == child.name })
		switch {
		case i < 0:
			l.unknownKey(child, t)
		case child.blank() && child.name == "hosts" && t == libvirtType: // Otherwise the stack would go to the default hypervisor.
			l.reject(child, "%s", needsAHost)
		case child.blank() && fields[i].typ.Kind() == reflect.Pointer:
			l.reject(child, "is empty: write {} to turn it on with its defaults, or null to turn it off")
		default:
			l.conform(child, fields[i].typ, fields[i])
		}
		return i < 0
	})
}

// keysOfOtherTools maps the keys of similar tools to Drover's keys, for the "did you mean" hint.
var keysOfOtherTools = map[string]string{
	"vcpu": "cpus", "vcpus": "cpus", "ram": "memory", "ip": "address", "ip_address": "address", "username": "user",
	"runcmd": "run", "write_files": "files", "user_data": "cloud_init", "depends_on": "after", "extra_disks": "disks",
	"ssh_authorized_keys": "authorized_keys", "ssh_keys": "authorized_keys", "permissions": "mode", "networks": "nics", "synced_folders": "mounts",
}

func (l *loader) unknownKey(n *node, t reflect.Type) {
	say := func(format string, args ...any) { l.add(&l.problems, n, format, args...) }
	keys := keysOf(t)
	switch {
	case t == fileType && strings.HasPrefix(n.name, "x-"):
	case strings.ContainsRune(n.name, '\u00a0'):
		say("has a no-break space: replace it with a normal space")
	case curlyQuoted.MatchString(n.name):
		say(`has curly quotes: type straight ones (")`)
	case strings.ContainsAny(n.name, ":="):
		say("unknown key: write `key: value`, with a space after the colon")
	case t == fileType && slices.Contains(keysOf(settingsType), n.name):
		say("is a machine key: put it under defaults or a group")
	case t == settingsType && slices.Contains(keysOf(groupType), n.name):
		say("can be set only on a group")
	case slices.Contains(keys, keysOfOtherTools[n.name]):
		say("unknown key: did you mean %q?", keysOfOtherTools[n.name])
	default:
		say("unknown key%s", suggest(n.name, keys))
	}
}

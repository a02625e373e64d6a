package stack

import (
	"reflect"
	"slices"
	"strings"
)

// conform checks what one file or flag gives against the type t, before anything is merged. It
// parses scalars, spells out short forms and marks how each value merges.
func (l *loader) conform(n *node, t reflect.Type, f field) {
	if n.blank() && t == secretType {
		l.reject(n, "is empty: give text, {env: NAME} or {file: PATH}, and quote text that starts with #")
	}
	if n.kind == null || n.bad {
		return
	}
	switch {
	case t == jsonType:
	case t == secretType:
		l.conformSecret(n, f)
	case t == documentType:
		if n.whole = true; n.kind != mapping || f.is == "ignition" {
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
		l.reject(n, "must be text, not a map: quote a value that holds a colon and a space")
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

func isReference(n *node) bool {
	return n.kind == mapping && len(n.kids) == 1 && (n.has("env") || n.has("file"))
}

func (l *loader) conformSecret(n *node, f field) {
	n.whole = true
	switch {
	case n.kind == scalar:
		if err := rules[f.is].check(n.text()); err != nil {
			l.reject(n, "%v", err)
		}
	case !isReference(n) || n.kids[0].kind != scalar:
		l.reject(n, "must be text, {env: NAME} or {file: PATH}: quote text that starts with a bracket")
	case n.has("env") && rules["variable"].check(n.kids[0].text()) != nil:
		l.reject(n, "env must be a variable's name, with no $")
	case rules["line"].check(n.kids[0].text()) != nil:
		l.reject(n, "file must be a path, on one line")
	}
}

func (l *loader) conformList(n *node, t reflect.Type, f field) {
	if n.kind != list {
		n.wrap(list, "0")
	}
	n.appends = f.appends
	for _, item := range n.kids {
		if item.kind == null {
			l.reject(item, "is empty: remove it, or quote a value that starts with #")
		}
		l.conform(item, t.Elem(), f)
	}
}

func (l *loader) conformMap(n *node, t reflect.Type, f field) {
	if n.kind != mapping {
		l.reject(n, "must be a map, with a `name: value` line for each entry")
		return
	}
	for _, kid := range n.kids {
		if err := rules[f.keys].check(kid.name); err != nil {
			l.add(&l.problems, kid, "the key %v", err)
		}
		switch elem := t.Elem(); {
		case !kid.blank(), elem == secretType, elem.Kind() == reflect.Slice:
		case elem == groupType, elem == settingsType, elem == networkType:
			kid.kind = mapping // a bare name asks for one with no keys of its own
		default:
			l.reject(kid, "is empty: give it a value, delete the line, or write null to remove an inherited one")
		}
		l.conform(kid, t.Elem(), f)
	}
}

func (l *loader) conformStruct(n *node, t reflect.Type) {
	if f, ok := aloneField(t); ok && (n.kind == scalar || f.typ == secretType && isReference(n)) {
		// The value is checked where it was written, so that a problem names the key that the user typed.
		l.conform(n, f.typ, f)
		if !n.bad {
			n.wrap(mapping, f.key)
			n.whole = t == imageType
		}
		return
	}
	if n.kind != mapping {
		l.reject(n, "must be a map of keys, such as %s", strings.Join(keysOf(t)[:2], " and "))
		return
	}
	n.whole = t == imageType
	fields := fieldsOf(t)
	n.kids = slices.DeleteFunc(n.kids, func(kid *node) bool {
		i := slices.IndexFunc(fields, func(f field) bool { return f.key == kid.name })
		switch {
		case i < 0:
			l.unknownKey(kid, t)
		case kid.blank() && fields[i].typ.Kind() == reflect.Pointer:
			l.reject(kid, "is empty: write {} to turn it on with its defaults, or null to turn it off")
		default:
			l.conform(kid, fields[i].typ, fields[i])
		}
		return i < 0
	})
}

// otherNames are what similar tools call a key.
var otherNames = map[string]string{
	"vcpu": "cpus", "vcpus": "cpus", "ram": "memory", "ip": "address", "ip_address": "address", "username": "user",
	"runcmd": "run", "write_files": "files", "user_data": "cloud_init", "depends_on": "after", "extra_disks": "disks",
	"ssh_authorized_keys": "authorized_keys", "ssh_keys": "authorized_keys", "permissions": "mode",
}

func (l *loader) unknownKey(n *node, t reflect.Type) {
	say := func(format string, args ...any) { l.add(&l.problems, n, format, args...) }
	keys := keysOf(t)
	switch {
	case t == fileType && strings.HasPrefix(n.name, "x-"):
	case strings.ContainsRune(n.name, '\u00a0'):
		say("has a no-break space: type a plain one")
	case curlyQuoted.MatchString(n.name):
		say(`has curly quotes: type straight ones (")`)
	case strings.ContainsAny(n.name, ":="):
		say("unknown key: write `key: value`, with a space after the colon")
	case t == fileType && slices.Contains(keysOf(settingsType), n.name):
		say("is a machine key: put it under defaults or a group")
	case t == settingsType && slices.Contains(keysOf(groupType), n.name):
		say("is a key of a group only")
	case slices.Contains(keys, otherNames[n.name]):
		say("unknown key: did you mean %q?", otherNames[n.name])
	default:
		say("unknown key%s", suggest(n.name, keys))
	}
}

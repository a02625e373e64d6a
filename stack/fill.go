package stack

import (
	"encoding/json"
	"errors"
	"reflect"
	"strings"
)

// decode returns the T that a merged node gives, with its defaults. The node may be nil.
func decode[T any](l *loader, n *node) T {
	var out T
	l.fill(reflect.ValueOf(&out).Elem(), n, field{})
	return out
}

// Defaults returns a value of t, one of the stack file's struct types, in which each key has the value of its `default` tag.
func Defaults(t reflect.Type) reflect.Value {
	out := reflect.New(t).Elem()
	new(loader).fill(out, nil, field{})
	return out
}

func (l *loader) fill(to reflect.Value, n *node, f field) {
	t := to.Type()
	switch {
	case !n.sound() && f.fallback != "":
		value, err := parseScalar(f.fallback, t, f)
		if err != nil {
			panic("the default of " + f.key + " " + err.Error())
		}
		to.Set(value)
	case t == secretType || t == documentType || t == jsonType:
		if n.sound() {
			l.fillContent(to, n, f)
		}
	case t.Kind() == reflect.Struct && !isScalar(t):
		l.fillStruct(to, n, f)
	case n == nil:
	case t.Kind() == reflect.Pointer:
		to.Set(reflect.New(t.Elem()))
		l.fill(to.Elem(), n, f)
	case t.Kind() == reflect.Slice:
		items := n.entries()
		to.Set(reflect.MakeSlice(t, len(items), len(items)))
		for i, item := range items {
			l.fill(to.Index(i), item, f)
		}
	case t.Kind() == reflect.Map:
		to.Set(reflect.MakeMap(t))
		for _, kid := range n.entries() {
			value := reflect.New(t.Elem()).Elem()
			l.fill(value, kid, f)
			to.SetMapIndex(reflect.ValueOf(kid.name), value)
		}
	case !n.bad:
		to.Set(n.value)
		if rules[f.is].free {
			l.carry(n, n.text())
		}
	}
}

func (l *loader) fillStruct(to reflect.Value, n *node, outer field) {
	for _, f := range fieldsOf(to.Type()) {
		kid := n.at(f.key)
		if kid == nil && f.needed && n != nil {
			l.problem(n, "needs %s", f.key)
		}
		l.fill(to.FieldByIndex(f.index), kid, f)
	}
	if !n.sound() {
		return
	}
	switch value := to.Addr().Interface().(type) {
	case *Image:
		l.finishImage(value, n, outer.key == "cdrom")
	case *File:
		l.finishFile(value, n)
	}
}

// fillContent reads each node once, however many machines inherit it.
func (l *loader) fillContent(to reflect.Value, n *node, f field) {
	c := l.once(n, func() content {
		switch to.Type() {
		case secretType:
			return l.secret(n, f)
		case documentType:
			return l.document(n, f)
		}
		text, err := toJSON(n)
		if err != nil {
			l.problem(n, "%v", err)
		}
		return content{text: string(text)}
	})
	switch value := to.Addr().Interface().(type) {
	case *Secret:
		*value = NewSecret(c.text)
	case *Document:
		value.Text = c.text
	case *json.RawMessage:
		*value = json.RawMessage(c.text)
	}
}

// toJSON encodes an Ansible variable.
func toJSON(n *node) (json.RawMessage, error) {
	var err error
	switch n.kind {
	case null:
		return json.Marshal(nil)
	case list:
		items := make([]json.RawMessage, len(n.kids))
		for i, kid := range n.kids {
			if items[i], err = toJSON(kid); err != nil {
				return nil, err
			}
		}
		return json.Marshal(items)
	case mapping:
		values := map[string]json.RawMessage{}
		for _, kid := range n.kids {
			if kid.kind == null && !inList(kid) {
				continue
			}
			if values[kid.name], err = toJSON(kid); err != nil {
				return nil, err
			}
		}
		return json.Marshal(values)
	}
	return scalarJSON(n)
}

// inList reports whether n is beyond the reach of merging, where a null is only a value.
func inList(n *node) bool {
	return n.parent != nil && (n.parent.kind == list || inList(n.parent))
}

// scalarJSON keeps as text what a number would change, such as the version 1.30, the mode 0644 or the commit 1234e56.
func scalarJSON(n *node) (json.RawMessage, error) {
	text := n.text()
	if n.raw.Style == 0 {
		// Ansible reads YAML 1.1, where yes and off are booleans too.
		if truth, err := parseBool(text); err == nil && len(text) > 1 {
			return json.Marshal(truth)
		}
	}
	switch n.raw.ShortTag() {
	case "!!int", "!!float":
		kept := !strings.ContainsAny(text, "eE")
		if strings.Contains(text, ".") {
			kept = !strings.HasSuffix(text, "0") || strings.HasSuffix(text, ".0")
		}
		if kept && json.Valid([]byte(text)) {
			return json.RawMessage(text), nil
		}
	case "!!binary":
		return nil, errors.New("is binary, which an inventory cannot hold")
	}
	return json.Marshal(text)
}

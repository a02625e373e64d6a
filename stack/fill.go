package stack

import (
	"encoding/json"
	"errors"
	"reflect"
	"strings"
)

// decode converts a merged node to a T, and fills in the defaults. The node may be nil.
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
	case !n.valid() && f.defaultValue != "":
		value, err := parseScalar(f.defaultValue, t, f)
		if err != nil {
			panic("the default of " + f.key + " " + err.Error())
		}
		to.Set(value)
	case t == secretType || t == commandType || t == documentType || t == jsonType:
		if n.valid() {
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
		for _, child := range n.entries() {
			value := reflect.New(t.Elem()).Elem()
			l.fill(value, child, f)
			to.SetMapIndex(reflect.ValueOf(child.name), value)
		}
	case !n.bad:
		to.Set(n.value)
		if rules[f.is].freeForm {
			l.countContent(n, n.text())
		}
	}
}

func (l *loader) fillStruct(to reflect.Value, n *node, outer field) {
	for _, f := range fieldsOf(to.Type()) {
		child := n.at(f.key)
		if child == nil && f.required && n != nil {
			l.problem(n, "needs %s", f.key)
		}
		l.fill(to.FieldByIndex(f.index), child, f)
	}
	if !n.valid() {
		return
	}
	switch value := to.Addr().Interface().(type) {
	case *Image:
		l.finishImage(value, n, outer.key == "cdrom")
	case *File:
		l.finishFile(value, n)
	case *Output:
		l.finishOutput(value, n)
	}
}

// fillContent fills a secret, a command, a document or an Ansible variable. It reads each node once, even if many machines inherit it.
func (l *loader) fillContent(to reflect.Value, n *node, f field) {
	c := l.loadOnce(n, func() content {
		switch to.Type() {
		case secretType:
			return l.secret(n, f)
		case commandType:
			return l.command(n)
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
		if *value = (Secret{c.text, c.later}); c.later.Kind == FromOutput {
			l.uses = append(l.uses, n)
		}
	case *Command:
		*value = Command{Text: c.text, Streamed: c.streamed, Origin: origin(n)}
	case *Document:
		if value.Text = c.text; c.document != nil {
			*value = c.document.Document
		}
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
		items := make([]json.RawMessage, len(n.children))
		for i, child := range n.children {
			if items[i], err = toJSON(child); err != nil {
				return nil, err
			}
		}
		return json.Marshal(items)
	case mapping:
		values := map[string]json.RawMessage{}
		for _, child := range n.children {
			if child.kind == null && !inList(child) {
				continue
			}
			if values[child.name], err = toJSON(child); err != nil {
				return nil, err
			}
		}
		return json.Marshal(values)
	}
	return scalarJSON(n)
}

// inList reports whether n is inside a list. Merging does not look inside lists, so a null there is a value and removes nothing.
func inList(n *node) bool {
	return n.parent != nil && (n.parent.kind == list || inList(n.parent))
}

// scalarJSON encodes a scalar. A value stays a string if reading it as a number would change it.
// Examples are the version 1.30, the mode 0644 and the commit 1234e56.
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

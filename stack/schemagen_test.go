package stack

import (
	"encoding/json"
	"flag"
	"os"
	"reflect"
	"slices"
	"testing"
)

var update = flag.Bool("update", false, "rewrite schema.json and the expected problems")

func TestSchemaMatchesTypes(t *testing.T) {
	g := generator{}
	root := g.object(fileType)
	root.Dialect, root.Title, root.Definitions = "http://json-schema.org/draft-07/schema#", "Drover stack file", g
	root.PatternProperties = map[string]*schema{"^x-": {}}
	want, err := json.MarshalIndent(root, "", "  ")
	if err != nil {
		t.Fatal(err)
	}
	want = append(want, '\n')
	if *update {
		if err := os.WriteFile("schema.json", want, 0o644); err != nil {
			t.Fatal(err)
		}
	} else if !slices.Equal(Schema(), want) {
		t.Error("schema.json does not match the types: run `go generate ./stack`")
	}
}

type schema struct {
	Dialect           string             `json:"$schema,omitempty"`
	Title             string             `json:"title,omitempty"`
	Ref               string             `json:"$ref,omitempty"`
	Description       string             `json:"description,omitempty"`
	Type              []string           `json:"type,omitempty"`
	Enum              []*string          `json:"enum,omitempty"`
	Pattern           string             `json:"pattern,omitempty"`
	Minimum           *int               `json:"minimum,omitempty"`
	Maximum           *int               `json:"maximum,omitempty"`
	Default           json.RawMessage    `json:"default,omitempty"`
	AnyOf             []*schema          `json:"anyOf,omitempty"`
	Items             *schema            `json:"items,omitempty"`
	Properties        map[string]*schema `json:"properties,omitempty"`
	PatternProperties map[string]*schema `json:"patternProperties,omitempty"`
	PropertyNames     *schema            `json:"propertyNames,omitempty"`
	Additional        *bool              `json:"additionalProperties,omitempty"`
	MinProperties     int                `json:"minProperties,omitempty"`
	MaxProperties     int                `json:"maxProperties,omitempty"`
	Definitions       generator          `json:"definitions,omitempty"`
}

// generator holds the schema's definitions. Every key accepts null and no key is required, because a file may be merged with others.
type generator map[string]*schema

func orNull(types ...string) *schema { return &schema{Type: append(types, "null")} }

func (g generator) of(t reflect.Type, f field) *schema {
	switch {
	case t == jsonType:
		return &schema{}
	case t == secretType:
		s := orNull("string", "number", "boolean", "object")
		s.Properties = map[string]*schema{"env": orNull("string"), "file": orNull("string"), Generated: orNull("string"), FromOutput: orNull("string")}
		s.Additional, s.MinProperties, s.MaxProperties = new(false), 1, 1
		return g.define("Secret", s)
	case t == commandType:
		s := orNull("string", "number", "object")
		s.Properties, s.Additional, s.MinProperties = map[string]*schema{"file": orNull("string")}, new(false), 1
		return g.define("Command", s)
	case t == documentType && f.is == "ignition":
		return orNull("string")
	case t == documentType:
		return orNull("string", "object")
	case isScalar(t):
		return scalarSchema(t, f)
	case t.Kind() == reflect.Pointer:
		return g.of(t.Elem(), f)
	case t.Kind() == reflect.Slice:
		item := g.of(t.Elem(), f)
		return &schema{AnyOf: []*schema{{Type: []string{"array"}, Items: item}, item}}
	case t.Kind() == reflect.Map:
		s := orNull("object")
		s.PropertyNames = &schema{Pattern: rules[f.keys].pattern.String()}
		s.PatternProperties = map[string]*schema{"": g.of(t.Elem(), f)}
		return s
	}
	s := g.object(t)
	if shorthand, ok := shorthandField(t); ok {
		s = &schema{AnyOf: []*schema{s, g.of(shorthand.typ, shorthand)}}
	}
	return g.define(t.Name(), s)
}

func (g generator) define(name string, s *schema) *schema {
	g[name] = s
	return &schema{Ref: "#/definitions/" + name}
}

func (g generator) object(t reflect.Type) *schema {
	s := orNull("object")
	s.Properties, s.Additional = map[string]*schema{}, new(false)
	for _, f := range fieldsOf(t) {
		s.Properties[f.key] = g.of(f.typ, f)
		if t == groupType && slices.Contains(keysOf(settingsType), f.key) {
			s.Properties[f.key] = &schema{Ref: "#/definitions/Settings/properties/" + f.key}
		}
	}
	return s
}

func scalarSchema(t reflect.Type, f field) *schema {
	s := orNull("string")
	switch rule := rules[f.is]; {
	case len(f.oneOf) > 0:
		for _, word := range f.oneOf {
			s.Enum = append(s.Enum, &word)
		}
		s.Enum = append(s.Enum, nil)
	case t.Kind() == reflect.Int:
		s = orNull("integer")
		s.Minimum, s.Maximum = &f.min, &f.max
	case t.Kind() == reflect.Float64:
		s = orNull("number")
	case t.Kind() == reflect.Bool:
		s = orNull("boolean")
	case t == reflect.TypeFor[Size]():
		s.Description, s.Pattern = "a size with a unit, such as 4GiB", `^[0-9._]+\s*[KkMmGgTtBb]`
	case t.Kind() == reflect.String || t == reflect.TypeFor[FileMode]():
		s = orNull("string", "number") // Drover reads a number here as text
		if rule.pattern != nil {
			s.Description, s.Pattern = rule.want, rule.pattern.String()
		}
	}
	if f.defaultValue != "" {
		s.Default = json.RawMessage(f.defaultValue)
		if slices.Contains(s.Type, "string") {
			s.Default = json.RawMessage(`"` + f.defaultValue + `"`)
		}
	}
	return s
}

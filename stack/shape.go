package stack

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"sync"
	"time"
)

// file is the top level of a stack file.
type file struct {
	Version   int                      `yaml:"version" range:"1 1"`
	Name      string                   `yaml:"name" is:"name"`
	Libvirt   Libvirt                  `yaml:"libvirt"`
	OpenStack *OpenStack               `yaml:"openstack"`
	Network   Network                  `yaml:"network"`
	Networks  map[string]Network       `yaml:"networks" keys:"name"`
	SSH       SSH                      `yaml:"ssh"`
	Defaults  Settings                 `yaml:"defaults"`
	Groups    map[string]groupSettings `yaml:"groups" keys:"name"`
	Moved     map[string]string        `yaml:"moved" keys:"former name" is:"former name"`
	Inventory Inventory                `yaml:"inventory"`
	TTL       time.Duration            `yaml:"ttl" is:"positive"`
	Heal      *Heal                    `yaml:"heal"`
}

type groupSettings struct {
	Count    int                 `yaml:"count" range:"0 2000"`
	Machines map[string]Settings `yaml:"machines" keys:"name"`
	Settings `yaml:",inline"`
}

// field describes a key of the stack file. It comes from struct tags, which control checking, merging, defaults and the schema.
// The tags of a list or a map apply to its values.
type field struct {
	key   string
	index []int
	typ   reflect.Type
	// is names the rule for the value, and keys names the rule for a map's keys. Both are entries of the map `rules`.
	is, keys string
	oneOf    []string
	min, max int
	// defaultValue is the default, as it would be written in the file.
	defaultValue string
	appends      bool
	// required is true if the key must be set after merging. shorthand (the tag `need:"alone"`) also lets the file
	// give this key's value instead of the whole map. For example, `data: 20GiB` means `data: {size: 20GiB}`.
	required, shorthand bool
}

var (
	fileType     = reflect.TypeFor[file]()
	libvirtType  = reflect.TypeFor[Libvirt]()
	groupType    = reflect.TypeFor[groupSettings]()
	settingsType = reflect.TypeFor[Settings]()
	networkType  = reflect.TypeFor[Network]()
	secretType   = reflect.TypeFor[Secret]()
	commandType  = reflect.TypeFor[Command]()
	documentType = reflect.TypeFor[Document]()
	imageType    = reflect.TypeFor[Image]()
	jsonType     = reflect.TypeFor[json.RawMessage]()
)

var fieldCache sync.Map

func fieldsOf(t reflect.Type) []field {
	if known, ok := fieldCache.Load(t); ok {
		return known.([]field)
	}
	var fields []field
	for _, f := range reflect.VisibleFields(t) {
		tag := f.Tag.Get
		if f.Anonymous || !f.IsExported() || tag("yaml") == "-" {
			continue
		}
		out := field{
			key: tag("yaml"), index: f.Index, typ: f.Type, is: tag("is"), keys: tag("keys"), oneOf: strings.Fields(tag("oneof")),
			defaultValue: tag("default"), appends: tag("merge") == "append", required: tag("need") != "", shorthand: tag("need") == "alone",
		}
		if f.Type.Kind() == reflect.Int || f.Type == reflect.TypeFor[[]int]() {
			if _, err := fmt.Sscan(tag("range"), &out.min, &out.max); err != nil {
				panic(fmt.Sprintf("%s.%s needs a range tag", t, f.Name))
			}
		}
		fields = append(fields, out)
	}
	fieldCache.Store(t, fields)
	return fields
}

func keysOf(t reflect.Type) []string {
	var keys []string
	for _, f := range fieldsOf(t) {
		keys = append(keys, f.key)
	}
	return keys
}

// shorthandField returns the key whose value may be written instead of the whole map, if t has such a key.
func shorthandField(t reflect.Type) (field, bool) {
	for _, f := range fieldsOf(t) {
		if f.shorthand || t == imageType && f.key == "source" {
			return f, true
		}
	}
	return field{}, false
}

// isScalar reports whether a value of type t is written as a single YAML scalar.
func isScalar(t reflect.Type) bool {
	return parsers[t] != nil || t.Kind() == reflect.String
}

// Package formats holds fixtures of each version of Drover's stored formats. Never change a fixture: later releases must still read it.
package formats

import (
	"embed"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
)

// Released is the newest release whose formats are frozen.
const Released = 2

// Files has a folder for each release, such as v2.
//
//go:embed v*
var Files embed.FS

// Lost lists the JSON paths that are in old but are missing or different in now. If values is false, it compares only the types.
func Lost(old, now []byte, values bool) []string {
	return lost("", old, now, values)
}

func lost(path string, old, now json.RawMessage, values bool) (places []string) {
	var oldFields, fields map[string]json.RawMessage
	var oldItems, items []json.RawMessage
	switch {
	case len(now) == 0 || kind(old) != kind(now):
		return []string{path}
	case json.Unmarshal(old, &oldFields) == nil && json.Unmarshal(now, &fields) == nil:
		for _, key := range slices.Sorted(maps.Keys(oldFields)) {
			places = append(places, lost(path+"."+key, oldFields[key], fields[key], values)...)
		}
	case json.Unmarshal(old, &oldItems) == nil && json.Unmarshal(now, &items) == nil:
		if len(items) < len(oldItems) && (values || len(items) == 0) {
			return []string{path}
		}
		for i := range min(len(oldItems), len(items)) {
			places = append(places, lost(fmt.Sprintf("%s[%d]", path, i), oldItems[i], items[i], values)...)
		}
	case values && string(old) != string(now):
		return []string{path}
	}
	return places
}

func kind(value json.RawMessage) byte {
	switch first := value[0]; first {
	case '{', '[', '"', 'n':
		return first
	case 't', 'f':
		return 't'
	}
	return '0'
}

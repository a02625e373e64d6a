// Package formats holds what each version of Drover's formats looked like. A fixture never changes: later releases must go on reading it.
package formats

import (
	"embed"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
)

// Files has a folder for each version.
//
//go:embed v1
var Files embed.FS

// Lost lists the places where the JSON text now lacks what old has. With values false, only the types need agree.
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
		if len(items) == 0 && len(oldItems) > 0 {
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

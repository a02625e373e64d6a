// Package examples holds the stack files that `drover init` starts from.
package examples

import (
	"embed"
	"fmt"
	"slices"
	"strings"
)

//go:embed *.yaml
var files embed.FS

// Names lists the examples, sorted.
func Names() []string {
	entries, _ := files.ReadDir(".") // an embedded root is always there
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = strings.TrimSuffix(entry.Name(), ".yaml")
	}
	slices.Sort(names)
	return names
}

// Read returns an example's stack file.
func Read(name string) ([]byte, error) {
	data, err := files.ReadFile(name + ".yaml")
	if err != nil {
		return nil, fmt.Errorf("there is no example %q: choose from %s", name, strings.Join(Names(), ", "))
	}
	return data, nil
}

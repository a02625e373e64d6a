package stack

import (
	_ "embed"
	"slices"
)

//go:generate go test -run TestSchemaMatchesTypes -update
//go:embed schema.json
var schemaJSON []byte

// Schema returns the JSON Schema of a stack file, for editors. It covers each key on its own, in any of
// several merged files. Load also checks the keys against each other.
func Schema() []byte { return slices.Clone(schemaJSON) }

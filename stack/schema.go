package stack

import (
	_ "embed"
	"slices"
)

//go:generate go test -run TestSchemaMatchesTypes -update
//go:embed schema.json
var schemaJSON []byte

// Schema returns the JSON Schema of a stack file, for editors. The schema checks each key separately,
// so it also accepts a partial file that is merged with others. Only Load checks the keys against each other.
func Schema() []byte { return slices.Clone(schemaJSON) }

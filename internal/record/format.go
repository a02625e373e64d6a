package record

import (
	"encoding/json"
	"fmt"

	"github.com/drover-vm/drover/internal/fault"
)

// Version is the version of the formats of Record, Lease and Progress.
const Version = 1

// Stored is a document that Drover keeps on the hypervisor.
type Stored interface{ Record | Lease | Progress }

// Encode returns a document as it is stored.
func Encode[T Stored](doc *T) string {
	text, err := json.Marshal(doc)
	if err != nil {
		panic(err) // these types hold nothing that JSON cannot
	}
	return string(text)
}

// Decode reads a stored document. It refuses one that a newer Drover wrote.
func Decode[T Stored](text string) (*T, error) {
	var header struct {
		Version int `json:"version"`
	}
	if err := json.Unmarshal([]byte(text), &header); err != nil {
		return nil, damaged(err)
	}
	if header.Version > Version {
		return nil, fault.Permanent("it is in format %d, and this Drover reads up to format %d", header.Version, Version).
			Try("upgrade Drover")
	}
	if header.Version < 1 {
		return nil, damaged(fmt.Errorf("format %d does not exist", header.Version))
	}
	doc := new(T)
	if err := json.Unmarshal([]byte(text), doc); err != nil {
		return nil, damaged(err)
	}
	return doc, nil
}

func damaged(err error) error { return fault.Permanent("it is damaged: %w", err) }

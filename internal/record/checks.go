package record

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/stack"
)

// Checks is a stack's Settings, compressed, and encrypted with the stack's Secret. Probes and Ansible variables can hold secrets.
// It is zero until this version's `up` has run.
type Checks struct {
	Sealed seal.Box `json:"sealed" since:"2"`
}

// MaxChecksSize is the most bytes that Checks may take. It is a quarter of the largest record on OpenStack.
const MaxChecksSize = 48 << 10

// Settings is the part of the stack file that `start`, `restart` and `status --check` need.
type Settings struct {
	// Machines has one entry for each group, and another for each set of its machines that differ from the first one.
	Machines  []MachineSettings `json:"machines"`
	Inventory InventorySettings `json:"inventory"`
}

// MachineSettings says when a machine counts as ready, and what the inventory says of it.
type MachineSettings struct {
	Group string `json:"group"`
	// Keys names the machines that have these settings. If it is empty, they are for the rest of the group.
	Keys    []string      `json:"keys,omitempty"`
	Wait    stack.Wait    `json:"wait"`
	Timeout time.Duration `json:"timeout"`
	Settle  time.Duration `json:"settle,omitempty"`
	Probes  []Probe       `json:"probes,omitempty"`
	// Vars is a JSON object of Ansible variables.
	Vars string `json:"vars,omitempty"`
}

// Probe is a spec.Probe with the texts of its path and its command.
type Probe struct {
	Name    string        `json:"name"`
	Port    int           `json:"port,omitempty"`
	Path    string        `json:"path,omitempty"`
	TLS     bool          `json:"tls,omitempty"`
	Verify  bool          `json:"verify,omitempty"`
	Status  spec.Statuses `json:"status,omitempty"`
	Command string        `json:"command,omitempty"`
}

// InventorySettings is a spec.Inventory with the text of its variables. It has no path, because that differs between users.
type InventorySettings struct {
	Format stack.InventoryFormat `json:"format"`
	Vars   string                `json:"vars,omitempty"`
	// Groups lists a machine by the hostname that it has in the record.
	Groups map[string][]string `json:"groups,omitempty"`
}

// Of returns the settings of a machine, or nil if its group has none.
func (s *Settings) Of(id spec.ID) *MachineSettings {
	if own := find(s.Machines, func(m MachineSettings) bool { return m.Group == id.Group && slices.Contains(m.Keys, id.Key) }); own != nil {
		return own
	}
	return find(s.Machines, func(m MachineSettings) bool { return m.Group == id.Group && len(m.Keys) == 0 })
}

// Seal returns the settings as the record stores them. It reports false if they would take more than MaxChecksSize.
func (s *Settings) Seal(secret Secret) (Checks, bool) {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_ = json.NewEncoder(writer).Encode(s) // JSON can encode these types, and a buffer accepts every write.
	_ = writer.Close()
	if packed.Len() > MaxChecksSize {
		return Checks{}, false
	}
	box := seal.NewBox()
	box.Put(secret.checksKey(), seal.Content, packed.String())
	return Checks{Sealed: box}, true
}

// Recorded reports whether the record has the stack's settings.
func (c Checks) Recorded() bool { return len(c.Sealed.Items) > 0 }

// Open returns the settings. They are empty if none are Recorded.
func (c Checks) Open(secret Secret) (*Settings, error) {
	settings := &Settings{}
	if !c.Recorded() {
		return settings, nil
	}
	damaged := fault.Permanent("the probes and waits in the stack's record are damaged").Try("`drover up` records them again")
	texts, err := c.Sealed.Open(secret.checksKey())
	if err != nil {
		return nil, damaged
	}
	for _, packed := range texts { // Seal puts only one text in the box.
		var reader io.Reader
		if reader, err = gzip.NewReader(strings.NewReader(packed)); err != nil || json.NewDecoder(reader).Decode(settings) != nil {
			return nil, damaged
		}
	}
	return settings, nil
}

func (s Secret) checksKey() seal.Key { return seal.Key(seal.Key(s).Derive("checks", "")) }

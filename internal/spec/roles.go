package spec

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/drover-vm/drover/internal/spec/field"
)

// Roles are the roles that are on, in the order of the fields of stack.Roles. Their JSON is one object, with the keys in that order.
// Package templates/roles decodes each configuration into its role's own type.
type Roles []Role

// Role is the stored configuration of one role.
type Role struct {
	// Key is the role's name in camel case, such as "nodeExporter".
	Key    string
	Config json.RawMessage
}

// MarshalJSON implements json.Marshaler. It keeps the order of the roles, on which digests and fingerprints depend.
func (r Roles) MarshalJSON() ([]byte, error) {
	members := make([][]byte, len(r))
	for i, stored := range r {
		members[i] = fmt.Appendf(nil, "%s:%s", field.JSON(stored.Key), stored.Config)
	}
	return fmt.Appendf(nil, "{%s}", bytes.Join(members, []byte(","))), nil
}

// UnmarshalJSON implements json.Unmarshaler.
func (r *Roles) UnmarshalJSON(text []byte) error {
	*r = nil
	decoder := json.NewDecoder(bytes.NewReader(text))
	if start, err := decoder.Token(); err != nil || start == nil {
		return err
	} else if start != json.Delim('{') {
		return errors.New("roles is not a JSON object")
	}
	for decoder.More() {
		key, err := decoder.Token()
		if err != nil {
			return err
		}
		stored := Role{Key: key.(string)}
		if err := decoder.Decode(&stored.Config); err != nil {
			return err
		}
		if string(stored.Config) != "null" {
			*r = append(*r, stored)
		}
	}
	return nil
}

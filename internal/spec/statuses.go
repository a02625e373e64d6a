package spec

import (
	"bytes"
	"encoding/json"
	"slices"
)

// Statuses are the HTTP status codes with which a probe passes.
// A single code is stored as a number, which is the only form that format 1 has.
type Statuses []int

// Accepts reports whether a code passes. If the list is empty, any code from 200 to 399 does.
func (s Statuses) Accepts(code int) bool {
	return slices.Contains(s, code) || len(s) == 0 && code >= 200 && code < 400
}

// MarshalJSON implements json.Marshaler.
func (s Statuses) MarshalJSON() ([]byte, error) {
	if len(s) == 1 {
		return json.Marshal(s[0])
	}
	return json.Marshal([]int(s))
}

// UnmarshalJSON implements json.Unmarshaler.
func (s *Statuses) UnmarshalJSON(text []byte) error {
	if !bytes.HasPrefix(text, []byte("[")) {
		text = slices.Concat([]byte("["), text, []byte("]"))
	}
	return json.Unmarshal(text, (*[]int)(s))
}

package spec

import "time"

// Heal is a stack.Heal.
type Heal struct {
	Every   time.Duration `json:"every" since:"2"`
	After   time.Duration `json:"after" since:"2"`
	Replace bool          `json:"replace,omitempty" since:"2"`
}

// Package compile turns a loaded stack file into the spec that a run carries.
package compile

import (
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/stack"
)

// Stack compiles a stack, and seals its secrets with key.
func Stack(s *stack.Stack, key seal.Key) *spec.Stack { return spec.Compile(s, key) }

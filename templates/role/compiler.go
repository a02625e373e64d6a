package role

import (
	"slices"
	"strings"

	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/stack"
)

// Compiler seals the user's texts while a stack is compiled. It returns the empty Ref for an empty text.
type Compiler struct {
	// Stack is the whole stack file, for a role that depends on other groups.
	Stack *stack.Stack

	key seal.Key
	box seal.Box
	// refs is a cache, so that a large text that many machines share is sealed only once.
	refs map[sealedText]seal.Ref
	// deferred collects the result of TakeDeferred.
	deferred []seal.Ref
}

type sealedText struct {
	class seal.Class
	text  string
}

// NewCompiler returns a Compiler that seals texts into box.
func NewCompiler(s *stack.Stack, key seal.Key, box seal.Box) *Compiler {
	return &Compiler{Stack: s, key: key, box: box, refs: map[sealedText]seal.Ref{}}
}

// Secret seals a password or a token. It is masked by `render`, and removed from logs and errors.
func (c *Compiler) Secret(s stack.Secret) seal.Ref { return c.secret(s, seal.Secret, s.Reveal()) }

// SecretContent is like Content, for a key that accepts a secret.
func (c *Compiler) SecretContent(s stack.Secret) seal.Ref {
	return c.secret(s, seal.Content, s.Reveal())
}

// Local seals the path of a file or folder that a run reads while it sends it.
func (c *Compiler) Local(path string) seal.Ref { return c.seal(seal.Local, path) }

// Content seals a text that may hold a secret, such as a file or a URL. It is masked by `render`.
func (c *Compiler) Content(text string) seal.Ref { return c.seal(seal.Content, text) }

// Code seals the user's commands or configuration. `render` shows them.
func (c *Compiler) Code(text string) seal.Ref { return c.seal(seal.Code, text) }

// PEM seals a certificate or a key. It normalises line endings and outer space, so that the fingerprint does not depend on them.
func (c *Compiler) PEM(s stack.Secret) seal.Ref {
	return c.secret(s, seal.Content, strings.TrimSpace(strings.ReplaceAll(s.Reveal(), "\r\n", "\n")))
}

// secret seals text, which is the secret's text in its normal form, unless the secret is known only during a run.
func (c *Compiler) secret(s stack.Secret, class seal.Class, text string) seal.Ref {
	later, ok := s.Deferred()
	if !ok {
		return c.seal(class, text)
	}
	c.deferred = append(c.deferred, spec.DeferredRef(later))
	return spec.DeferredRef(later)
}

// TakeDeferred returns the deferred secrets that have been compiled since the last call, sorted.
func (c *Compiler) TakeDeferred() []seal.Ref {
	refs := c.deferred
	c.deferred = nil
	slices.Sort(refs)
	return slices.Compact(refs)
}

func (c *Compiler) seal(class seal.Class, text string) seal.Ref {
	ref, ok := c.refs[sealedText{class, text}]
	if !ok {
		ref = c.box.Put(c.key, class, text)
		c.refs[sealedText{class, text}] = ref
	}
	return ref
}

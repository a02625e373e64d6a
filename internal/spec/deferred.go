package spec

import (
	"maps"
	"strings"

	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/stack"
)

// DeferredRef returns the Ref of a secret that is known only during a run, such as "output:server.token:text". No Box has its text.
func DeferredRef(d stack.Deferred) seal.Ref { return seal.Ref(d.Kind + ":" + d.Name + ":" + d.Rule) }

// DeferredOf undoes DeferredRef.
func DeferredOf(ref seal.Ref) (d stack.Deferred) {
	kind, rest, _ := strings.Cut(string(ref), ":")
	name, rule, _ := strings.Cut(rest, ":")
	return stack.Deferred{Kind: kind, Name: name, Rule: rule}
}

// WithPlaceholders returns the texts with a mask for each deferred secret. Use it to render a stack that does not exist.
func (s *Stack) WithPlaceholders(texts seal.Texts) seal.Texts {
	texts = maps.Clone(texts)
	for _, profile := range s.Profiles {
		for _, ref := range profile.Deferred {
			texts[ref] = seal.Mask
		}
	}
	return texts
}

// UsedOutputs lists the outputs that the profile uses, each as GROUP.NAME.
func (p *Profile) UsedOutputs() (names []string) {
	for _, ref := range p.Deferred {
		if d := DeferredOf(ref); d.Kind == stack.FromOutput {
			names = append(names, d.Name)
		}
	}
	return names
}

// Output is a value that is read from a machine once it is ready: the content of File, or what Command prints.
type Output struct {
	Name    string   `json:"name"`
	File    string   `json:"file,omitempty"`
	Command seal.Ref `json:"command,omitempty"`
	// Save is an absolute path on the host where the command ran, or empty.
	Save string `json:"save,omitempty"`
}

// SavedOutputs maps the path of each saved output to its name, as GROUP.NAME.
func (s *Stack) SavedOutputs() map[string]string {
	saved := map[string]string{}
	for _, m := range s.Machines {
		for _, output := range m.Outputs {
			if output.Save != "" {
				saved[output.Save] = m.Group + "." + output.Name
			}
		}
	}
	return saved
}

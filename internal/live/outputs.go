package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/templates"
)

// ErrNoOutput means that no machine has an output of that name.
var ErrNoOutput = errors.New("there is no such output")

// outputCache has the values of outputs by their fingerprints, so that the machines that use one do not each log in to fetch it.
type outputCache struct {
	mu     sync.Mutex
	values map[string]string
}

// Output returns the value of an output, as the last `up` read it. The name is GROUP.NAME. The machine that has the output must be running.
func (s *Stack) Output(ctx context.Context, name string) (string, error) {
	group, own, _ := strings.Cut(name, ".")
	for i := range s.Record.Machines {
		m := &s.Record.Machines[i]
		if m.Group != group {
			continue
		}
		state, err := s.Provider.Driver.Inspect(ctx, m)
		if err != nil {
			return "", err
		}
		if fingerprint := state.Progress.Outputs[own]; fingerprint != "" {
			value, err := s.fetchOutput(ctx, m, own, fingerprint)
			if err != nil {
				return "", fmt.Errorf("read the output %s: %w", name, err)
			}
			return value, nil
		}
	}
	return "", fault.Permanent("%s: %w", name, ErrNoOutput).Try("`drover up` reads a machine's outputs once the machine is ready")
}

func (s *Stack) fetchOutput(ctx context.Context, m *record.Machine, name, fingerprint string) (string, error) {
	s.outputs.mu.Lock()
	defer s.outputs.mu.Unlock()
	if value, cached := s.outputs.values[fingerprint]; cached {
		return value, nil
	}
	client, err := s.Login(ctx, m)
	if err != nil {
		return "", err
	}
	defer client.Close()
	value, err := client.ReadFile(templates.OutputPath(name), stack.MaxOutputSize)
	if errors.Is(err, fs.ErrNotExist) {
		return "", fault.Permanent("the stored value is missing on %s", m.Hostname).Try("`drover up` reads it again")
	}
	if err == nil {
		s.rememberOutput(value)
	}
	return value, err
}

// KeepOutput caches a value that was just read from a guest, and returns its fingerprint.
func (s *Stack) KeepOutput(value string) string {
	s.outputs.mu.Lock()
	defer s.outputs.mu.Unlock()
	return s.rememberOutput(value)
}

func (s *Stack) rememberOutput(value string) (fingerprint string) {
	if s.outputs.values == nil {
		s.outputs.values = map[string]string{}
	}
	fingerprint = s.Secret.OutputFingerprint(value)
	s.outputs.values[fingerprint] = value
	return fingerprint
}

// Generated returns the value of {generate: NAME}.
func (s *Stack) Generated(name string) (string, error) {
	if s.Secret.Lost() {
		return "", s.Provider.Store.KeyLost(s.Record)
	}
	return s.Secret.Generate(name), nil
}

// Resolve adds the values of a profile's deferred secrets to want.Texts, and the fingerprints of its outputs to want.Outputs.
// After an error, want still has the values that could be found.
func (s *Stack) Resolve(ctx context.Context, want *Wanted) error {
	if want.Profile == nil || len(want.Profile.Deferred) == 0 {
		return nil
	}
	want.Texts, want.Outputs = maps.Clone(want.Texts), map[string]string{}
	var failure error
	for _, ref := range want.Profile.Deferred {
		d := spec.DeferredOf(ref)
		value, err := s.Generated(d.Name)
		if d.Kind == stack.FromOutput && err == nil {
			value, err = s.Output(ctx, d.Name)
			want.Outputs[d.Name] = s.Secret.OutputFingerprint(value)
		}
		if err == nil {
			if want.Texts[ref], err = d.Use(value); err != nil {
				err = fault.Permanent("the output %s cannot be used where the stack file has it: its value %w", d.Name, err).
					Try("`drover output %s` shows the value", d.Name)
			}
		}
		failure = cmp.Or(failure, err)
	}
	return failure
}

// Redactor masks every secret that a machine may print: the stack file's, and the machine's deferred secrets and outputs.
// It leaves out a value that it cannot fetch, such as the output of a machine that is stopped. want.Stack may be nil.
func (s *Stack) Redactor(ctx context.Context, m *record.Machine, want Wanted) *strings.Replacer {
	if want.Stack != nil {
		if i := slices.IndexFunc(want.Stack.Machines, func(w spec.Machine) bool { return w.ID() == m.ID }); i >= 0 {
			want.Profile = want.Stack.ProfileOf(want.Stack.Machines[i])
		}
	}
	_ = s.Resolve(ctx, &want)
	texts := seal.Texts{}
	maps.Copy(texts, want.Texts)
	state, _ := s.Provider.Driver.Inspect(ctx, m)
	for name, fingerprint := range state.Progress.Outputs {
		texts[seal.Ref("output:"+name)], _ = s.fetchOutput(ctx, m, name, fingerprint)
	}
	return texts.Redactor()
}

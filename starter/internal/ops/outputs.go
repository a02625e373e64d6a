package ops

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/drover-vm/drover/internal/live"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/stack"
)

// MayBeSecretOutput reports whether a name has the form that SecretOutput takes.
func (s Existing) MayBeSecretOutput(name string) bool {
	prefix, rest, _ := strings.Cut(name, ".")
	return rest != "" && (prefix == stack.Generated || slices.Contains(s.Record.Groups, prefix))
}

// SecretOutput returns the value of a machine's output, named GROUP.NAME, or of a generated secret, named generate.NAME.
func (s Existing) SecretOutput(ctx context.Context, name string) (string, error) {
	value, err := s.Output(ctx, name)
	if generated, ok := strings.CutPrefix(name, stack.Generated+"."); ok && errors.Is(err, live.ErrNoOutput) {
		return s.Generated(generated)
	}
	return value, err
}

// OutputNames lists the machines' outputs, each as GROUP.NAME.
func (s Existing) OutputNames(ctx context.Context) ([]string, error) {
	survey, err := s.Provider.Driver.Survey(ctx, provider.Query{Record: s.Record})
	if err != nil {
		return nil, err
	}
	return slices.Sorted(maps.Keys(plan.OutputFingerprints(s.Record, survey))), nil
}

package live

import (
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/spec"
)

// WithRecordedSettings is plan.WithSettings, for the settings that the last `up` has stored in the record.
func (s *Stack) WithRecordedSettings(located *spec.Stack, key seal.Key) (*spec.Stack, error) {
	if s.Secret.Lost() {
		return nil, s.Provider.Store.KeyLost(s.Record)
	}
	settings, err := s.Record.Checks.Open(s.Secret)
	if err != nil {
		return nil, err
	}
	return plan.WithSettings(located, s.Record, settings, key), nil
}

// WithRecordedJump returns the target with the jump host that the last `up` used, unless the user has chosen one for this command.
func WithRecordedJump(target spec.Target, rec *record.Record) spec.Target {
	if rec != nil && rec.Jump != "" && target.Jump == "auto" {
		target.Jump = rec.Jump
	}
	return target
}

package live

import (
	"context"
	"encoding/json"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
)

// previousVersion is the format of Previous.
const previousVersion = 1

// Previous is what is saved of a failed machine when it is replaced.
type Previous struct {
	Version int    `json:"version"`
	UUID    string `json:"uuid"`
	// Inputs and Progress have the fingerprints of the machine's secrets. They show whether a reader can mask the log.
	Inputs   map[string]string `json:"inputs"`
	Progress record.Progress   `json:"progress"`
	// Console may hold secrets.
	Console []byte `json:"console"`
}

// Previous returns what was saved of the machine that m has replaced, or nil.
func (s *Stack) Previous(ctx context.Context, m *record.Machine) (*Previous, error) {
	logs, supported := s.Provider.Driver.(provider.SavedLogs)
	if !supported {
		return nil, nil
	}
	content, err := logs.SavedLog(ctx, s.Record, m)
	var saved Previous
	// An interrupted save leaves incomplete JSON. The old machine then still exists, and the next run saves its log again.
	if err == nil && json.Unmarshal(content, &saved) == nil && saved.Version == previousVersion {
		return &saved, nil
	}
	return nil, err
}

// SavePrevious is for a machine that is about to be replaced. If the machine has failed, it saves its console log.
// In any case, it removes the log of an earlier machine. It is safe to repeat, also after the machine has been removed.
func (s *Stack) SavePrevious(ctx context.Context, m *record.Machine) error {
	logs, supported := s.Provider.Driver.(provider.SavedLogs)
	if !supported {
		return nil
	}
	state, err := s.Provider.Driver.Inspect(ctx, m)
	if err != nil {
		return err
	}
	var console []byte
	if hasFailed(state) && m.Adopted == nil {
		if console, err = s.Provider.Driver.Console(ctx, m); err != nil {
			return err
		}
	}
	if len(console) > 0 {
		content, err := json.Marshal(Previous{Version: previousVersion, UUID: m.UUID, Inputs: m.Inputs, Progress: state.Progress, Console: console})
		if err != nil {
			return err
		}
		return logs.SaveLog(ctx, s.Record, m, content)
	}
	if saved, err := s.Previous(ctx, m); err != nil || saved != nil && saved.UUID == m.UUID {
		return err
	}
	return logs.RemoveSavedLog(ctx, s.Record, m)
}

// MovePrevious keeps a machine's saved log when the machine gets a new hostname or host. It is safe to repeat.
func (s *Stack) MovePrevious(ctx context.Context, from, to *record.Machine) error {
	logs, supported := s.Provider.Driver.(provider.SavedLogs)
	if !supported || from.Hostname == to.Hostname && from.Host() == to.Host() {
		return nil
	}
	content, err := logs.SavedLog(ctx, s.Record, from)
	if len(content) == 0 || err != nil {
		return err
	}
	if err := logs.SaveLog(ctx, s.Record, to, content); err != nil {
		return err
	}
	return logs.RemoveSavedLog(ctx, s.Record, from)
}

// hasFailed reports whether a machine has crashed, has failed a step, or was never ready.
func hasFailed(state provider.State) bool {
	p := state.Progress
	return state.Power == provider.Crashed || state.Power != provider.Absent && (p.Failed != "" || p.Unready != "" || !p.Finished)
}

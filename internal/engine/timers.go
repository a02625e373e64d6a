package engine

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/drover-vm/drover/internal/engine/internal/control"
)

// SavedTimer is a copy of a workflow that runs with no command: an expiry or a healer.
// It is kept in a file, so that the workflow survives the loss of the database.
type SavedTimer struct {
	// ID is the workflow's ID, and Type is its name.
	ID      string `json:"id"`
	Type    string `json:"type"`
	Summary string `json:"summary"`
	// Since is when the timer started. A workflow that ended before then was an earlier timer.
	Since time.Time `json:"since"`
	// Input is the workflow's input. It is not decoded, so no field is lost.
	Input json.RawMessage `json:"input"`
}

func (h Home) timersDir() string { return filepath.Join(string(h), "timers") }

func (h Home) timerFile(id string) string { return filepath.Join(h.timersDir(), fileName(id)+".json") }

// SaveTimer stores a timer in a private file. It replaces any timer with the same ID.
func (h Home) SaveTimer(timer SavedTimer) error {
	return control.WriteJSON(h.timerFile(timer.ID), timer)
}

// ForgetTimer deletes a timer's file, if there is one.
func (h Home) ForgetTimer(id string) error {
	if err := os.Remove(h.timerFile(id)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// SavedTimers returns the timers that it can read, by ID, and an error for the files that it cannot.
func (h Home) SavedTimers() (map[string]SavedTimer, error) {
	entries, problems := os.ReadDir(h.timersDir())
	if errors.Is(problems, fs.ErrNotExist) {
		return nil, nil
	}
	timers := map[string]SavedTimer{}
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name(), ".json") {
			continue
		}
		timer, err := control.ReadJSON[SavedTimer](filepath.Join(h.timersDir(), entry.Name()))
		if problems = errors.Join(problems, err); err == nil && timer.ID != "" {
			timers[timer.ID] = timer
		}
	}
	return timers, problems
}

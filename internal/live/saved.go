package live

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/internal/textfile"
	"github.com/drover-vm/drover/stack"
)

// AddSavedOutputs adds the outputs that the stack file saves to a list, sealed with key.
func (s *Stack) AddSavedOutputs(ctx context.Context, list *MachineList, want *spec.Stack, key seal.Key) error {
	for _, name := range want.SavedOutputs() {
		value, err := s.Output(ctx, name)
		if errors.Is(err, provider.ErrOutOfReach) { // The file stays as it is.
			continue
		} else if err != nil {
			return err
		}
		if list.Outputs == nil {
			list.Outputs = map[string]seal.Ref{}
		}
		list.Outputs[name] = list.Sealed.Put(key, seal.Content, value)
	}
	return nil
}

// savedFiles maps the path of each output that Drover has saved to the SHA-256 of the value. It is kept in the stack's private folder.
type savedFiles map[string]string

func savedFilesPath(dir string) string { return filepath.Join(dir, "saved.json") }

func readSavedFiles(dir string) savedFiles {
	saved := savedFiles{}
	text, _ := os.ReadFile(savedFilesPath(dir))
	_ = json.Unmarshal(text, &saved) // Without the list, Drover overwrites and deletes nothing.
	return saved
}

func (saved savedFiles) write(dir string) error {
	text, err := json.Marshal(saved)
	return errors.Join(err, replaceFile(savedFilesPath(dir), text))
}

// saveOutputs writes the outputs that the stack file saves. It never overwrites a file that Drover has not written.
// It also keeps the user's edits for as long as the value stays the same, since programs such as kubectl write to their file.
func (l *MachineList) saveOutputs(want *spec.Stack, key seal.Key, dir string) error {
	values, err := l.Sealed.Open(key)
	if err != nil {
		return err
	}
	saved, names := readSavedFiles(dir), want.SavedOutputs()
	for _, path := range slices.Sorted(maps.Keys(names)) {
		ref, listed := l.Outputs[names[path]]
		if !listed {
			continue
		}
		value := values[ref]
		sum := fmt.Sprintf("%x", sha256.Sum256([]byte(value)))
		old, err := os.ReadFile(path)
		switch exists := !errors.Is(err, fs.ErrNotExist); {
		case exists && saved[path] == sum:
			continue
		case exists && saved[path] == "" && string(old) != value:
			return fault.Permanent("the output %s is not saved, because %s exists and Drover has not written it", names[path], path).
				Try("move that file away, or choose another name in `save`, and run `drover up` again")
		}
		// The path is listed before the file exists, and the value only after. So an interruption leaves no file that Drover does not know.
		saved[path] = "unfinished"
		if err := errors.Join(saved.write(dir), os.MkdirAll(filepath.Dir(path), 0o755), replaceFile(path, []byte(value)), os.Chmod(path, 0o600)); err != nil {
			return fault.Permanent("save the output %s: %w", names[path], err).Try("set `save` to a place that you can write")
		}
		if saved[path] = sum; saved.write(dir) != nil {
			return fault.Permanent("note the saved output in %s", dir).Try("set DROVER_HOME to a folder that you can write")
		}
	}
	return nil
}

// FilesWithOutputs lists the files that a stack file saves, and that hold the value of their output. It does not need Drover's own folder.
func FilesWithOutputs(s *stack.Stack, actual plan.Actual) (paths []string) {
	if actual.Record == nil {
		return nil
	}
	fingerprints := plan.OutputFingerprints(actual.Record, actual.Survey)
	for _, group := range s.Groups {
		for _, m := range group.Machines {
			for name, output := range m.Outputs {
				if output.Save == "" || slices.Contains(paths, output.Save) {
					continue
				}
				if value, err := textfile.ReadBytes(output.Save, 1); err == nil && actual.Secret.OutputFingerprint(string(value)) == fingerprints[group.Name+"."+name] {
					paths = append(paths, output.Save)
				}
			}
		}
	}
	return paths
}

// removeSavedOutputs deletes the files that saveOutputs wrote.
func removeSavedOutputs(dir string) error {
	return RemoveFiles(slices.Collect(maps.Keys(readSavedFiles(dir))))
}

// RemoveFiles deletes those of the files that exist.
func RemoveFiles(paths []string) error {
	for _, path := range paths {
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

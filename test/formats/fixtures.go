package formats

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/drover-vm/drover/test/check"
)

// Newest returns the name of a fixture of the last release, such as "v2/fields".
func Newest(name string) string { return fmt.Sprintf("v%d/%s", Released, name) }

// Read returns a fixture.
func Read(t *testing.T, name string) []byte {
	t.Helper()
	return check.Must(fs.ReadFile(files(), name))(t)
}

// Decode returns the value in a JSON fixture.
func Decode[T any](t *testing.T, name string) (value T) {
	t.Helper()
	check.NoError(t, json.Unmarshal(Read(t, name), &value))
	return value
}

// Copy returns a temporary copy of a folder of fixtures.
func Copy(t *testing.T, folder string) string {
	t.Helper()
	dir := t.TempDir()
	check.NoError(t, os.CopyFS(dir, check.Must(fs.Sub(Files, folder))(t)))
	return dir
}

// Unchanged fails the test unless the JSON of now has every value that a fixture has. It may have more.
func Unchanged[T any](t *testing.T, name string, now T) {
	t.Helper()
	freeze(t, name, now)
	if lost := Lost(Read(t, name), check.Must(json.Marshal(now))(t), true); len(lost) > 0 {
		t.Errorf("%s: %q are now missing or different. A release has stored them, so change the code and not the fixture", name, lost)
	}
}

// EveryFieldIsRead reads the fixtures in that folder of each release, and fails the test if one loses a value.
// examples has a value of each fixture's type, by the name of the file without ".json". See Full.
func EveryFieldIsRead(t *testing.T, folder string, examples map[string]Example) {
	t.Helper()
	for name, example := range examples {
		freeze(t, Newest(folder+"/"+name+".json"), example)
	}
	names := check.Must(fs.Glob(files(), "v*/"+folder+"/*.json"))(t)
	if len(names) == 0 {
		t.Errorf("there are no fixtures in %s", folder)
	}
	for _, name := range names {
		if example, known := examples[strings.TrimSuffix(path.Base(name), ".json")]; !known {
			t.Errorf("no type reads %s", name)
		} else if now, err := example.Reread(Read(t, name)); err != nil {
			t.Errorf("%s: %v", name, err)
		} else {
			Unchanged(t, name, json.RawMessage(now))
		}
	}
}

// freezing is true while the fixtures of a new release are written.
var freezing = os.Getenv("DROVER_FREEZE") != ""

func sourceFolder() string {
	_, thisFile, _, _ := runtime.Caller(0)
	return filepath.Dir(thisFile)
}

// files is Files, and the fixtures that have just been written.
func files() fs.FS {
	if freezing {
		return os.DirFS(sourceFolder())
	}
	return Files
}

// freeze writes a missing fixture of the last release, if freezing is set. It never changes a file that exists.
func freeze[T any](t *testing.T, name string, value T) {
	t.Helper()
	file := filepath.Join(sourceFolder(), name)
	if _, err := os.Stat(file); !freezing || !strings.HasPrefix(name, Newest("")) || !errors.Is(err, fs.ErrNotExist) {
		return
	}
	text := check.Must(json.MarshalIndent(value, "", "  "))(t)
	check.NoError(t, errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, append(text, '\n'), 0o644)))
}

package stack

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/drover-vm/drover/test/check"
)

// Each archive holds stack files, and any files that they refer to. Its last file lists the problems that Load must report.
// Files named stack*.yaml are merged in order. Each line of the file `set` is passed as a --set flag.
func TestProblems(t *testing.T) {
	paths, _ := filepath.Glob("testdata/problems/*.txtar")
	if len(paths) == 0 {
		t.Fatal("there are no cases")
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txtar"), func(t *testing.T) {
			checkArchive(t, path, func(_ *Stack, err error) string { return fmt.Sprint(err) })
		})
	}
}

func TestWarnings(t *testing.T) {
	checkArchive(t, "testdata/warnings.txtar", func(s *Stack, err error) string {
		check.NoError(t, err)
		return s.Warnings.Error()
	})
}

// checkArchive loads the stack in an archive, and compares what messages returns with the archive's last file.
func checkArchive(t *testing.T, path string, messages func(*Stack, error) string) {
	path = check.Must(filepath.Abs(path))(t)
	archive := check.Must(txtar.ParseFile(path))(t)
	dir := workIn(t)
	var o Options
	for _, f := range archive.Files {
		write(t, f.Name, string(f.Data))
		if strings.HasPrefix(f.Name, "stack") {
			o.Files = append(o.Files, f.Name)
		} else if f.Name == "set" {
			o.Set = strings.Split(strings.TrimSpace(string(f.Data)), "\n")
		}
	}
	got, want := strings.ReplaceAll(messages(Load(o)), dir, "DIR")+"\n", &archive.Files[len(archive.Files)-1].Data
	if strings.Contains(got, "hunter2") {
		t.Errorf("a message quotes a secret:\n%s", got)
	}
	if *update {
		*want = []byte(got)
		check.NoError(t, os.WriteFile(path, txtar.Format(archive), 0o644))
	} else if got != string(*want) {
		t.Errorf("got:\n%swant:\n%s", got, *want)
	}
}

func TestAMissingStackFile(t *testing.T) {
	workIn(t)
	_, err := Load(Options{})
	check.Equal(t, "error", err, error(Problems{{
		File: "stack.yaml", Message: "there is no such file: run `drover init` to write one, or name another with -f",
	}}))
}

package stack

import (
	"errors"
	"flag"
	"os"
	"path/filepath"
	"testing"
)

func init() { _ = flag.Set("rapid.seed", "1") }

// box is the start of a stack file with one group. Append lines that are indented by four spaces to add keys to that group.
const box = "name: s\ngroups:\n  box:\n    image: debian-12\n"

// workIn changes to a new empty folder, sets HOME to it, and returns its path.
func workIn(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	t.Chdir(dir)
	t.Setenv("HOME", dir)
	t.Setenv("LIBVIRT_DEFAULT_URI", "")
	return dir
}

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o600)); err != nil {
		t.Fatal(err)
	}
}

func mustLoad(t *testing.T, o Options) *Stack {
	t.Helper()
	s, err := Load(o)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func loadText(t *testing.T, text string, set ...string) *Stack {
	t.Helper()
	write(t, DefaultFile, text)
	return mustLoad(t, Options{Set: set})
}

// loadError loads an invalid stack file, and returns the text of its problems.
func loadError(t *testing.T, text string) string {
	t.Helper()
	write(t, DefaultFile, text)
	_, err := Load(Options{})
	if _, ok := errors.AsType[Problems](err); !ok {
		t.Fatalf("got the error %v, want problems", err)
	}
	return err.Error()
}

func first(s *Stack) Machine { return s.Groups[0].Machines[0] }

func textsOf(commands []Command) (texts []string) {
	for _, command := range commands {
		texts = append(texts, command.Text)
	}
	return texts
}

// Package rendertest has the helpers for tests of what a guest is given: package templates, and the roles.
package rendertest

import (
	"encoding/base64"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/drover-vm/drover/internal/compile"
	"github.com/drover-vm/drover/internal/live"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/provider/registry"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/templates"
	"github.com/drover-vm/drover/test/check"
)

func init() {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.nofailfile", "true")
	_ = os.Setenv("PATH", os.Getenv("PATH")+":/usr/sbin:/sbin")
}

// Write makes a file and its folders, and returns its path.
func Write(t testing.TB, path, content string) string {
	t.Helper()
	check.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	check.NoError(t, os.WriteFile(path, []byte(content), 0o700))
	return path
}

// Load reads a stack file. The further arguments are the names and contents of files beside it.
func Load(t testing.TB, text string, beside ...string) *stack.Stack {
	t.Helper()
	dir := t.TempDir()
	for file := range slices.Chunk(beside, 2) {
		Write(t, filepath.Join(dir, file[0]), file[1])
	}
	s, err := stack.Load(stack.Options{Files: []string{Write(t, filepath.Join(dir, "stack.yaml"), text)}})
	check.NoError(t, err)
	s.OwnKeys = nil
	return s
}

// LoadBox reads a stack whose first machine, s-box at 10.9.0.5, has the given keys, as the inside of a YAML flow map.
func LoadBox(t testing.TB, keys string, beside ...string) *stack.Stack {
	t.Helper()
	return Load(t, "{name: s, network: {cidr: 10.9.0.0/24}, defaults: {image: debian-12}, groups: {box: {address: 10.9.0.5, "+keys+"}}}", beside...)
}

// Settings returns the first machine's settings. A test can change them without going through the loader's checks.
func Settings(s *stack.Stack) *stack.Settings { return &s.Groups[0].Machines[0].Settings }

// Machines is like Planned, but each machine gets everything in its seed, as if Drover never logged in to it.
func Machines(t testing.TB, s *stack.Stack) []templates.Machine {
	t.Helper()
	all := Planned(t, s)
	for _, m := range all {
		m.Self.BareSeed = false
	}
	return all
}

// Planned plans a stack, and returns what each of its machines is rendered from.
func Planned(t testing.TB, s *stack.Stack) []templates.Machine {
	t.Helper()
	key := seal.NewKey()
	compiled := compile.Stack(s, key)
	texts, err := compiled.Sealed.Open(key)
	check.NoError(t, err)
	texts = compiled.WithPlaceholders(texts)
	empty := registry.For(compiled.Target).EmptySurvey(compiled)
	rec, err := plan.Offline(plan.Desired{Stack: compiled, Texts: texts}, empty)
	check.NoError(t, err)
	var all []templates.Machine
	for i, m := range compiled.Machines {
		want := live.Wanted{Stack: compiled, Profile: compiled.ProfileOf(m), Texts: texts}
		all = append(all, live.Offline(rec, empty.Capabilities).ForGuest(&rec.Machines[i], want))
	}
	return all
}

// First returns the first of Machines.
func First(t testing.TB, s *stack.Stack) templates.Machine {
	t.Helper()
	return Machines(t, s)[0]
}

// Render returns a machine's seed by file, and its pushed configurations by service.
func Render(t testing.TB, m templates.Machine) map[string]string {
	t.Helper()
	seed, err := templates.Boot(m)
	check.NoError(t, err)
	services, err := templates.Services(m)
	check.NoError(t, err)
	files := map[string]string{}
	for _, file := range seed {
		files[file.Name] = string(file.Content)
	}
	for _, service := range services {
		files[service.Name] = string(service.Content)
		for _, part := range service.Parts {
			files[part.Name] = string(part.Content)
		}
	}
	return files
}

// RenderError returns why a machine cannot be rendered, or nil.
func RenderError(m templates.Machine) error {
	_, err := templates.Boot(m)
	if err == nil {
		_, err = templates.Services(m)
	}
	return err
}

// validators are the real tools. FILE, in the last argument, is replaced with the file's path.
var validators = map[string][]string{
	"haproxy":    {"haproxy", "-c", "-dW", "-f", "FILE"}, // -dW refuses warnings too
	"dnsmasq":    {"dnsmasq", "--test", "--conf-file=FILE"},
	"config.ign": {"ignition-validate", "FILE"},
	"xml":        {"virt-xml-validate", "FILE"},
}

// Validate returns a tool's complaint about a text, or nil.
func Validate(t testing.TB, kind, text string) error {
	t.Helper()
	words := slices.Clone(validators[kind])
	words[len(words)-1] = strings.Replace(words[len(words)-1], "FILE", Write(t, filepath.Join(t.TempDir(), kind), text), 1)
	cmd := exec.Command(words[0], words[1:]...)
	check.NoError(t, cmd.Err)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s\n%.5000s", words[0], err, out, text)
	}
	return nil
}

// CloudFile is an entry of cloud-init's write_files.
type CloudFile struct{ Path, Permissions, Encoding, Content string }

// Contents returns what write_files puts at each path.
func Contents(t testing.TB, list []CloudFile) map[string]string {
	t.Helper()
	files := map[string]string{}
	for _, f := range list {
		if files[f.Path] = f.Content; f.Encoding == "b64" {
			content, err := base64.StdEncoding.DecodeString(f.Content)
			check.NoError(t, err)
			files[f.Path] = string(content)
		}
	}
	return files
}

// Written returns the files of user-data that has a single part.
func Written(t testing.TB, userData string) map[string]string {
	t.Helper()
	var config struct {
		Files []CloudFile `yaml:"write_files"`
	}
	check.NoError(t, yaml.Unmarshal([]byte(userData), &config))
	return Contents(t, config.Files)
}

// WantLines checks that a text has each of the lines, whatever their indentation.
func WantLines(t testing.TB, text string, want ...string) {
	t.Helper()
	var lines []string
	for line := range strings.Lines(text) {
		lines = append(lines, strings.TrimSpace(line))
	}
	for _, line := range want {
		if !slices.Contains(lines, line) {
			t.Errorf("no line %q in:\n%s", line, text)
		}
	}
}

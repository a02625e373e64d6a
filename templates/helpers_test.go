package templates_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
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

// write makes a file and its folders, and returns its path.
func write(t testing.TB, path, content string) string {
	t.Helper()
	check.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	check.NoError(t, os.WriteFile(path, []byte(content), 0o700))
	return path
}

// load reads a stack file. The further arguments are the names and contents of files beside it.
func load(t testing.TB, text string, beside ...string) *stack.Stack {
	t.Helper()
	dir := t.TempDir()
	for file := range slices.Chunk(beside, 2) {
		write(t, filepath.Join(dir, file[0]), file[1])
	}
	s, err := stack.Load(stack.Options{Files: []string{write(t, filepath.Join(dir, "stack.yaml"), text)}})
	check.NoError(t, err)
	s.OwnKeys = nil
	return s
}

// loadBox reads a stack whose first machine, s-box at 10.9.0.5, has the given keys, as the inside of a YAML flow map.
func loadBox(t testing.TB, keys string, beside ...string) *stack.Stack {
	t.Helper()
	return load(t, "{name: s, network: {cidr: 10.9.0.0/24}, defaults: {image: debian-12}, groups: {box: {address: 10.9.0.5, "+keys+"}}}", beside...)
}

// settings are those of the first machine. A change to them meets none of the loader's checks.
func settings(s *stack.Stack) *stack.Settings { return &s.Groups[0].Machines[0].Settings }

// machines plans a stack, and returns what each of its machines is rendered from.
func machines(t testing.TB, s *stack.Stack) []templates.Machine {
	t.Helper()
	key := seal.NewKey()
	compiled := compile.Stack(s, key)
	texts, err := compiled.Sealed.Open(key)
	check.NoError(t, err)
	rec, err := plan.Offline(plan.Desire{Stack: compiled, Texts: texts}, registry.For(compiled.Target).EmptySurvey(compiled))
	check.NoError(t, err)
	var all []templates.Machine
	for i, m := range compiled.Machines {
		want := live.Wanted{Stack: compiled, Profile: compiled.ProfileOf(m), Texts: texts}
		all = append(all, (&live.Stack{Record: rec}).ForGuest(&rec.Machines[i], want))
	}
	return all
}

func first(t testing.TB, s *stack.Stack) templates.Machine {
	t.Helper()
	return machines(t, s)[0]
}

// masked returns the machine as `drover render` shows it.
func masked(m templates.Machine) templates.Machine {
	m.Texts, m.HostKey.Private, m.LoginKey = m.Texts.Masked(), seal.Mask, "ssh-ed25519 "+seal.Mask
	return m
}

// render returns a machine's seed by file, and its pushed configurations by service.
func render(t testing.TB, m templates.Machine) map[string]string {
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

// refusal returns why a machine cannot be rendered, or nil.
func refusal(m templates.Machine) error {
	_, err := templates.Boot(m)
	if err == nil {
		_, err = templates.Services(m)
	}
	return err
}

// validators are the real tools, in whose last word FILE stands for the file.
var validators = map[string][]string{
	"haproxy":    {"haproxy", "-c", "-dW", "-f", "FILE"}, // -dW refuses warnings too
	"dnsmasq":    {"dnsmasq", "--test", "--conf-file=FILE"},
	"config.ign": {"ignition-validate", "FILE"},
	"xml":        {"virt-xml-validate", "FILE"},
}

// validate returns a tool's complaint about a text, or nil.
func validate(t testing.TB, kind, text string) error {
	t.Helper()
	words := slices.Clone(validators[kind])
	words[len(words)-1] = strings.Replace(words[len(words)-1], "FILE", write(t, filepath.Join(t.TempDir(), kind), text), 1)
	cmd := exec.Command(words[0], words[1:]...)
	check.NoError(t, cmd.Err)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s\n%.5000s", words[0], err, out, text)
	}
	return nil
}

// cloudInit gives texts to one verb of testdata/seeds.py, and returns its answer for each.
func cloudInit[T any](t testing.TB, verb string, texts ...string) []T {
	t.Helper()
	dir, args := t.TempDir(), []string{"testdata/seeds.py", verb}
	for i, text := range texts {
		args = append(args, write(t, filepath.Join(dir, fmt.Sprint(i)), text))
	}
	var stderr bytes.Buffer
	cmd := exec.Command("/usr/bin/python3", args...) // the one that has the distribution's cloud-init
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %s", err, &stderr)
	}
	var answers []T
	check.NoError(t, json.Unmarshal(out, &answers))
	return answers
}

// verdict is the answer of `cloud-init schema`.
type verdict struct {
	Valid bool
	Said  string
}

type cloudFile struct{ Path, Permissions, Encoding, Content string }

// contents returns what write_files puts at each path.
func contents(t testing.TB, list []cloudFile) map[string]string {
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

// written returns the files of user-data that has a single part.
func written(t testing.TB, userData string) map[string]string {
	t.Helper()
	var config struct {
		Files []cloudFile `yaml:"write_files"`
	}
	check.NoError(t, yaml.Unmarshal([]byte(userData), &config))
	return contents(t, config.Files)
}

// wantLines checks that a text has each of the lines, whatever their indentation.
func wantLines(t testing.TB, text string, want ...string) {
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

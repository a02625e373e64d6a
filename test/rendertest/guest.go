package rendertest

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/drover-vm/drover/internal/shell"
	"github.com/drover-vm/drover/templates"
	"github.com/drover-vm/drover/test/check"
)

// Guest runs a machine's first-boot scripts on this host, in a temporary folder that acts as the guest's root.
// The scripts can run only a few harmless tools, and the fake programs that the test adds.
type Guest struct {
	t testing.TB
	// Root is the folder.
	Root string
	// Paths rewrites the guest's paths to paths under Root.
	Paths *strings.Replacer
}

// NewGuest returns a guest with fake programs that only record their arguments.
func NewGuest(t testing.TB, programs ...string) *Guest {
	g := &Guest{t: t, Root: t.TempDir()}
	var pairs []string
	for _, path := range []string{"/etc/", "/var/", "/home/", "/opt/", "/usr/local/", "/usr/sbin", "/sbin", "/root"} {
		pairs = append(pairs, path, g.Root+path)
	}
	g.Paths = strings.NewReplacer(pairs...)
	Write(t, g.Root+"/calls", "")
	check.NoError(t, os.Mkdir(g.Root+"/bin", 0o755))
	for _, tool := range []string{"cat", "chmod", "cut", "grep", "install", "mkdir", "mv", "printenv", "sha256sum"} {
		path, err := exec.LookPath(tool)
		check.NoError(t, err)
		check.NoError(t, os.Symlink(path, g.Root+"/bin/"+tool))
	}
	for _, program := range programs {
		g.Fake(program, "")
	}
	return g
}

// Fake adds a program that records its arguments, and then runs some shell commands.
func (g *Guest) Fake(program, then string) {
	note := "printf '%s\\0' " + program + ` "$@" END >>` + shell.Quote(g.Root+"/calls")
	_ = os.Remove(g.Root + "/bin/" + program) // It may be a link to the real program.
	// Another process writes the file. If this process forked while it had the file open, running the file would fail.
	cmd := exec.Command("install", "/dev/stdin", g.Root+"/bin/"+program)
	cmd.Stdin = strings.NewReader("#!/bin/sh\n" + note + "\n" + g.Paths.Replace(then) + "\n")
	check.NoError(g.t, cmd.Run())
}

// Boot writes the machine's files and runs its scripts, as cloud-init would. It returns what they print.
func (g *Guest) Boot(m templates.Machine) string {
	files := Written(g.t, Render(g.t, m)["user-data"])
	for path, content := range files {
		Write(g.t, g.Root+path, g.Paths.Replace(content))
	}
	var console strings.Builder
	for _, path := range slices.Sorted(maps.Keys(files)) {
		if filepath.Dir(path) == "/var/lib/cloud/instance/scripts" {
			cmd := exec.Command("/bin/sh", g.Root+path)
			cmd.Dir, cmd.Env = g.Root, []string{"PATH=" + g.Root + "/bin"}
			out, _ := cmd.CombinedOutput() // cloud-init goes on to the next script
			console.Write(out)
		}
	}
	return strings.ReplaceAll(console.String(), g.Root, "")
}

// RunStep runs the job of one step of provisioning, which must succeed.
func (g *Guest) RunStep(m templates.Machine, todo templates.Todo, step templates.Step) {
	g.t.Helper()
	job, _, err := templates.JobOf(m, todo, step)
	check.NoError(g.t, err)
	dir := g.Root + templates.StateFolder + "/steps/" + job.ID
	for _, f := range job.Files {
		Write(g.t, filepath.Join(dir, f.Path), f.Content)
	}
	cmd := exec.Command("/bin/sh", Write(g.t, dir+"/script", g.Paths.Replace(job.Script)))
	cmd.Env = []string{"PATH=" + g.Root + "/bin"}
	if out, err := cmd.CombinedOutput(); err != nil {
		g.t.Fatalf("%s: %v\n%s", step.Name, err, out)
	}
}

// Read returns a guest's file, or "" if there is none.
func (g *Guest) Read(path string) string {
	content, _ := os.ReadFile(g.Root + path)
	return strings.ReplaceAll(string(content), g.Root, "")
}

// Calls returns each recorded command, quoted for a shell.
func (g *Guest) Calls() []string {
	var calls []string
	for call := range strings.SplitSeq(g.Read("/calls"), "\x00END\x00") {
		if call != "" {
			calls = append(calls, shell.Join(strings.Split(call, "\x00")...))
		}
	}
	return calls
}

// Outcome returns "done", or why first boot failed.
func (g *Guest) Outcome() string {
	outcome := strings.TrimSpace(g.Read(templates.FailedPath))
	if _, err := os.Stat(g.Root + templates.DonePath); err == nil {
		outcome += "done"
	}
	return outcome
}

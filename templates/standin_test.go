package templates_test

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

// standIn runs a machine's first-boot scripts in a folder that takes the place of the guest's root.
// The scripts find no program but a few harmless tools, and recorders in the place of those that a test names.
type standIn struct {
	t    testing.TB
	root string
	// moved turns the guest's paths into the folder's.
	moved *strings.Replacer
}

func newStandIn(t testing.TB, programs ...string) *standIn {
	g := &standIn{t: t, root: t.TempDir()}
	var pairs []string
	for _, path := range []string{"/etc/", "/var/", "/home/", "/opt/", "/usr/local/", "/usr/sbin", "/sbin", "/root"} {
		pairs = append(pairs, path, g.root+path)
	}
	g.moved = strings.NewReplacer(pairs...)
	write(t, g.root+"/calls", "")
	check.NoError(t, os.Mkdir(g.root+"/bin", 0o755))
	for _, tool := range []string{"cat", "chmod", "grep", "install", "mkdir", "mv", "printenv", "sha256sum"} {
		path, err := exec.LookPath(tool)
		check.NoError(t, err)
		check.NoError(t, os.Symlink(path, g.root+"/bin/"+tool))
	}
	for _, program := range programs {
		g.record(program, "")
	}
	return g
}

// record adds a program that notes its arguments, and then runs some shell commands.
func (g *standIn) record(program, then string) {
	note := "printf '%s\\0' " + program + ` "$@" END >>` + shell.Quote(g.root+"/calls")
	// Written by another process: a file that this one had open while it forked could not be run.
	cmd := exec.Command("install", "/dev/stdin", g.root+"/bin/"+program)
	cmd.Stdin = strings.NewReader("#!/bin/sh\n" + note + "\n" + g.moved.Replace(then) + "\n")
	check.NoError(g.t, cmd.Run())
}

// boot writes the machine's files and runs its scripts, as cloud-init would. It returns what they print.
func (g *standIn) boot(m templates.Machine) string {
	files := written(g.t, render(g.t, m)["user-data"])
	for path, content := range files {
		write(g.t, g.root+path, g.moved.Replace(content))
	}
	var console strings.Builder
	for _, path := range slices.Sorted(maps.Keys(files)) {
		if filepath.Dir(path) == "/var/lib/cloud/instance/scripts" {
			cmd := exec.Command("/bin/sh", g.root+path)
			cmd.Dir, cmd.Env = g.root, []string{"PATH=" + g.root + "/bin"}
			out, _ := cmd.CombinedOutput() // cloud-init goes on to the next script
			console.Write(out)
		}
	}
	return strings.ReplaceAll(console.String(), g.root, "")
}

// read returns a guest's file, or "" if there is none.
func (g *standIn) read(path string) string {
	content, _ := os.ReadFile(g.root + path)
	return strings.ReplaceAll(string(content), g.root, "")
}

// calls returns each recorded command, as a shell would take it.
func (g *standIn) calls() []string {
	var calls []string
	for call := range strings.SplitSeq(g.read("/calls"), "\x00END\x00") {
		if call != "" {
			calls = append(calls, shell.Join(strings.Split(call, "\x00")...))
		}
	}
	return calls
}

// outcome returns "done", or why first boot failed.
func (g *standIn) outcome() string {
	outcome := strings.TrimSpace(g.read(templates.FailedPath))
	if _, err := os.Stat(g.root + templates.DonePath); err == nil {
		outcome += "done"
	}
	return outcome
}

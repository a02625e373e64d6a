//go:build lab

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/drover-vm/drover/test/check"
)

// TestTranscripts runs the command line against real libvirt, with machines that have no operating system.
func TestTranscripts(t *testing.T) {
	bin := scratch(t)
	check.NoError(t, os.Symlink(os.Getenv("DROVER_BIN"), filepath.Join(bin, "drover")))
	var oneAtATime sync.Mutex
	testscript.Run(t, testscript.Params{
		Dir: "testdata/transcripts", RequireExplicitExec: true,
		Condition: func(name string) (bool, error) {
			if name != "kvm" {
				return false, fmt.Errorf("unknown condition %q", name)
			}
			return usesKVM(), nil
		},
		Setup: func(env *testscript.Env) error {
			oneAtATime.Lock()
			env.Defer(oneAtATime.Unlock)
			u := &user{t: t, dir: env.WorkDir, env: []string{"DROVER_HOME=" + filepath.Join(env.WorkDir, "home")}}
			env.Defer(func() {
				u.run("down", "--yes")
				u.run("engine", "stop")
			})
			env.Vars = append(env.Vars, u.env...)
			env.Setenv("HOME", env.WorkDir)
			env.Setenv("PATH", bin+":"+os.Getenv("PATH"))
			for _, name := range []string{"LAB_IMAGES", "LAB_HTTP", "LIBVIRT_DEFAULT_URI"} {
				env.Setenv(name, os.Getenv(name))
			}
			return os.Symlink(filepath.Join(os.Getenv("LAB_IMAGES"), "blank.qcow2"), filepath.Join(env.WorkDir, "blank.qcow2"))
		},
	})
}

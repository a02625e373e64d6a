package engine

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/drover-vm/drover/internal/engine/internal/control"
	"github.com/drover-vm/drover/internal/engine/internal/systemd"
	"github.com/drover-vm/drover/test/check"
)

// The unit is one that `engine enable` has written in format 1.
func TestAutostartNamesWhatIsMissing(t *testing.T) {
	root := t.TempDir()
	home, account := Home(root+"/home"), systemd.Account{Root: root, Name: "ann", UnitDirs: []string{root}}
	write := func(path, text string) {
		check.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(root, path)), 0o700))
		check.NoError(t, os.WriteFile(filepath.Join(root, path), []byte(text), 0o700))
	}
	check.Equal(t, "with no unit", home.autostart(account), Autostart{})

	stored := string(check.Must(os.ReadFile("testdata/unit-format-1.service"))(t))
	write(home.unitName(), strings.ReplaceAll(stored, "/home/ann", root))
	path := filepath.Join(root, home.unitName())
	for _, step := range []struct{ problem, repair string }{
		{"this computer does not run systemd", "run/systemd/system"},
		{"the engine's unit is disabled", "default.target.wants/" + home.unitName()},
		{"the engine's unit runs " + root + "/100% é/drover, which is missing", "100% é/drover"},
		{"lingering is off, so the engine's unit runs only while you are logged in", "var/lib/systemd/linger/ann"},
	} {
		check.Equal(t, "the state", home.autostart(account), Autostart{Unit: path, Problem: step.problem})
		write(step.repair, "")
	}
	check.Equal(t, "the state", home.autostart(account), Autostart{Enabled: true, Unit: path})

	build := check.Must(control.BuildAt(root + "/100% é/drover"))(t)
	check.NoError(t, home.control().Publish(control.Endpoint{Build: build}))
	check.Equal(t, "beside the unit's own engine", home.autostart(account).Enabled, true)
	build.ID, build.Modified = "newer", build.Modified.Add(time.Hour)
	check.NoError(t, home.control().Publish(control.Endpoint{Build: build}))
	check.Equal(t, "beside a newer engine", strings.HasSuffix(home.autostart(account).Problem, "older than the running engine"), true)
}

func TestEnableRefusesBeforeItChangesAnything(t *testing.T) {
	root := t.TempDir()
	for _, name := range []string{"PATH", "HOME", "XDG_CONFIG_HOME", "XDG_RUNTIME_DIR"} {
		t.Setenv(name, root) // so that no mistake can reach this computer's systemd
	}
	t.Setenv("TEMPORAL_CONFIG_FILE", os.DevNull)
	t.Setenv("TEMPORAL_PROFILE", "")
	t.Setenv("DROVER_ENGINE_IDLE", "soon")
	for address, want := range map[string]string{"127.0.0.1:1": "drover-worker@USER", "": `DROVER_ENGINE_IDLE is "soon"`} {
		t.Setenv("TEMPORAL_ADDRESS", address)
		_, err := Enable(t.Context(), Home(root+"/home"))
		check.Permanent(t, err, want)
	}
	check.Equal(t, "a unit was removed", check.Must(Disable(t.Context(), Home(root+"/home")))(t), false)
	check.Equal(t, "files", len(check.Must(os.ReadDir(root))(t)), 0)
}

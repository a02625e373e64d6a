package systemd

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/drover-vm/drover/test/check"
)

// fakeTool acts as systemctl and loginctl, for a manager that reads only $ROOT/config. It refuses a call that matches $REFUSE.
// TestStockReboot uses the real ones.
const fakeTool = `#!/bin/sh
PATH=/usr/bin:/bin
cd "$ROOT" || exit
shift
case $* in $REFUSE) echo Access denied >&2; exit 1 ;; esac
case $* in
enable-linger*) touch var/lib/systemd/linger/ann ;;
*LoadState*) if [ -e "config/$4" ]; then echo loaded; else echo not-found; fi ;;
*MainPID*) echo 7 ;;
enable*) ln -sf "$ROOT/config/$2" config/default.target.wants ;;
esac
[ "$1" = show ] || echo "$*" >>calls
`

type computer struct {
	Account
	t *testing.T
}

func newComputer(t *testing.T) computer {
	root := t.TempDir()
	c := computer{Account{Root: root, Name: "ann", UID: "1000", UnitDirs: []string{root + "/config"}}, t}
	for _, dir := range []string{"bin", "run/systemd/system", "var/lib/systemd/linger", "config/default.target.wants", "proc/7"} {
		check.NoError(t, os.MkdirAll(filepath.Join(root, dir), 0o700))
	}
	c.write("bin/systemctl", fakeTool)
	c.write("bin/loginctl", fakeTool)
	t.Setenv("PATH", root+"/bin")
	t.Setenv("ROOT", root)
	return c
}

func (c computer) write(path, text string) {
	check.NoError(c.t, os.WriteFile(filepath.Join(c.Root, path), []byte(text), 0o700))
}

// calls returns the calls that changed something since the last time.
func (c computer) calls() string {
	text, _ := os.ReadFile(c.Root + "/calls")
	c.write("calls", "")
	return strings.ReplaceAll(strings.TrimSpace(string(text)), "\n", "; ")
}

func (c computer) units() []string {
	return check.Must(filepath.Glob(c.Root + "/*/*.service"))(c.t)
}

var example = Unit{Name: "d.service", Program: "/usr/bin/drover", Env: []string{"DROVER_HOME=/state"}}

func TestInstallingAgainRestartsOnlyAChangedUnit(t *testing.T) {
	c, moved := newComputer(t), example
	moved.Program = "/opt/my drover"
	for _, step := range []struct {
		unit Unit
		want string
	}{
		{example, "enable-linger 1000; daemon-reload; enable d.service; restart d.service"},
		{example, "daemon-reload; enable d.service; start d.service"},
		{moved, "daemon-reload; enable d.service; restart d.service"},
	} {
		check.NoError(t, c.Prepare(t.Context()))
		check.NoError(t, c.Install(t.Context(), step.unit))
		check.Equal(t, "calls", c.calls(), step.want)
		found, _ := c.Find("d.service")
		check.Equal(t, "the unit", found, Installed{Path: c.Root + "/config/d.service", Program: step.unit.Program, Enabled: true, text: step.unit.text()})
	}
}

func TestTheUnitGoesWhereTheManagerReads(t *testing.T) {
	c := newComputer(t)
	c.UnitDirs = []string{c.Root + "/profile"}
	check.PermanentWithRemedy(t, c.Install(t.Context(), example), "does not read units from "+c.Root+"/profile")
	c.UnitDirs = append(c.UnitDirs, c.Root+"/config")
	for range 2 {
		check.NoError(t, c.Install(t.Context(), example))
		check.Equal(t, "units", c.units(), []string{c.Root + "/config/d.service"})
	}
}

func TestAUnitThatDroverDidNotWriteIsLeftAlone(t *testing.T) {
	c := newComputer(t)
	c.write("config/d.service", "[Service]\n")
	check.PermanentWithRemedy(t, c.Install(t.Context(), example), "Drover did not write it")
	_, found := c.Find("d.service")
	check.Equal(t, "it is Drover's", found, false)
	check.Equal(t, "its text", string(check.Must(os.ReadFile(c.Root+"/config/d.service"))(t)), "[Service]\n")
}

func TestEachRefusalSaysWhatToDo(t *testing.T) {
	c := newComputer(t)
	t.Setenv("REFUSE", "enable-linger*")
	err := c.Prepare(t.Context())
	check.Permanent(t, err, "loginctl: Access denied")
	check.Permanent(t, err, "`sudo loginctl enable-linger ann`")

	c.write("var/lib/systemd/linger/ann", "")
	check.NoError(t, c.Prepare(t.Context()))
	t.Setenv("REFUSE", "restart*")
	check.Permanent(t, c.Install(t.Context(), example), "`systemctl --user status d.service`")

	t.Setenv("REFUSE", "*")
	check.Permanent(t, c.Prepare(t.Context()), "`sudo systemctl start user@1000`")
	check.NoError(t, os.Remove(c.Root+"/run/systemd/system"))
	check.PermanentWithRemedy(t, c.Prepare(t.Context()), "does not run systemd")
}

func TestRemoveTakesOnlyTheUnitAndItsLink(t *testing.T) {
	c := newComputer(t)
	check.NoError(t, c.Prepare(t.Context()))
	c.write("config/other.service", "")
	install := func() Installed {
		t.Setenv("REFUSE", "")
		check.NoError(t, c.Install(t.Context(), example))
		c.calls()
		unit, _ := c.Find("d.service")
		return unit
	}
	wantGone := func() {
		t.Helper()
		check.Equal(t, "units", c.units(), []string{c.Root + "/config/other.service"})
		check.Equal(t, "links", len(check.Must(os.ReadDir(c.Root+"/config/default.target.wants"))(t)), 0)
	}
	check.NoError(t, c.Remove(t.Context(), install()))
	check.Equal(t, "calls", c.calls(), "disable --now d.service; daemon-reload")
	wantGone()

	unit := install()
	t.Setenv("REFUSE", "*")
	check.PermanentWithRemedy(t, c.Remove(t.Context(), unit), "does not answer")
	check.NoError(t, os.Remove(c.Root+"/run/systemd/system"))
	check.NoError(t, c.Remove(t.Context(), unit))
	wantGone()
}

func TestMissingGroups(t *testing.T) {
	c := newComputer(t)
	groups := []int{os.Getgid(), 70001, 70002}
	check.Equal(t, "with no process", c.MissingGroups(t.Context(), "d.service", groups), nil)
	c.write("proc/7/status", "Name:\tdrover\nGroups:\t70001 700020 \nNStgid:\t70002\n")
	check.Equal(t, "missing", c.MissingGroups(t.Context(), "d.service", groups), []string{"70002"})
}

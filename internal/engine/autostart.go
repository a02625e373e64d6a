package engine

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/drover-vm/drover/internal/engine/internal/control"
	"github.com/drover-vm/drover/internal/engine/internal/systemd"
	"github.com/drover-vm/drover/internal/fault"
)

// Autostart says whether the embedded engine starts with the computer, and again after a crash.
type Autostart struct {
	Enabled bool `json:"enabled"`
	// Unit is the path of the systemd unit, if there is one.
	Unit string `json:"unit,omitzero"`
	// Problem says why a unit that exists does not do its job.
	Problem string `json:"problem,omitzero"`
}

// Autostart only reads a few files, so that every `up` can afford it.
func (h Home) Autostart() Autostart { return h.autostart(systemd.CurrentAccount()) }

func (h Home) autostart(account systemd.Account) Autostart {
	unit, found := account.Find(h.unitName())
	if !found {
		return Autostart{}
	}
	state := Autostart{Unit: unit.Path}
	_, unusable := exec.LookPath(unit.Program)
	switch {
	case !account.Booted():
		state.Problem = "this computer does not run systemd"
	case !unit.Enabled:
		state.Problem = "the engine's unit is disabled"
	case unit.Program != "" && unusable != nil:
		state.Problem = "the engine's unit runs " + unit.Program + ", which is missing"
	case !account.Lingers():
		state.Problem = "lingering is off, so the engine's unit runs only while you are logged in"
	case h.engineIsNewerThan(unit.Program):
		state.Problem = "the engine's unit runs " + unit.Program + ", which is older than the running engine"
	default:
		state.Enabled = true
	}
	return state
}

// engineIsNewerThan matters because an older program may not be able to continue the engine's workflows.
func (h Home) engineIsNewerThan(program string) bool {
	endpoint, err := h.control().Endpoint()
	if err != nil {
		return false
	}
	build, err := control.BuildAt(program)
	return err == nil && endpoint.Build.Supersedes(build)
}

func (h Home) unitName() string { return systemd.UnitName(string(h)) }

// HasSystemd reports whether Enable can work on this computer.
func HasSystemd() bool { return systemd.CurrentAccount().Booted() }

// Enable installs and starts a systemd user unit that runs Supervise from this binary. It returns warnings for the user.
func Enable(ctx context.Context, home Home) (warnings []string, err error) {
	if Shared() {
		return nil, fault.Permanent("a shared Temporal is configured, so commands do not use the embedded engine").
			Try("start the worker with the computer: on its host, run `sudo systemctl enable --now drover-worker@USER`")
	}
	if runtime.GOOS == "darwin" {
		return nil, fault.Permanent("`drover engine enable` needs systemd, and macOS does not have it").
			Try("run Drover on the hypervisor, or make launchd keep `drover engine supervise` running")
	}
	if _, err := control.ReadSettings(); err != nil {
		return nil, err
	}
	if err := home.CheckWritable(); err != nil {
		return nil, err
	}
	unit := systemd.Unit{Name: home.unitName(), Env: home.engineEnv()}
	if unit.Program, err = thisProgram(); err != nil {
		return nil, err
	}
	account := systemd.CurrentAccount()
	if err := account.Prepare(ctx); err != nil {
		return nil, err
	}
	// Start the engine from here. Then the user sees why it cannot start, and it has this command's Unix groups.
	if warnings, err = ensureRunning(ctx, home); err != nil {
		return nil, err
	}
	if err := account.Install(ctx, unit); err != nil {
		return warnings, err
	}
	if problem := home.autostart(account).Problem; problem != "" {
		warnings = append(warnings, problem)
	}
	groups, _ := os.Getgroups()
	if missing := account.MissingGroups(ctx, unit.Name, groups); len(missing) > 0 {
		warnings = append(warnings, fmt.Sprintf("systemd started your user manager before you joined %s. An engine that the unit starts is not a member until you reboot, or run `sudo systemctl restart user@%s`, which also ends a desktop session",
			"the group "+strings.Join(missing, " and "), account.UID))
	}
	return warnings, nil
}

// Disable removes the unit that Enable installed, and reports whether there was one. A running engine still runs afterwards.
func Disable(ctx context.Context, home Home) (removed bool, err error) {
	account := systemd.CurrentAccount()
	unit, found := account.Find(home.unitName())
	if !found {
		return false, nil
	}
	wasRunning := home.Running()
	if err := account.Remove(ctx, unit); err != nil {
		return false, err
	}
	if wasRunning && !home.Running() { // The unit had started it, so it ended with the unit.
		ctx, cancel := context.WithTimeout(ctx, engineTimeout)
		defer cancel()
		return true, embedded{home: home, dir: home.control()}.start(ctx)
	}
	return true, nil
}

func ensureRunning(ctx context.Context, home Home) (notices []string, err error) {
	conn, err := Connect(ctx, home)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	return conn.Notices(), nil
}

// thisProgram returns the path of this binary. If it was run through a symbolic link, it returns the link, which is the path that
// lasts when a package manager installs the next version.
func thisProgram() (string, error) {
	program, err := os.Executable()
	if err != nil {
		return "", err
	}
	called, _ := exec.LookPath(os.Args[0])
	link, _ := os.Stat(called)
	if binary, err := os.Stat(program); err == nil && os.SameFile(link, binary) {
		return filepath.Abs(called)
	}
	return program, nil
}

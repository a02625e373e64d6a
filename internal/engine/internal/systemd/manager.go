package systemd

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/renameio/v2"

	"github.com/drover-vm/drover/internal/clock"
	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/shell"
)

// managerStart is how long the user's manager may take to start, after lingering was turned on.
const managerStart = 30 * time.Second

// Prepare turns lingering on, and checks that the user's manager answers.
func (a Account) Prepare(ctx context.Context) error {
	if !a.Booted() {
		return fault.Permanent("this computer does not run systemd, which `drover engine enable` needs").
			Try("make its own service manager keep `drover engine supervise` running, as your user")
	}
	deadline := time.Now()
	if !a.Lingers() {
		if _, err := a.run(ctx, "loginctl", "--no-ask-password", "enable-linger", a.UID); err != nil {
			return fault.Permanent("turn on lingering, without which the engine runs only while you are logged in: %w", err).
				Try("run `sudo loginctl enable-linger %s`, and then this command again", shell.Quote(a.Name))
		}
		deadline = time.Now().Add(managerStart)
	}
	for {
		_, err := a.systemctl(ctx, "show", "--property=Version")
		if err == nil {
			return nil
		}
		if time.Now().After(deadline) || clock.Sleep(ctx, 200*time.Millisecond) != nil {
			return a.noManager(err)
		}
	}
}

func (a Account) noManager(cause error) error {
	return fault.Permanent("your systemd user manager does not answer: %w", cause).
		Try("log in as %s directly, not through su or sudo. If that does not help, run `sudo systemctl start user@%s`", a.Name, a.UID)
}

// Install writes, enables and starts a unit. It restarts a running unit only if the text has changed.
func (a Account) Install(ctx context.Context, u Unit) error {
	old, found := a.Find(u.Name)
	if found { // Try its folder first. The manager knows the name already, so any other folder would seem to work.
		a.UnitDirs = append([]string{filepath.Dir(old.Path)}, a.UnitDirs...)
	}
	if err := a.load(ctx, u); err != nil {
		return err
	}
	if _, err := a.systemctl(ctx, "enable", u.Name); err != nil {
		return fault.Permanent("enable %s: %w", u.Name, err)
	}
	start := "restart"
	if old.text == u.text() {
		start = "start"
	}
	if _, err := a.systemctl(ctx, start, u.Name); err != nil {
		return fault.Permanent("start %s: %w", u.Name, err).Try("`systemctl --user status %s` shows the cause", u.Name)
	}
	return nil
}

// load writes the unit to the first of the folders that the manager reads.
func (a Account) load(ctx context.Context, u Unit) error {
	for _, dir := range a.UnitDirs {
		path := filepath.Join(dir, u.Name)
		if text, err := os.ReadFile(path); err == nil && !bytes.HasPrefix(text, []byte(mark)) {
			return fault.Permanent("%s exists, and Drover did not write it", path).
				Try("remove that file. If you have masked the unit, run `systemctl --user unmask %s`", u.Name)
		}
		if err := cmp.Or(os.MkdirAll(dir, 0o700), renameio.WriteFile(path, []byte(u.text()), 0o644, renameio.WithTempDir(dir))); err != nil {
			return fault.Permanent("write the engine's unit: %w", err)
		}
		// Under Debian's SELinux policy, a new file does not get the label that a unit must have. Most hosts have no restorecon.
		_, _ = a.run(ctx, filepath.Join(a.Root, "sbin/restorecon"), path)
		_, reloadErr := a.systemctl(ctx, "daemon-reload")
		state, err := a.property(ctx, u.Name, "LoadState")
		if err := cmp.Or(reloadErr, err); err != nil {
			return fault.Permanent("make systemd read %s: %w", path, err).Try("`journalctl --user --lines 20` may show the cause")
		}
		if state != "not-found" {
			return nil
		}
		if err := os.Remove(path); err != nil {
			return err
		}
	}
	return fault.Permanent("your systemd user manager does not read units from %s", cmp.Or(strings.Join(a.UnitDirs, " or "), "any folder that Drover knows")).
		Try("set HOME and XDG_CONFIG_HOME as `systemctl --user show-environment` shows them")
}

// Remove stops a unit and all its processes, and deletes its file and link. Lingering stays on: other services may need it.
func (a Account) Remove(ctx context.Context, unit Installed) error {
	name := filepath.Base(unit.Path)
	// A manager that does not answer may still run the unit. It starts with the computer if the user lingers.
	_, unreachable := a.systemctl(ctx, "show", "--property=Version")
	switch {
	case unreachable == nil:
		if _, err := a.systemctl(ctx, "disable", "--now", name); err != nil {
			return fault.Permanent("disable %s: %w", name, err)
		}
	case a.Booted() && a.Lingers():
		return a.noManager(unreachable)
	}
	for _, path := range []string{enablingLink(unit.Path), unit.Path} {
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if unreachable == nil {
		_, _ = a.systemctl(ctx, "daemon-reload") // If this fails, the manager only keeps listing a stopped unit.
	}
	return nil
}

var groupsLine = regexp.MustCompile(`(?m)^Groups:(.*)$`)

// MissingGroups returns the names of those groups that a running unit's process does not have. The manager and its units keep the
// groups that the user had when the manager started. The result is empty if the process cannot be examined.
func (a Account) MissingGroups(ctx context.Context, name string, groups []int) (missing []string) {
	pid, _ := a.property(ctx, name, "MainPID")
	status, _ := os.ReadFile(filepath.Join(a.Root, "proc", pid, "status"))
	line := groupsLine.FindSubmatch(status)
	for _, gid := range groups {
		if id := strconv.Itoa(gid); line != nil && gid != os.Getgid() && !slices.Contains(strings.Fields(string(line[1])), id) {
			if group, err := user.LookupGroupId(id); err == nil {
				id = group.Name
			}
			missing = append(missing, id)
		}
	}
	return missing
}

func (a Account) property(ctx context.Context, unit, name string) (string, error) {
	return a.systemctl(ctx, "show", "--value", "--property="+name, unit)
}

func (a Account) systemctl(ctx context.Context, args ...string) (string, error) {
	return a.run(ctx, "systemctl", append([]string{"--user"}, args...)...)
}

// run returns a program's output. If the program fails, the error is what it said.
func (a Account) run(ctx context.Context, program string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, program, args...)
	if os.Getenv("XDG_RUNTIME_DIR") == "" { // as under sudo and cron
		cmd.Env = append(os.Environ(), "XDG_RUNTIME_DIR="+filepath.Join(a.Root, "run/user", a.UID))
	}
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && len(exit.Stderr) > 0 {
		err = fmt.Errorf("%s: %s", program, strings.Join(strings.Fields(string(exit.Stderr)), " "))
	}
	return strings.TrimSpace(string(out)), err
}

package guest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/drover-vm/drover/templates"
	"github.com/drover-vm/drover/test/check"
)

// runAmong runs a guest's script with the given files in place of those under /proc, /run and /var.
// The files "jobs" and "logind" are what systemctl and busctl print.
func runAmong(t *testing.T, files map[string]string, script string, args ...string) string {
	root := t.TempDir()
	for name, content := range files {
		check.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o755))
		check.NoError(t, os.WriteFile(filepath.Join(root, name), []byte(content), 0o644))
	}
	script = "systemctl() { cat jobs; }; busctl() { cat logind; }; sleep() { :; }\n" + strings.NewReplacer("/proc/", "proc/", "/run/", "run/", "/var/", "var/").Replace(script)
	cmd := exec.Command("sh", append([]string{"-c", script, "sh"}, args...)...)
	cmd.Dir = root
	return string(check.Must(cmd.Output())(t))
}

func TestAPendingPowerChangeIsFound(t *testing.T) {
	type files = map[string]string
	scheduled := func(mode string) files {
		return files{"run/systemd/shutdown/scheduled": fmt.Sprintf("USEC=%d\nWARN_WALL=1\nMODE=%s\n", time.Now().Add(time.Hour).UnixMicro(), mode)}
	}
	process := func(args string) files {
		return files{"proc/7/comm": "cloud-init\n", "proc/7/cmdline": strings.ReplaceAll("python3 /usr/bin/cloud-init "+args+" ", " ", "\x00")}
	}
	for name, c := range map[string]struct {
		files files
		want  PowerChange
	}{
		"nothing":                   {files{"jobs": "12 apt-daily.service start running", "logind": "b false"}, PowerChange{}},
		"power_state has not acted": {process("modules --mode=final"), PowerChange{Mode: Undecided}},
		"the same, since 24.3":      {process("--all-stages"), PowerChange{Mode: Undecided}},
		"another cloud-init":        {process("status --wait"), PowerChange{}},
		"a reboot has begun":        {files{"jobs": "9 reboot.target start waiting", "logind": "b true"}, PowerChange{Mode: Reboot}},
		"a halt has begun":          {files{"jobs": "9 halt.target start waiting"}, PowerChange{Mode: Halt}},
		"logind delays it":          {files{"logind": "b true"}, PowerChange{Mode: GoingDown}},
		"a delay":                   {scheduled("poweroff"), PowerChange{Mode: PowerOff, In: time.Hour}},
		"only a warning":            {scheduled("dry-reboot"), PowerChange{}},
	} {
		got := parsePowerChange(runAmong(t, c.files, templates.GoingDownScript()+pendingScript))
		got.In = got.In.Round(10 * time.Minute)
		check.Equal(t, name, got, c.want)
	}
}

func TestOnlyThisMachinesFailedModulesAreReadFromTheLog(t *testing.T) {
	failed := func(module string) string {
		return "2026-01-02 03:04:05,678 - log_util.py[WARNING]: Running module " + module + " (<module 'cloudinit.config.x' from 'x.py'>) failed\n"
	}
	log := failed("ntp") + "2026-01-02 03:04:05,678 - util.py[DEBUG]: Writing to /var/lib/cloud/instances/ours/datasource\n" +
		failed("write-files") + strings.Replace(failed("apt"), "WARNING", "DEBUG", 1)
	report := runAmong(t, map[string]string{"var/log/cloud-init.log": log, "var/lib/cloud/data/instance-id": "ours\n", "done": "", "status": "{}"}, resultScript, "done", "failed", "status")
	check.Equal(t, "the report", report, "finished\n\nwrite-files \n{}")
}

func TestTheConsoleShowsHowAGuestEnded(t *testing.T) {
	for console, want := range map[string]PowerMode{
		"login:\r\n[   61.2] reboot: Power down\r\n": PowerOff, "[   61.2] reboot: System halted\r\n": Halt,
		"[   61.2] reboot: System halted\r\nSeaBIOS\r\n": "", "": "",
	} {
		check.Equal(t, console, LastPowerChange([]byte(console)), want)
	}
}

package systemd

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/drover-vm/drover/test/check"
	"github.com/drover-vm/drover/test/rendertest"
)

// systemd parses each unit, and the test runs the command that systemd has read.
func TestPathsStayText(t *testing.T) {
	t.Parallel()
	texts, dir := append(rendertest.Hostile(10), "\xff", "@PROGRAM@", "x engine supervise' y"), t.TempDir()
	var all strings.Builder
	var want []string
	for i, text := range texts {
		program := filepath.Join(dir, strconv.Itoa(i)+text)
		check.NoError(t, os.WriteFile(program, []byte("#!/bin/sh\nprintf %s \"$0|$*|$DROVER_HOME\""), 0o700))
		unit := Unit{Program: program, Env: []string{"DROVER_HOME=/" + text}}.text()
		check.Equal(t, "the program that is read back", programIn(unit), program)
		// Only a oneshot unit may have many commands.
		all.WriteString(strings.NewReplacer("Type=notify", "Type=oneshot", "Restart=always", "").Replace(unit))
		want = append(want, program+"|engine supervise|/"+text)
	}

	parsed, _ := verify(t, all.String(), "debug") // At this level, it prints each command with C's escapes and a few more.
	unescape := strings.NewReplacer(`\\`, `\\`, `\$\$`, "$", "\\`", "`", `\'`, "'")
	var got []string
	for _, line := range regexp.MustCompile(`Command Line: (.*)`).FindAllStringSubmatch(parsed, -1) {
		words := regexp.MustCompile(`"(?:\\.|[^"\\])*"|[^ ]+`).FindAllString(line[1], -1)
		for i, word := range words {
			if strings.HasPrefix(word, `"`) {
				words[i] = check.Must(strconv.Unquote(unescape.Replace(hexBytes(word))))(t)
			}
		}
		got = append(got, string(check.Must(exec.Command(words[0], words[1:]...).Output())(t)))
	}
	check.Equal(t, "what the programs got", got, want)
}

// hexBytes escapes a byte that is not UTF-8, which strconv.Unquote would replace.
func hexBytes(word string) string { return strings.ReplaceAll(word, "\xff", `\xff`) }

func TestSystemdHasNoComplaint(t *testing.T) {
	t.Parallel()
	_, complaints := verify(t, Unit{Program: "/usr/bin/drover", Env: []string{"DROVER_HOME=/home/ann/my state", "DROVER_ENGINE_IDLE=2h"}}.text(), "info")
	check.Equal(t, "complaints", complaints, "")
}

func verify(t *testing.T, unit, level string) (stdout, stderr string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), UnitName("/home"))
	check.NoError(t, os.WriteFile(path, []byte(unit), 0o644))
	var complaints strings.Builder
	cmd := exec.Command("systemd-analyze", "verify", "--man=no", path)
	cmd.Env, cmd.Stderr = append(os.Environ(), "SYSTEMD_LOG_LEVEL="+level), &complaints
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %s", err, &complaints)
	}
	return string(out), complaints.String()
}

// A new name would leave the units that users have installed behind.
func TestEachHomeKeepsItsOwnName(t *testing.T) {
	t.Parallel()
	check.Equal(t, "the name", UnitName("/home/ann/.local/state/drover"), "drover-engine-e8462ce7ed32.service")
	check.Equal(t, "two homes share a name", UnitName("/a b") == UnitName("/a_b"), false)
}

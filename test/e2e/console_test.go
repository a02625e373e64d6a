//go:build lab

package e2e

import (
	"io"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"golang.org/x/term"

	"github.com/drover-vm/drover/test/check"
)

// logInOnConsole opens app's console on a terminal, and logs in with the password correct-horse.
func logInOnConsole(t *testing.T, u *user) (*process, io.Writer) {
	console, keyboard := u.onTerminal("console", "app")
	for _, turn := range [][2]string{{"Ctrl-] to leave", "\r"}, {"login: ", "drover\r"}, {"Password: ", "correct-horse\r"}, {"$ ", ""}} {
		eventually(t, 3*time.Minute, "the console shows "+turn[0], func() bool { return strings.Contains(console.stderr.String(), turn[0]) })
		press(t, keyboard, turn[1])
	}
	return console, keyboard
}

func testConsole(t *testing.T, u *user) {
	console, keyboard := logInOnConsole(t, u)
	press(t, keyboard, "sh -c 'echo $((6*7))é; exec sleep 999'\r")
	console.await("42é")
	press(t, keyboard, "\x03")
	press(t, keyboard, "echo status $?; exit\r")
	console.await("status 130")
	press(t, keyboard, "\x1d")
	console.wait().expect(0, "Left the console")
}

// testEachEndOfAConsole needs only a running machine, with no operating system. It leaves the machine stopped.
func testEachEndOfAConsole(t *testing.T, u *user, name, domain string) {
	keyboard, terminal, err := pty.Open()
	check.NoError(t, err)
	defer keyboard.Close()
	defer terminal.Close()
	mode := func() term.State { return *check.Must(term.GetState(int(terminal.Fd())))(t) }
	normal := mode()
	open := func() *process {
		cmd := u.command(os.Getenv("DROVER_BIN"), "console", name, "--force")
		cmd.Stdin = terminal
		console := launch(t, cmd)
		console.await("Ctrl-] to leave")
		check.Equal(t, "the terminal is raw", mode() != normal, true)
		return console
	}
	for _, ending := range []struct {
		end  func(*process)
		says string
	}{
		{func(*process) { press(t, keyboard, "\x1d") }, "Left the console"},
		{func(p *process) { check.NoError(t, p.cmd.Process.Signal(syscall.SIGTERM)) }, "Left the console"},
		{func(*process) {
			u.run("console", name).expect(1, "someone else has the console", "--force")
			u.must("console", name, "--force")
		}, "was closed"},
		{func(*process) { tool(t, "virsh", "destroy", domain) }, "was closed"},
	} {
		console := open()
		ending.end(console)
		console.waitFor(time.Minute).expect(0, ending.says)
		check.Equal(t, "the terminal is restored", mode() == normal, true)
	}
	u.run("console", name).expect(1, "is stopped", "`drover start ")
}

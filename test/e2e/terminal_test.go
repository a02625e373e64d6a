//go:build lab

package e2e

import (
	"io"
	"os"
	"strings"
	"testing"

	"github.com/acarl005/stripansi"
	"github.com/creack/pty"

	"github.com/drover-vm/drover/test/check"
)

// onTerminal starts a command on a new pseudo-terminal. All of its output goes to the process's stderr buffer.
func (u *user) onTerminal(args ...string) (p *process, keyboard io.Writer) {
	u.t.Helper()
	cmd := u.command(os.Getenv("DROVER_BIN"), args...)
	cmd.Env = append(cmd.Env, "TERM=xterm", "NO_COLOR=1")
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 24, Cols: 100})
	check.NoError(u.t, err)
	p = &process{t: u.t, cmd: cmd, ended: make(chan struct{})}
	go func() {
		_, _ = io.Copy(&p.stderr, terminal)
		_ = cmd.Wait()
		terminal.Close()
		close(p.ended)
	}()
	u.t.Cleanup(p.kill)
	return p, terminal
}

func press(t *testing.T, keyboard io.Writer, keys string) {
	t.Helper()
	_, err := io.WriteString(keyboard, keys)
	check.NoError(t, err)
}

func TestOnATerminal(t *testing.T) {
	u := newUser(t, neverBoots)
	up, keyboard := u.onTerminal("up")
	up.await("wait for cloud-init  no answer on SSH")
	press(t, keyboard, "\x03")
	shown := up.wait().expect(130, "✓ mute-network", "- mute-box", "`drover up` continues from here").stderr
	if !strings.Contains(shown, "\x1b[4A") {
		t.Errorf("the four rows are not drawn over each other:\n%s", stripansi.Strip(shown))
	}

	for _, answer := range []struct {
		keys   string
		status int
		says   string
	}{{"\n", 1, "nothing was changed"}, {"\x03", 130, ""}, {"y\n", 0, "Stack mute is gone"}} {
		check.Equal(t, "power", u.machines()["mute-box"].Power, "running")
		down, keyboard := u.onTerminal("down")
		down.await("On qemu:///system, this destroys the data of 1 machine. Continue? [y/N]")
		press(t, keyboard, answer.keys)
		down.wait().expect(answer.status, answer.says)
	}
}

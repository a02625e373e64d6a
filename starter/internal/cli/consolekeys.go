package cli

import (
	"bytes"
	"os"
	"sync"
	"time"

	"golang.org/x/term"
)

const (
	// leaveKey is Ctrl-], as in virsh and telnet.
	leaveKey = 0x1d
	// lastAnswerTime is how long the console stays open after the end of piped input, to show the guest's answer.
	lastAnswerTime = 2 * time.Second
)

// consoleKeyboard passes the user's keys to a console. It does not touch the terminal until the first Read, when the console is open.
type consoleKeyboard struct {
	in           *os.File
	leave, greet func()
	// The keys go through a pipe, so that leaveKey still works when the console has stopped reading.
	from, to *os.File

	once    sync.Once
	started bool
	// saved is the terminal's state before raw mode. It is nil if the input is not a terminal.
	saved *term.State
}

func newConsoleKeyboard(in *os.File, leave, greet func()) (*consoleKeyboard, error) {
	from, to, err := os.Pipe()
	return &consoleKeyboard{in: in, leave: leave, greet: greet, from: from, to: to}, err
}

func (k *consoleKeyboard) Read(b []byte) (int, error) {
	k.once.Do(func() {
		k.started = true
		k.saved, _ = term.MakeRaw(int(k.in.Fd())) // it fails for a pipe, which needs no raw mode
		k.greet()
		go k.pass()
	})
	return k.from.Read(b)
}

// pass copies keys until leaveKey or the end of the input, and then leaves the console.
func (k *consoleKeyboard) pass() {
	defer k.leave()
	buffer := make([]byte, 1024)
	for {
		n, readErr := k.in.Read(buffer)
		typed, _, leaving := bytes.Cut(buffer[:n], []byte{leaveKey})
		if _, err := k.to.Write(typed); err != nil || leaving && k.saved != nil {
			return
		}
		if leaving || readErr != nil {
			time.Sleep(lastAnswerTime)
			return
		}
	}
}

// Close restores the terminal.
func (k *consoleKeyboard) Close() {
	k.once.Do(func() {}) // waits for a first Read that is in progress, and stops a later one from starting
	if k.saved != nil {
		_ = term.Restore(int(k.in.Fd()), k.saved) // it fails only if the terminal is gone
	}
	k.to.Close()
	k.from.Close()
}

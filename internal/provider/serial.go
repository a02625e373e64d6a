package provider

import (
	"context"
	"io"

	"github.com/drover-vm/drover/internal/record"
)

// SerialConsoles lets a user type on a machine's serial console. Callers find it with a type assertion on the Driver.
type SerialConsoles interface {
	// AttachConsole connects to the console of a running machine. It returns nil when the hypervisor closes the console,
	// for example because the machine has stopped. To leave earlier, cancel ctx.
	AttachConsole(ctx context.Context, m *record.Machine, session ConsoleSession) error
}

// ConsoleSession is the user's side of a serial console.
type ConsoleSession struct {
	// Keyboard is first read when the console is open. A read may still be waiting after AttachConsole has returned.
	Keyboard io.Reader
	Screen   io.Writer
	// Force disconnects anyone else who has the console open.
	Force bool
}

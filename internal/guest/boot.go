package guest

import (
	_ "embed" // for the scripts
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/drover-vm/drover/internal/shell"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/templates"
	"github.com/drover-vm/drover/templates/role"
)

var (
	//go:embed scripts/reboot.sh
	rebootScript string
	//go:embed scripts/bootlog.sh
	bootLogScript string
)

const (
	pollInterval = 250 * time.Millisecond
	// disconnectTimeout is how long to wait for a rebooting guest to close the connection. Some guests never close it.
	disconnectTimeout = 30 * time.Second
)

// cloudInitResult appears when cloud-init has finished with the current boot.
const cloudInitResult = "/run/cloud-init/result.json"

// ErrBooting means that the guest has not finished booting.
var ErrBooting = errors.New("still booting")

// ErrAtGate means that the guest's first boot waits for provisioning.
var ErrAtGate = errors.New("first boot waits for provisioning")

// AwaitBoot waits for the current boot to finish. It returns ErrBooting if the boot has not finished by until,
// and ErrAtGate if the boot stops at one of the gates.
func (c *Client) AwaitBoot(kind stack.Guest, until time.Time, gates ...templates.Gate) error {
	markerFiles := []string{templates.DonePath, templates.FailedPath}
	if kind == stack.CloudInit {
		markerFiles = []string{cloudInitResult}
	}
	if c.files != nil { // If SFTP is already open, ask it first: that is quicker than starting a shell.
		var finished bool
		err := c.withFiles(func(f *rootFiles) (err error) {
			finished, err = f.anyExists(markerFiles...)
			return err
		})
		if finished || err != nil {
			return err
		}
	}
	return c.awaitFile(until, gates, markerFiles...)
}

// OpenGate lets the guest's first boot go on.
func (c *Client) OpenGate(gate templates.Gate) error {
	return c.Put(role.File{Path: gate.OpenPath(), Mode: 0o644})
}

// awaitFile waits until one of the paths exists. It opens one shell, and sends it a `test` command at intervals. A loop inside the
// guest would start a `sleep` process each time, which slows down a busy guest.
func (c *Client) awaitFile(until time.Time, gates []templates.Gate, paths ...string) error {
	var test strings.Builder
	for _, name := range paths {
		test.WriteString(shell.Join("test", "-e", name) + " && exit\n")
	}
	for _, gate := range gates {
		test.WriteString(shell.Join("test", "-e", gate.WaitingPath()) + " && exit 76\n")
	}
	input, writer := io.Pipe()
	defer input.Close()
	go func() {
		defer writer.Close()
		for {
			if _, err := io.WriteString(writer, test.String()); err != nil {
				return
			}
			if time.Now().After(until) {
				_, _ = io.WriteString(writer, "exit 75\n") // if the shell has already exited, its exit status is the result
				return
			}
			time.Sleep(pollInterval)
		}
	}()
	// Run as root, because on Rocky Linux other users cannot read cloud-init's folder.
	result, err := c.runWithStdin(c.rootShell(), input)
	switch result.status {
	case 75:
		return ErrBooting
	case 76:
		return ErrAtGate
	}
	_, err = requireSuccess(result, err)
	return err
}

// BootID returns the kernel's ID for the current boot.
func (c *Client) BootID() (string, error) {
	text, err := requireSuccess(c.run("cat /proc/sys/kernel/random/boot_id"))
	return strings.TrimSpace(text), err
}

// Reboot reboots the guest if bootID is its current boot, and returns once the connection is closed. It does not reboot a guest that
// has another boot ID, so it is safe to repeat.
func (c *Client) Reboot(bootID string) error {
	// Ignore a session error: the reboot itself may close the session.
	if result, err := c.sudo(rebootScript, bootID); err == nil && result.status != 0 {
		return fmt.Errorf("the guest refused to reboot: %s", lastLines(result.stderr))
	}
	c.AwaitDisconnect()
	return nil
}

// AwaitDisconnect returns once a guest that is going down has closed the connection.
func (c *Client) AwaitDisconnect() {
	defer time.AfterFunc(disconnectTimeout, func() { c.ssh.Close() }).Stop()
	_ = c.ssh.Wait()
	c.lost = true
}

// Shutdown starts a clean shutdown, and does not wait for it. It may return an error even if it worked, because the shutdown can
// close the session.
func (c *Client) Shutdown() error {
	_, err := requireSuccess(c.sudo("poweroff"))
	return err
}

// BootLog returns the end of what first boot's commands printed. It may hold secrets.
func (c *Client) BootLog(kind stack.Guest) (string, error) {
	if kind == stack.CloudInit {
		return requireSuccess(c.sudo(bootLogScript, templates.FailedPath))
	}
	return requireSuccess(c.sudo("journalctl --no-pager --output cat --lines 200 --unit 'drover*'"))
}

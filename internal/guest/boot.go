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
)

var (
	//go:embed scripts/reboot.sh
	rebootScript string
	//go:embed scripts/bootlog.sh
	bootLogScript string
)

const (
	lookInterval = 250 * time.Millisecond
	// hangUpTime is how long a guest that reboots gets to close its connections. Some never do.
	hangUpTime = 30 * time.Second
)

// cloudInitResult appears when cloud-init has finished with the present boot.
const cloudInitResult = "/run/cloud-init/result.json"

// ErrBooting says that the guest is still at work on its boot.
var ErrBooting = errors.New("still booting")

// AwaitBoot waits for the present boot to finish, and returns ErrBooting if it has not by that time.
func (c *Client) AwaitBoot(kind stack.Guest, until time.Time) error {
	signs := []string{templates.DonePath, templates.FailedPath}
	if kind == stack.CloudInit {
		signs = []string{cloudInitResult}
	}
	return c.awaitFile(until, signs...)
}

// awaitFile feeds one shell a test at a time. A loop in the guest would start a process for each pause, which a busy guest can ill afford.
func (c *Client) awaitFile(until time.Time, paths ...string) error {
	var test strings.Builder
	for _, path := range paths {
		test.WriteString(shell.Join("test", "-e", path) + " && exit\n")
	}
	input, feeder := io.Pipe()
	defer input.Close()
	go func() {
		defer feeder.Close()
		for {
			if _, err := io.WriteString(feeder, test.String()); err != nil {
				return
			}
			if time.Now().After(until) {
				_, _ = io.WriteString(feeder, "exit 75\n") // if the shell has gone, it has said why
				return
			}
			time.Sleep(lookInterval)
		}
	}()
	// Rocky's packages close cloud-init's folder to other users.
	result, err := c.feed(c.rootShell(), input)
	if result.status == 75 {
		return ErrBooting
	}
	_, err = succeeded(result, err)
	return err
}

// BootID returns the kernel's ID for the present boot.
func (c *Client) BootID() (string, error) {
	text, err := succeeded(c.run("cat /proc/sys/kernel/random/boot_id"))
	return strings.TrimSpace(text), err
}

// Reboot ends the boot with that ID, and returns once the connection has gone. It does nothing to any other boot.
func (c *Client) Reboot(bootID string) error {
	// A session that is cut is the reboot at work.
	if result, err := c.sudo(rebootScript, bootID); err == nil && result.status != 0 {
		return fmt.Errorf("the guest refused to reboot: %s", lastLines(result.stderr))
	}
	defer time.AfterFunc(hangUpTime, func() { c.ssh.Close() }).Stop()
	_ = c.ssh.Wait()
	c.lost = true
	return nil
}

// Shutdown starts a clean shutdown, and does not wait for it. The shutdown may cut the session, which gives an error too.
func (c *Client) Shutdown() error {
	_, err := succeeded(c.sudo("poweroff"))
	return err
}

// BootLog returns the end of what first boot's commands printed. It may hold secrets.
func (c *Client) BootLog(kind stack.Guest) (string, error) {
	if kind == stack.CloudInit {
		return succeeded(c.sudo(bootLogScript, templates.FailedPath))
	}
	return succeeded(c.sudo("journalctl --no-pager --output cat --lines 200 --unit 'drover*'"))
}

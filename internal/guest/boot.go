package guest

import (
	_ "embed" // for the scripts
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/drover-vm/drover/internal/shell"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/templates"
)

var (
	//go:embed scripts/verdict.sh
	verdictScript string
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

// Verdict is how a first boot went. It quotes no log, since logs can hold secrets.
type Verdict struct {
	// Failure is empty if it succeeded.
	Failure string
	Warning string
}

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
	result, err := c.feed("sh -s", input)
	if result.status == 75 {
		return ErrBooting
	}
	_, err = succeeded(result, err)
	return err
}

// Verdict judges a first boot that has finished.
func (c *Client) Verdict(kind stack.Guest) (Verdict, error) {
	args := []string{templates.DonePath, templates.FailedPath}
	if kind == stack.CloudInit {
		args = append(args, cloudInitResult)
	}
	report, err := succeeded(c.sudo(verdictScript, args...))
	if err != nil {
		return Verdict{}, err
	}
	return judge(report), nil
}

func judge(report string) Verdict {
	finished, rest, _ := strings.Cut(report, "\n")
	failure, rest, _ := strings.Cut(rest, "\n")
	status, result, _ := strings.Cut(rest, "\n")
	modules := failedModules(result)
	switch {
	case failure != "":
		return Verdict{Failure: failure}
	case len(modules) > 0:
		return Verdict{Failure: "cloud-init failed in " + strings.Join(modules, ", ")}
	case !slices.Contains([]string{"", "0", "2"}, status):
		return Verdict{Failure: "`cloud-init status` exited with " + status}
	case finished != "finished":
		return Verdict{Failure: "first boot ended before its last step"}
	case status == "2":
		return Verdict{Warning: "cloud-init finished with recoverable errors; `cloud-init status --long` in the guest lists them"}
	}
	return Verdict{}
}

// moduleError matches how cloud-init records a module's exception: as a Python tuple that starts with its name.
var moduleError = regexp.MustCompile(`^\('([\w.-]+)'`)

func failedModules(result string) []string {
	var doc struct {
		V1 struct {
			Errors []string `json:"errors"`
		} `json:"v1"`
	}
	_ = json.Unmarshal([]byte(result), &doc) // the exit status judges a result that cannot be read
	var modules []string
	for _, text := range doc.V1.Errors {
		if match := moduleError.FindStringSubmatch(text); match != nil {
			modules = append(modules, "module "+match[1])
		}
	}
	return modules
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

// BootLog returns the end of what first boot's commands printed. It may hold secrets.
func (c *Client) BootLog(kind stack.Guest) (string, error) {
	if kind == stack.CloudInit {
		return succeeded(c.sudo(bootLogScript, templates.FailedPath))
	}
	return succeeded(c.sudo("journalctl --no-pager --output cat --lines 200 --unit 'drover*'"))
}

//go:build lab

package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/drover-vm/drover/test/check"
)

func TestMain(m *testing.M) {
	if os.Getenv("LAB_DIR") == "" || os.Getenv("DROVER_BIN") == "" {
		fmt.Fprintln(os.Stderr, "these tests run only in the lab: use `make test-lab`")
		os.Exit(1)
	}
	os.Exit(m.Run())
}

// user runs Drover's commands. Each user has a separate folder, stack file and engine.
type user struct {
	t         *testing.T
	dir, home string
	env       []string
	// program is the command line that runs Drover, if it is not just $DROVER_BIN.
	program []string
}

// newUser creates a user with this stack file. The stack is removed when the test ends.
func newUser(t *testing.T, stackFile string) *user {
	t.Helper()
	u := &user{t: t, dir: scratch(t)}
	u.home = filepath.Join(u.dir, "home")
	u.env = []string{"DROVER_HOME=" + u.home, "DROVER_CACHE=" + filepath.Join(u.dir, "cache")}
	u.write("stack.yaml", stackFile)
	t.Cleanup(func() {
		if t.Failed() {
			log, _ := os.ReadFile(u.engine().Log)
			t.Logf("the engine's log ends:\n%s", log[max(0, len(log)-4000):])
			u.run("cancel")
			u.run("unlock", "--yes")
		}
		u.run("down", "--yes")
		u.must("engine", "stop")
	})
	return u
}

// scratch returns a new folder that other Unix users can enter. It is removed with the lab.
func scratch(t *testing.T) string {
	t.Helper()
	dir := check.Must(os.MkdirTemp(os.Getenv("LAB_DIR"), "user"))(t)
	check.NoError(t, os.Chmod(dir, 0o755))
	return dir
}

// write creates a file in the user's folder. It replaces $LAB_IMAGES and $LAB_HTTP in the text with their values.
func (u *user) write(name, text string) {
	u.t.Helper()
	for _, setting := range []string{"LAB_IMAGES", "LAB_HTTP"} {
		text = strings.ReplaceAll(text, "$"+setting, os.Getenv(setting))
	}
	check.NoError(u.t, os.WriteFile(filepath.Join(u.dir, name), []byte(text), 0o644))
}

func (u *user) read(name string) string {
	u.t.Helper()
	return string(check.Must(os.ReadFile(filepath.Join(u.dir, name)))(u.t))
}

func (u *user) exists(name string) bool {
	_, err := os.Stat(filepath.Join(u.dir, name))
	return err == nil
}

// in returns a copy of the user that reports failures to a subtest.
func (u *user) in(t *testing.T) *user {
	same := *u
	same.t = t
	return &same
}

func (u *user) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = u.dir, append(os.Environ(), u.env...)
	return cmd
}

// syncBuffer can be read while a process writes it.
type syncBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *syncBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

// process is a program that was started.
type process struct {
	t              *testing.T
	cmd            *exec.Cmd
	stdout, stderr syncBuffer
	ended          chan struct{}
}

func launch(t *testing.T, cmd *exec.Cmd) *process {
	t.Helper()
	p := &process{t: t, cmd: cmd, ended: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = &p.stdout, &p.stderr
	check.NoError(t, cmd.Start())
	go func() {
		_ = cmd.Wait()
		close(p.ended)
	}()
	t.Cleanup(p.kill)
	return p
}

func (u *user) start(args ...string) *process {
	u.t.Helper()
	if u.program != nil {
		return launch(u.t, u.command(u.program[0], slices.Concat(u.program[1:], args)...))
	}
	return launch(u.t, u.command(os.Getenv("DROVER_BIN"), args...))
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill()
	<-p.ended
}

func (p *process) running() bool {
	select {
	case <-p.ended:
		return false
	default:
		return true
	}
}

// await returns once the process has written text to stderr.
func (p *process) await(text string) {
	p.t.Helper()
	for alive := true; !strings.Contains(p.stderr.String(), text); time.Sleep(5 * time.Millisecond) {
		if !alive {
			p.t.Fatalf("it ended without saying %q:\n%s", text, p.wait())
		}
		alive = p.running()
	}
}

type result struct {
	t              *testing.T
	args           []string
	status         int
	stdout, stderr string
}

func (r result) String() string {
	return fmt.Sprintf("%q exited with %d\n--- stdout\n%s--- stderr\n%s", r.args, r.status, r.stdout, r.stderr)
}

func (p *process) wait() result {
	p.t.Helper()
	return p.waitFor(15 * time.Minute)
}

func (p *process) waitFor(limit time.Duration) result {
	p.t.Helper()
	select {
	case <-p.ended:
	case <-time.After(limit):
		p.t.Fatalf("%q hangs:\n%s", p.cmd.Args, &p.stderr)
	}
	return result{p.t, p.cmd.Args[1:], p.cmd.ProcessState.ExitCode(), p.stdout.String(), p.stderr.String()}
}

// expect checks the exit status, and that each text is in the output.
func (r result) expect(status int, texts ...string) result {
	r.t.Helper()
	if r.status != status {
		r.t.Fatalf("want status %d: %s", status, r)
	}
	for _, text := range texts {
		if !strings.Contains(r.stdout+r.stderr, text) {
			r.t.Fatalf("want %q: %s", text, r)
		}
	}
	return r
}

func (u *user) run(args ...string) result {
	u.t.Helper()
	return u.start(args...).wait()
}

// must runs a Drover command, checks that it succeeds, and returns its stdout.
func (u *user) must(args ...string) string {
	u.t.Helper()
	return u.run(args...).expect(0).stdout
}

func (u *user) ssh(machine, command string) string {
	u.t.Helper()
	return strings.TrimSpace(u.must("ssh", machine, "--", command))
}

func jsonOf[T any](u *user, args ...string) (value T) {
	u.t.Helper()
	check.NoError(u.t, json.Unmarshal([]byte(u.must(append(args, "--json")...)), &value))
	return value
}

type machine struct {
	Hostname, Domain, UUID, Address, MAC, Power, Failure string
	Ready                                                bool
}

// machines returns `drover status`, by hostname.
func (u *user) machines() map[string]machine {
	u.t.Helper()
	byName := map[string]machine{}
	for _, m := range jsonOf[struct{ Machines []machine }](u, "status").Machines {
		byName[m.Hostname] = m
	}
	return byName
}

type engineInfo struct {
	Running       bool
	PID           int
	UI, Log       string
	OpenWorkflows int `json:"open_workflows"`
}

func (u *user) engine() engineInfo {
	u.t.Helper()
	return jsonOf[engineInfo](u, "engine", "status")
}

// tool runs another program, checks that it succeeds, and returns its stdout.
func tool(t *testing.T, program string, args ...string) string {
	t.Helper()
	return launch(t, exec.Command(program, args...)).wait().expect(0).stdout
}

// objects lists the hypervisor's domains, networks, secrets and files. It uses virsh and find, not Drover.
func objects(t *testing.T) []string {
	t.Helper()
	var all []string
	add := func(kind, listing string, column int) {
		for line := range strings.Lines(listing) {
			if fields := strings.Fields(line); len(fields) > 0 {
				all = append(all, kind+" "+strings.Join(fields[column:], " "))
			}
		}
	}
	add("domain", tool(t, "virsh", "-q", "list", "--all"), 1)
	add("network", tool(t, "virsh", "-q", "net-list", "--all"), 0)
	add("secret", tool(t, "virsh", "-q", "secret-list"), 1)
	add("file", tool(t, "find", "/var/lib/libvirt", "-type", "f", "(", "-path", "*/images/*", "-o", "-path", "*/nvram/*", "-o", "-path", "*/swtpm/*",
		"-o", "-path", "*/save/*", "-o", "-path", "*/snapshot/*", ")", "-printf", "%P\n"), 0)
	slices.Sort(all)
	return all
}

func wantObjects(t *testing.T, want []string) {
	t.Helper()
	check.Equal(t, "the hypervisor's objects", objects(t), want)
}

func eventually(t *testing.T, limit time.Duration, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(limit); !done(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("not within %s: %s", limit, what)
		}
	}
}

func testdata(t *testing.T, name string) string {
	t.Helper()
	return string(check.Must(os.ReadFile(filepath.Join("testdata", name)))(t))
}

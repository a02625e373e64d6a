//go:build lab

package e2e

// These steps need a booted machine `app`, alone in its group. They leave its stack as it was.

import (
	"encoding/json"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/drover-vm/drover/internal/shell"
	"github.com/drover-vm/drover/test/check"
)

// awkward is a file name that breaks careless quoting.
const awkward = `it's "é" $HOME 100%h`

// shell runs a script in the user's folder, checks that it succeeds, and returns its stdout. In the script, $0 is awkward.
func (u *user) shell(script string) string {
	u.t.Helper()
	return launch(u.t, u.command("sh", "-ec", script, awkward)).wait().expect(0).stdout
}

func testOpenSSHTools(t *testing.T, u *user) {
	host := jsonOf[[]struct{ Machine string }](u, "ssh-config", "app")[0].Machine
	u.env = append(u.env[:len(u.env):len(u.env)], "HOST="+host, "DROVER_HOME="+filepath.Join(scratch(t), awkward))
	u.write("ssh.conf", u.must("ssh-config"))
	check.Equal(t, "ssh", u.shell(`ssh -F ssh.conf $HOST hostname`), host+"\n")

	// The guest has no rsync. It gets this host's, with the libraries and the loader, since the two systems may differ.
	u.shell(`mkdir rsync.d
		program=$(PATH=/usr/bin:/bin; command -v rsync)
		cp "$program" $(ldd "$program" | grep -o '/[^ ]*') rsync.d
		printf '#!/bin/sh\nexec /tmp/rsync.d/ld-linux* --library-path /tmp/rsync.d /tmp/rsync.d/rsync "$@"\n' >rsync.d/start
		scp -F ssh.conf -r rsync.d $HOST:/tmp
		ssh -F ssh.conf $HOST sudo install /tmp/rsync.d/start /usr/local/bin/rsync`)
	u.shell(`mkdir sent; head -c 300000 /dev/urandom >"sent/$0"
		rsync -a -e 'ssh -F ssh.conf' sent/ "$HOST:/tmp/$0/"
		rsync -a -e "'$DROVER_BIN' ssh" "drover@app:/tmp/$0/" fetched/
		diff -r sent fetched`)
}

func testFlagsEndAtTheCommand(t *testing.T, u *user) {
	name := jsonOf[struct{ Stack string }](u, "status").Stack
	check.Equal(t, "with no --", u.must("ssh", "app", "echo", "-t", "--name", "x", "--", "--help"), "-t --name x -- --help\n")
	check.Equal(t, "with flags after the machine", u.must("ssh", "app", "--name", name, "--", "ls", "-d", "/"), "/\n")
	u.run("ssh", "app", "--name", "other", "--", "true").expect(1, "no stack named other")
}

func testExec(t *testing.T, u *user) {
	machines := u.machines()
	all := u.run("exec", "all", "--", "hostname; printf oops >&2; case $(hostname) in *-app) exit 3; esac").
		expect(1, "-app: exec: the command exited with status 3")
	check.Equal(t, "the failures", strings.Count(all.stderr, "drover: "), 1)
	for name := range machines {
		check.Equal(t, name+" on stdout", regexp.MustCompile(`(?m)^`+name+` +\| `+name+`$`).MatchString(all.stdout), true)
		check.Equal(t, name+" on stderr", regexp.MustCompile(`(?m)^`+name+` +\| oops$`).MatchString(all.stderr), true)
	}

	type execResult struct {
		Status         int
		Stdout, Stderr string
	}
	var report struct {
		Machines []execResult
		Failures []struct{ Step string }
	}
	failed := u.run("exec", "app", "--json", "--", "sh", "-c", `printf %s "$0"; exit 4`, awkward).expect(1)
	check.NoError(t, json.Unmarshal([]byte(failed.stdout), &report))
	check.Equal(t, "the results", report.Machines, []execResult{{Status: 4, Stdout: awkward}})
	check.Equal(t, "the failures", len(report.Failures), 1)

	long := u.start("exec", "app", "--", "trap 'echo interrupted >&2; exit' INT; echo started >&2; while sleep 0.2; do :; done")
	long.await("started")
	check.NoError(t, long.cmd.Process.Signal(os.Interrupt))
	long.wait().expect(130, "| interrupted")
}

func testCopy(t *testing.T, u *user) {
	u.shell(`mkdir -p "tree $0/empty"; cd "tree $0"; head -c 2000000 /dev/urandom >"$0"; ln -s "$0" link`)
	u.run("cp", "tree "+awkward, "app:").expect(0, "Copied 2 files (1.9 MiB) to the home folder on app", "0 B of 1.9 MiB")
	check.Equal(t, "in the guest", u.ssh("app", "stat -c '%U %s' "+shell.Quote("tree "+awkward+"/"+awkward)), "drover 2000000")
	type copied struct{ Files, Folders, Links, Bytes int }
	check.Equal(t, "the download", jsonOf[copied](u, "cp", "app:~/tree "+awkward, "back"), copied{1, 2, 1, 2000000})
	u.shell(`diff -r --no-dereference "tree $0" back`)

	u.write("note", "for root")
	u.run("cp", "note", "app:/root/").expect(1, "permission denied", "--sudo")
	onTerminal, _ := u.onTerminal("cp", "--sudo", "note", "app:/root/")
	onTerminal.wait().expect(0, "✓ app:/root/")
	u.must("cp", "--sudo", "app:/root/no*", "notes/")
	check.Equal(t, "with --sudo", u.read("notes/note"), "for root")
}

// forwardTo starts `drover forward` to a port of a machine, and returns the URL of its local end.
func forwardTo(u *user, name, port string) (*process, string) {
	u.t.Helper()
	forward := u.start("forward", name, "0:"+port, "--json")
	forward.await("Ctrl-C")
	var ports []struct{ Local netip.AddrPort }
	eventually(u.t, time.Minute, "the list of ports", func() bool { return json.Unmarshal([]byte(forward.stdout.String()), &ports) == nil })
	check.Equal(u.t, "the local address", ports[0].Local.Addr().String(), "127.0.0.1")
	return forward, "http://" + ports[0].Local.String()
}

// serves reports whether a URL gives this text.
func (u *user) serves(url, text string) bool {
	return launch(u.t, u.command("curl", "--silent", "--noproxy", "*", "--max-time", "60", url)).wait().stdout == text
}

func testForward(t *testing.T, u *user) {
	forward, url := forwardTo(u, "app", "7000")
	check.Equal(t, "an answer before the service has started", u.serves(url, ""), true)
	forward.await("nothing listens on port 7000")

	u.ssh("app", "echo private >/tmp/private; sudo systemd-run --unit private python3 -m http.server --bind 127.0.0.1 --directory /tmp 7000")
	eventually(t, 2*time.Minute, "the page", func() bool { return u.serves(url+"/private", "private\n") })
	u.ssh("app", "sudo systemctl stop private")
	u.run("forward", "app", strings.TrimPrefix(url, "http://127.0.0.1:")+":80").expect(1, "is in use", "0:80")
	check.NoError(t, forward.cmd.Process.Signal(os.Interrupt))
	check.Equal(t, "the warnings", strings.Count(forward.wait().expect(130).stderr, "warning:"), 1)
}

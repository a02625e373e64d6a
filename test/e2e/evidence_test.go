//go:build lab

package e2e

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/cookiejar"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/drover-vm/drover/test/check"
	"github.com/drover-vm/drover/test/sshtest"
)

// savedReport is the result of `drover report`, with the content of each file.
type savedReport struct {
	Files   []string
	Missing []struct{ Machine, Item, Cause, Remedy string }
	content map[string]string
}

func (r savedReport) text() (all string) {
	for _, name := range r.Files {
		all += "\n==> " + name + "\n" + r.content[name]
	}
	return all
}

// gaps returns what the report lacks of a machine, and why.
func (r savedReport) gaps(machine string) (all string) {
	for _, gap := range r.Missing {
		if gap.Machine == machine {
			all += gap.Item + ": " + gap.Cause + "\n"
		}
	}
	return all
}

// report runs `drover report`, and checks that its result lists exactly the files that it wrote.
func (u *user) report(args ...string) savedReport {
	u.t.Helper()
	dir := filepath.Join(scratch(u.t), `it's a "größe"`)
	r := jsonOf[savedReport](u, append([]string{"report", "--out", dir}, args...)...)
	r.content = map[string]string{}
	check.NoError(u.t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			r.content[name] = string(check.Must(os.ReadFile(filepath.Join(dir, name)))(u.t))
			check.Equal(u.t, name+" is listed", slices.Contains(r.Files, name), true)
			check.Equal(u.t, name+" is broken JSON", strings.HasSuffix(name, ".json") && !json.Valid([]byte(r.content[name])), false)
		}
		return err
	}))
	check.Equal(u.t, "the number of files", len(r.content), len(r.Files))
	return r
}

func wantIn(t *testing.T, where, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("%s lacks %q. It ends:\n%s", where, want, text[max(0, len(text)-2000):])
		}
	}
}

// printOnConsole adds text to the console log of a machine that has no operating system.
func printOnConsole(t *testing.T, hostname, text string) {
	t.Helper()
	log := check.Must(os.OpenFile("/var/lib/libvirt/images/"+hostname+"-console", os.O_WRONLY|os.O_APPEND, 0))(t)
	defer log.Close()
	check.Must(log.WriteString(text))(t)
}

// stranger returns a user who has neither the stack file nor the engine of any other user.
func stranger(t *testing.T) *user {
	u := newUser(t, "")
	check.NoError(t, os.Remove(filepath.Join(u.dir, "stack.yaml")))
	return u
}

const talkativeStack = `
name: talk
groups:
  box:
    image: $LAB_IMAGES/blank.qcow2
    memory: 64MiB
    timeout: 1s
    password: SECRET-password
    env: {PLANTED: {env: PLANTED}, MADE: {generate: db}, PIN: k9x2q}
    files: {/etc/app.conf: {content: "SECRET-content\ndb_password = SECRET-named"}}
    run: [login --token SECRET-run]
    cloud_init: [{write_files: [{path: /etc/token, content: SECRET-cloud-init}]}]
    xml: <sysinfo type='smbios'><oemStrings><entry>SECRET-smbios</entry></oemStrings></sysinfo>
  plain: {image: $LAB_IMAGES/blank.qcow2, guest: none, memory: 64MiB}
`

func TestAReportHasNoSecret(t *testing.T) {
	stackFile := strings.ReplaceAll(talkativeStack, "SECRET", secretMarker)
	u := newUser(t, stackFile)
	planted := "PLANTED=" + secretMarker + "-it's"
	u.env = append(u.env, planted)
	u.run("up").expect(1, "not done after 1s")
	u.write("domain.xml", strings.Replace(tool(t, "virsh", "dumpxml", "--inactive", "talk-box-domain"), "type='vnc'", "type='vnc' passwd='vncpass1'", 1))
	tool(t, "virsh", "destroy talk-box-domain; define "+filepath.Join(u.dir, "domain.xml")+"; start talk-box-domain")
	check.Equal(t, "the domain has the VNC password", strings.Contains(tool(t, "virsh", "dumpxml", "--security-info", "talk-box-domain"), "vncpass1"), true)

	sshtest.NewKey(t, filepath.Join(u.dir, "key"))
	generated, hash := u.must("output", "--raw", "generate.db"), "$6$saltsalt$Zm9vYmFyZm9vYmFyZm9vYmFy."
	printed := "booting\n" + generated + "\nk9x2q\nroot:" + hash + ":1\n" + u.read("key") + `+ echo '` + secretMarker + `-it'\''s'` + "\n"
	for _, name := range []string{"password", "it's", "content", "named", "run", "cloud-init"} {
		printed += "[ 1.0] app: " + secretMarker + "-" + name + "\n"
	}
	printOnConsole(t, "talk-box", printed+"the end\n")
	printOnConsole(t, "talk-plain", "nothing to hide\n")
	wantClean := func(t *testing.T, r savedReport) {
		t.Helper()
		wantNoSecret(t, "the report", r.text())
		for _, secret := range []string{generated, hash, "k9x2q", "vncpass1", "?token=", strings.Split(u.read("key"), "\n")[3]} {
			check.Equal(t, "the report has "+secret, holds(r.text(), secret), false)
		}
		wantIn(t, "the definition", r.content["machines/talk-box/domain.xml"], "<name>talk-box-domain</name>")
		check.Equal(t, "the log of a machine with no secrets", r.content["machines/talk-plain/console.log"], "nothing to hide\n")
	}
	wantLog := func(t *testing.T, r savedReport, name string) {
		t.Helper()
		wantClean(t, r)
		wantIn(t, name, r.content["machines/talk-box/"+name], "booting\n********\n", "the end\n")
	}
	wantNoLog := func(t *testing.T, r savedReport, gap string) {
		t.Helper()
		wantClean(t, r)
		wantIn(t, "the gaps", r.gaps("talk-box"), gap)
	}

	t.Run("with the stack file and the history", func(t *testing.T) {
		r := u.in(t).report()
		wantLog(t, r, "console.log")
		wantIn(t, "the gaps", r.gaps("talk-box"), "logs in the guest: no answer on SSH")
	})
	t.Run("with only the history", func(t *testing.T) {
		elsewhere := u.in(t)
		elsewhere.dir, elsewhere.env = scratch(t), u.env[:len(u.env)-1]
		wantLog(t, elsewhere.report("--name", "talk"), "console.log")
	})
	other := stranger(t)
	t.Run("with neither", func(t *testing.T) {
		wantNoLog(t, other.in(t).report("--name", "talk"), "console.log: Drover cannot mask its cloud_init, env, files, password")
		check.Equal(t, "--include-unmasked shows a secret", holdsSecret(other.in(t).report("--name", "talk", "--include-unmasked").text()), true)
	})
	other.write("stack.yaml", stackFile)
	t.Run("with only the stack file, and its variable missing or different", func(t *testing.T) {
		other := other.in(t)
		wantNoLog(t, other.report(), "console.log: Drover cannot mask its env:")
		other.env = append(slices.Clone(other.env), "PLANTED=something-else")
		wantNoLog(t, other.report(), "console.log: Drover cannot mask its env:")
	})
	other.env = append(other.env, planted)
	t.Run("with only the stack file", func(t *testing.T) { wantLog(t, other.in(t).report(), "console.log") })

	t.Run("the previous log has a password that the stack file no longer has", func(t *testing.T) {
		u, other := u.in(t), other.in(t)
		u.edit(secretMarker+"-password", "a-newer-password")
		other.write("stack.yaml", u.read("stack.yaml"))
		u.run("replace", "box", "--yes", "--force", "--timeout", "0").expect(1, "not done after 1s")
		wantLog(t, u.report(), "previous-console.log")
		wantNoLog(t, other.report(), "previous-console.log: Drover cannot mask its password:")
		for id, history := range u.histories("talk") {
			check.Equal(t, "the log is in the history of "+id, holds(string(history), "booting\n"), false)
		}
	})
}

func TestAReportEndsWhenTheEngineOrLibvirtHangs(t *testing.T) {
	u := newUser(t, "name: stuck\ngroups: {box: {image: $LAB_IMAGES/blank.qcow2, guest: none, memory: 64MiB}}")
	u.must("up")
	printOnConsole(t, "stuck-box", "hello\n")

	engine := check.Must(os.FindProcess(u.engine().PID))(t)
	check.NoError(t, engine.Signal(syscall.SIGSTOP))
	r := func() savedReport {
		defer func() { check.NoError(t, engine.Signal(syscall.SIGCONT)) }()
		return u.report("--timeout", "3s")
	}()
	wantIn(t, "the gaps", r.gaps(""), "history: the time ran out")
	check.Equal(t, "the log", r.content["machines/stuck-box/console.log"], "hello\n")

	libvirtd := filepath.Join(os.Getenv("LAB_SCRIPTS"), "libvirtd")
	tool(t, libvirtd, "pause")
	defer tool(t, libvirtd, "resume")
	r = u.report("--timeout", "5s")
	wantIn(t, "the gaps", r.gaps(""), "status and machines: ")
	wantIn(t, "the history", r.content["history.json"], `"command": "up"`)
}

const failingStack = `
name: sad
groups:
  box: {image: $LAB_IMAGES/blank.qcow2, guest: none, memory: 64MiB, timeout: 1s, probes: {never: {port: 9}}}
`

func TestAPreviousLogLeavesNoOrphan(t *testing.T) {
	before := objects(t)
	u := newUser(t, failingStack)
	u.run("up").expect(1, "probes")
	for i, text := range []string{"first\n", "second\n"} {
		printOnConsole(t, "sad-box", text)
		u.run("up", "--yes", "--set", fmt.Sprint("groups.box.address_offset=", 10+i)).expect(1, "replace", "probes")
		check.Equal(t, "the previous log", u.must("logs", "box", "--previous"), text)
	}
	// This is the state after a replacement that was interrupted between the old machine and the new one.
	tool(t, "virsh", "destroy sad-box-domain; undefine sad-box-domain; vol-delete --pool default sad-box-volume; vol-delete --pool default sad-box-console")
	check.Equal(t, "the previous log of an absent machine", u.must("logs", "box", "--previous"), "second\n")
	u.write("stack.yaml", strings.Replace(failingStack, "box:", "other:", 1))
	u.run("up", "--yes").expect(1, "probes")
	u.must("down", "--yes")
	wantObjects(t, before)
}

func TestLogsFollowFromTheTail(t *testing.T) {
	u := newUser(t, "name: tail\ngroups: {box: {image: $LAB_IMAGES/blank.qcow2, guest: none, memory: 64MiB}}")
	u.must("up")
	printOnConsole(t, "tail-box", "one\ntwo\nthr")
	follow := u.start("logs", "box", "--tail", "1", "--follow")
	eventually(t, time.Minute, "the last whole line", func() bool { return follow.stdout.String() == "two\n" })
	printOnConsole(t, "tail-box", "ee\nfour\nfive\n")
	eventually(t, time.Minute, "all new lines", func() bool { return follow.stdout.String() == "two\nthree\nfour\nfive\n" })
}

type pastRun struct {
	ID, Command, By, Owner, Outcome, URL string
	Failures                             []struct{ Machine, Step, Cause string }
}

func TestHistoryShowsARunUntilItIsCancelled(t *testing.T) {
	u := newUser(t, strings.Replace(failingStack, "1s", "10m", 1))
	u.env = append(u.env, "DROVER_OWNER=Zoë's team")
	u.must("up", "--detach")
	run := jsonOf[[]pastRun](u, "history")[0]
	check.Equal(t, "the run", run.Outcome+" "+run.Owner, "running Zoë's team")
	wantIn(t, "the report", u.report().text(), "drover up, by "+run.By+": running")
	u.must("cancel")
	u.must("down", "--yes")
	runs := jsonOf[[]pastRun](u, "history")
	check.Equal(t, "the runs", []string{runs[0].Command, runs[0].Outcome, runs[1].Outcome, runs[1].ID}, []string{"down", "succeeded", "cancelled", run.ID})

	// On a terminal, a link logs in.
	onTerminal, _ := u.onTerminal("history")
	shown := onTerminal.wait().expect(0, " for Zoë's team ").stderr
	link := regexp.MustCompile(`http://\S+` + run.ID + `\S+`).FindString(shown)
	check.Equal(t, "the link of `ui --run`", strings.TrimSpace(u.must("ui", "--print", "--run", run.ID)), link)
	browser := http.Client{Jar: check.Must(cookiejar.New(nil))(t)}
	page, err := browser.Get(link)
	check.NoError(t, err)
	defer page.Body.Close()
	check.Equal(t, "the page's status", page.StatusCode, http.StatusOK)
}

// testReport is a step of TestGuestCluster. It needs the output, the file and the commands that testProvisioningInPlace adds to app.
func testReport(t *testing.T, u *user) {
	u.ssh("app", `sudo sh -c 'cat /etc/motd | tee /dev/ttyS0 | logger -t planted; grep ^drover: /etc/shadow | logger -t shadow;`+
		` logger -t hostkey -f /etc/ssh/ssh_host_ed25519_key; echo correct-horse and more >>/var/log/cloud-init-output.log; journalctl --sync'`)
	r := u.report()
	check.Equal(t, "the gaps", r.gaps("farm-app")+r.gaps(""), "")
	for name, wants := range map[string][]string{
		"console.log":           {"Cloud-init", "********\n"},
		"cloud-init.log":        {"Running module"},
		"cloud-init-output.log": {"******** and more\n"},
		"journal.log":           {"planted[", "shadow[", "hostkey[", "systemd[1]"},
		"steps.log":             {"==> password (exit status 0) <==", "==> run[4] (exit status 0) <==\n********\n"},
		"domain.xml":            {"<name>farm-app-domain</name>"},
	} {
		wantIn(t, name, r.content["machines/farm-app/"+name], wants...)
	}
	wantNoSecret(t, "the report", r.text())
	onDisk := u.ssh("app", "sudo grep ^drover: /etc/shadow | cut -d: -f2; sudo sed '1d;$d' /etc/ssh/ssh_host_ed25519_key")
	for _, secret := range append(strings.Fields(onDisk), "correct-horse") {
		check.Equal(t, "the report has "+secret, len(secret) > 8 && holds(r.text(), secret), false)
	}

	// The value of an output is only in its machine. This user has no history and no saved copy, so only the console log can show the value.
	tool(t, "virsh", "suspend", "farm-app-domain")
	defer tool(t, "virsh", "resume", "farm-app-domain")
	r = stranger(t).report("--name", "farm", "--include-unmasked")
	wantIn(t, "the gaps", r.gaps("farm-app"), "logs in the guest: farm-app is paused")
	wantIn(t, "the console log", r.content["machines/farm-app/console.log"], "Cloud-init")
	wantNoSecret(t, "the report of a paused machine", r.text())
}

package templates_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/shell"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/test/check"
)

// These tests put text into stacks that are already loaded, so they lean on none of the loader's checks.

var hostilePieces = []string{
	"'", `"`, `\`, "`mine`", "$(mine)", "${HOME}", "$", "%n", "%", "#", " #", ";", "&", "|", "*", "!", ",", ":", ": ", "=", "-", "- ", "{{", "[",
	" ", "\t", "\n", "\r", "\\\n", "\n---\n", "\n[Service]\n", "\x1b", "\u0085", "\u2028", "\uFEFF", "é", "😀", "yes", "0644", "12:30", "~", "a",
}

// hostile returns the same texts each time: each piece alone, and then some mixtures.
func hostile(mixtures int) []string {
	texts, mixture := slices.Clone(hostilePieces), rapid.SliceOfN(rapid.SampledFrom(hostilePieces), 2, 8)
	for seed := range mixtures {
		texts = append(texts, strings.Join(mixture.Example(seed), ""))
	}
	return texts
}

// withFiles gives the first machine a file for each text, in both its name and its content.
func withFiles(s *stack.Stack, texts []string) map[string]string {
	want := map[string]string{"/etc/binary": "\x00\xff", "/etc/empty": ""}
	for i, text := range texts {
		want[fmt.Sprint("/etc/", i, text)] = text
		want[fmt.Sprint("/etc/lines", i)] = "a\n" + text + "\n" + text
	}
	settings(s).Files = map[string]stack.File{}
	for path, content := range want {
		settings(s).Files[path] = stack.File{Content: stack.NewSecret(content), Mode: 0o644}
	}
	return want
}

func TestHostileTextStaysTextInYAML(t *testing.T) {
	t.Parallel()
	texts, s := hostile(200), loadBox(t, "addressing: static")
	want := withFiles(s, texts)
	m := first(t, s)
	got := contents(t, cloudInit[userData](t, "read", render(t, m)["user-data"])[0].Config.Files)
	for path, content := range want {
		check.Equal(t, strconv.Quote(path), got[path], content)
	}

	m = first(t, loadBox(t, "addressing: static"))
	var configs []string
	for _, text := range texts {
		m.Record.Networks[0].Domain = text
		configs = append(configs, render(t, m)["network-config"])
	}
	type network struct {
		Config []struct {
			Subnets []struct {
				Search []string `json:"dns_search"`
			}
		}
	}
	for i, got := range cloudInit[network](t, "network", configs...) {
		check.Equal(t, "search domain", got.Config[0].Subnets[0].Search, texts[i:i+1])
	}
}

func TestHostileTextStaysTextInIgnition(t *testing.T) {
	t.Parallel()
	s := loadBox(t, "guest: ignition")
	want := withFiles(s, hostile(200))
	got := ignited(t, first(t, s)).files(t)
	for path, content := range want {
		check.Equal(t, strconv.Quote(path), got[path], content)
	}
}

func TestHostileTextStaysTextInScriptsAndVariables(t *testing.T) {
	t.Parallel()
	texts, s := hostile(60), loadBox(t, "roles: {suse: {}}")
	box := settings(s)
	box.Env, box.Files, box.Roles.SUSE.Repositories = map[string]stack.Secret{}, map[string]stack.File{}, map[string]stack.Repository{}
	var variables, packages, want []string
	for i, text := range texts {
		name := fmt.Sprintf("V%03d", i)
		box.Env[name], variables = stack.NewSecret(text), append(variables, `"$`+name+`"`)
		packages = append(packages, name+text+"z")
		box.Roles.SUSE.Repositories[name+text] = stack.Repository{URL: stack.NewSecret(text)}
		box.Files["/etc/"+name+text] = stack.File{Owner: text, Mode: 0o644}
		want = append(want, shell.Join("chown", "-h", "--", text, "/etc/"+name+text),
			"zypper --non-interactive --quiet addrepo --refresh --no-gpgcheck -- "+shell.Join(text, name+text))
	}
	box.Packages, box.Run = packages, []string{"mine " + strings.Join(variables, " ")}
	want = append(want, "zypper --non-interactive refresh", zypperInstall+shell.Join(packages...), "mine "+shell.Join(texts...))

	g := newStandIn(t, "zypper", "chown", "mine")
	console := g.boot(first(t, s))
	check.Equal(t, "the outcome of\n"+console, g.outcome(), "done")
	check.Equal(t, "commands", slices.Sorted(slices.Values(g.calls())), slices.Sorted(slices.Values(want)))
}

func TestHostileTextStaysTextInUnits(t *testing.T) {
	t.Parallel()
	texts, dir := hostile(20), t.TempDir()
	var units strings.Builder
	for _, text := range texts {
		s := loadBox(t, "guest: ignition, roles: {dnsmasq: {}}")
		settings(s).Roles.Dnsmasq.Image = text
		unit := ignited(t, first(t, s)).files(t)["/etc/systemd/system/dnsmasq.service"]
		units.WriteString(strings.NewReplacer("/usr/bin/podman", "/bin/true", "Type=notify", "Type=oneshot", "Restart=always", "").Replace(unit))
	}
	cmd := exec.Command("systemd-analyze", "verify", "--man=no", write(t, filepath.Join(dir, "all.service"), units.String()))
	cmd.Env = append(os.Environ(), "SYSTEMD_LOG_LEVEL=debug") // it then prints each command as it was parsed
	out, err := cmd.Output()
	check.NoError(t, err)
	// The dump quotes as C does, and more. A doubled $ becomes one only when the command runs.
	unescape := strings.NewReplacer(`\\`, `\\`, `\$\$`, "$", "\\`", "`", `\'`, "'")
	var got []string
	for _, match := range regexp.MustCompile(`--entrypoint dnsmasq -- (.*) --keep-in-foreground`).FindAllStringSubmatch(string(out), -1) {
		word := match[1]
		if strings.HasPrefix(word, `"`) {
			word, err = strconv.Unquote(unescape.Replace(word))
			check.NoError(t, err)
		}
		got = append(got, word)
	}
	check.Equal(t, "images", got, texts)
}

func TestHostileTextStaysTextInHAProxy(t *testing.T) {
	t.Parallel()
	all := strings.Join(hostile(20), "")
	path := "/" + strings.Map(func(r rune) rune { // a request can hold only these
		if r <= ' ' || r > '~' || r == '#' {
			return -1
		}
		return r
	}, all)
	asked := make(chan string, 1000)
	backend := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { asked <- r.RequestURI }))
	t.Cleanup(backend.Close)

	s := loadBox(t, "roles: {haproxy: {stats: {user: me, password: pw}, listeners: {web: {port: 80, backends: [box]}}}}")
	role := settings(s).Roles.HAProxy
	role.Stats.Password = stack.NewSecret(all)
	role.Listeners["web"] = stack.Listener{Port: 80, Backends: []string{"box"}, Balance: "source", Check: stack.Check{HTTP: "/?" + path}}
	stats := runHAProxy(t, render(t, first(t, s))["haproxy"], backend)[1] + "/stats"
	check.Equal(t, "status, with the password", status(t, stats, "me", all), http.StatusOK)
	check.Equal(t, "status, with less of it", status(t, stats, "me", all[:len(all)-1]), http.StatusUnauthorized)
	select {
	case got := <-asked:
		check.Equal(t, "the check's path", got, "/?"+path)
	case <-time.After(time.Minute):
		t.Error("no check reached the backend")
	}
}

// Where a format has no quoting, a name is refused unless it can only be read as a name.
func TestHostileNamesAreRefusedWhereNothingCanQuoteThem(t *testing.T) {
	t.Parallel()
	const roles = "addressing: static, roles: {dnsmasq: {}, haproxy: {stats: {}}, chrony: {servers: [a]}}"
	harmless := regexp.MustCompile(`^[\w:.-]+$`)
	for place, put := range map[string]func(*stack.Stack, string){
		"user":           func(s *stack.Stack, name string) { settings(s).User = name },
		"variable":       func(s *stack.Stack, name string) { settings(s).Env = map[string]stack.Secret{name: {}} },
		"restart":        func(s *stack.Stack, name string) { settings(s).Roles.HAProxy.Restart = name },
		"time server":    func(s *stack.Stack, name string) { settings(s).Roles.Chrony.Servers[0].Host = name },
		"dnsmasq's host": func(s *stack.Stack, name string) { s.Groups[0].Machines[0].Hostname = name },
		"dnsmasq's zone": func(s *stack.Stack, name string) { s.Network.Domain = name },
		"record":         func(s *stack.Stack, name string) { settings(s).Roles.Dnsmasq.Records = map[string]string{name: "box"} },
		"wildcard record": func(s *stack.Stack, name string) {
			settings(s).Roles.Dnsmasq.Records = map[string]string{"*." + name: "box"}
		},
		"listener": func(s *stack.Stack, name string) {
			settings(s).Roles.HAProxy.Listeners = map[string]stack.Listener{name: {Port: 80, Balance: "source"}}
		},
		"Ignition's search domain": func(s *stack.Stack, name string) {
			s.Network.Domain, settings(s).Guest, settings(s).Roles = name, stack.Ignition, stack.Roles{}
		},
	} {
		s := loadBox(t, roles)
		put(s, "fine")
		check.NoError(t, refusal(first(t, s)))
		for _, text := range hostile(20) {
			name := "a" + text + "z"
			if put(s, name); !harmless.MatchString(name) && !fault.IsPermanent(refusal(first(t, s))) {
				t.Errorf("%s: %q is not refused", place, name)
			}
		}
	}
}

package transport

import (
	"cmp"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/shell"
)

// hop describes how the ssh program logs in to one host. Any setting that it leaves out comes from the user's ssh_config.
type hop struct {
	address
	program string
	// options are lines of ssh_config.
	options []string
	// aliveInterval replaces the default of that name, unless it is zero.
	aliveInterval time.Duration
}

func hypervisorHop(e endpoint) hop {
	h := hop{address: e.address, program: cmp.Or(e.command, "ssh")}
	h.addKey(e.keyFile)
	if e.noVerify || e.hostKeys == "ignore" {
		// Ignore the known_hosts files too. If one has an outdated key for the host, ssh logs in but turns forwarding off.
		h.options = append(h.options, "StrictHostKeyChecking=no", "UserKnownHostsFile=/dev/null", "GlobalKnownHostsFile=/dev/null")
		return h
	}
	if e.hostKeys == "auto" {
		h.options = append(h.options, "StrictHostKeyChecking=accept-new")
	}
	if e.knownHosts != "" {
		h.options = append(h.options, PathOption("UserKnownHostsFile", e.knownHosts))
	}
	return h
}

func jumpHop(jump string) (hop, error) {
	u, err := url.Parse("ssh://" + strings.TrimPrefix(jump, "ssh://"))
	if err != nil || u.Path != "" || u.RawQuery != "" || u.Fragment != "" {
		return hop{}, fault.Permanent("ssh.jump is malformed").Try("write auto, none or [USER@]HOST[:PORT]")
	}
	a, err := parseAddress("ssh.jump", u)
	return hop{address: a, program: "ssh"}, err
}

func (h *hop) addKey(file string) {
	if file != "" {
		h.options = append(h.options, PathOption("IdentityFile", file))
	}
}

// login returns the arguments that choose the host and the identity.
func (h *hop) login() []string {
	var args []string
	for _, option := range h.options {
		args = append(args, "-o", option)
	}
	if h.user != "" {
		args = append(args, "-l", h.user)
	}
	if h.port != "" {
		args = append(args, "-p", h.port)
	}
	return append(args, h.host)
}

func (h *hop) proxyCommand() string {
	literal := strings.NewReplacer("%", "%%").Replace
	return literal(shell.Quote(h.program)) + " -o BatchMode=yes -W '[%h]:%p' " + literal(shell.JoinArgs(h.login()...))
}

// explain turns the output of a failed ssh command into an error.
func (h *hop) explain(output string) error {
	output = strings.TrimSpace(strings.ReplaceAll(output, "\r", ""))
	login := shell.Quote(h.program) + " " + shell.JoinArgs(h.login()...)
	for _, failure := range permanentFailures {
		if match := failure.line.FindStringSubmatch(output); match != nil {
			return fault.Permanent("ssh to %s: %s", h.host, match[1]).Try(failure.remedy, login)
		}
	}
	lines := strings.Split(cmp.Or(output, "the connection closed"), "\n")
	last := slices.Compact(lines[max(0, len(lines)-3):])
	return fmt.Errorf("ssh to %s: %s: check that `%s` works", h.host, strings.Join(last, "; "), login)
}

// permanentFailures match the ssh errors that a retry cannot fix, with the most specific first.
// Each pattern captures the text to show. The %s in each remedy is the login command.
var permanentFailures = []struct {
	line   *regexp.Regexp
	remedy string
}{
	{
		regexp.MustCompile(`(.*[Hh]ost key for .* has changed)(?s:.*)Host key verification failed`),
		"if the host was reinstalled, run `%s` and remove the old key as it advises",
	},
	{
		regexp.MustCompile(`(Host key verification failed)`),
		"run `%s` once, and accept the host's key after checking it",
	},
	{
		regexp.MustCompile(`(Load key .*|no such identity: .*)(?s:.*)Permission denied \(`),
		"make sure that the key exists and has mode 0600, then check that `%s` logs in without a prompt",
	},
	{
		regexp.MustCompile(`(.*Permission denied \(.*|Too many authentication failures)`),
		"`%s` must log in without a prompt: install your key there with ssh-copy-id, and ssh-add it if it has a passphrase",
	},
	{
		regexp.MustCompile(`(.*(?:Bad configuration option|Bad owner or permissions|Unable to negotiate|bad configuration options).*)`),
		"correct ~/.ssh/config until `%s` works",
	},
}

package transport

import (
	"cmp"
	"net"
	"net/netip"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/drover-vm/drover/internal/fault"
)

const (
	systemDriver = "qemu:///system"
	uriRemedy    = "write qemu:///system or qemu+ssh://USER@HOST/system"
)

// scheme is the part of a URI's scheme that names its transport.
type scheme string

const (
	schemeUnix scheme = "unix"
	schemeSSH  scheme = "ssh"
	schemeTCP  scheme = "tcp"
	schemeTLS  scheme = "tls"
)

var defaultPorts = map[scheme]string{schemeSSH: "22", schemeTCP: "16509", schemeTLS: "16514"}

// ssh inserts host and user names into the shell commands of ssh_config, so only characters that are safe in a shell are allowed.
var (
	plainHost = regexp.MustCompile(`^\w[\w.+-]*$`)
	plainUser = regexp.MustCompile(`^\w[\w.@+-]*$`)
)

// address is [user@]host[:port].
type address struct{ user, host, port string }

// endpoint is a parsed libvirt URI.
type endpoint struct {
	address
	scheme scheme

	socket, mode, proxy          string
	command, keyFile, knownHosts string
	hostKeys                     string
	pkiPath                      string
	noVerify                     bool
}

// Label returns a short, stable name for the hypervisor of a URI: "local", or its host, with the port if that is not the default.
func Label(uri string) string {
	u, err := url.Parse(strings.TrimSpace(uri))
	if err != nil {
		return "invalid"
	}
	if u.Host == "" {
		return "local"
	}
	host := strings.TrimSuffix(strings.ToLower(u.Hostname()), ".")
	if ip, err := netip.ParseAddr(host); err == nil {
		host = ip.String()
	}
	port := strings.TrimLeft(u.Port(), "0")
	if port == "" || port == defaultPorts[schemeOf(u)] {
		return host
	}
	return net.JoinHostPort(host, port)
}

// IsLocal reports whether a URI has no host, and so means the machine that opens it.
func IsLocal(uri string) bool {
	u, err := url.Parse(strings.TrimSpace(uri))
	return err == nil && u.Host == ""
}

func schemeOf(u *url.URL) scheme {
	if _, name, ok := strings.Cut(u.Scheme, "+"); ok {
		return scheme(name)
	}
	if u.Host == "" {
		return schemeUnix
	}
	return schemeTLS
}

// parseURI never quotes the whole URI in an error, since it may hold a password.
func parseURI(uri string) (endpoint, error) {
	u, err := url.Parse(strings.TrimSpace(uri))
	if err != nil || u.Scheme == "" || u.Opaque != "" {
		return endpoint{}, fault.Permanent("the libvirt URI is malformed").Try(uriRemedy)
	}
	if driver, _, _ := strings.Cut(u.Scheme, "+"); driver != "qemu" {
		return endpoint{}, fault.Permanent("libvirt URI: the %q driver is not supported, only qemu", driver).Try(uriRemedy)
	}
	switch path.Clean(u.Path) {
	case "/system":
	case "/session":
		return endpoint{}, fault.Permanent("libvirt URI: qemu:///session is not supported, because it cannot create networks").
			Try("use qemu:///system; members of the libvirt group need no root for it")
	default:
		return endpoint{}, fault.Permanent("libvirt URI: the path must be /system").Try(uriRemedy)
	}
	e := endpoint{scheme: schemeOf(u)}
	switch e.scheme {
	case schemeUnix:
		if u.Host != "" {
			return endpoint{}, fault.Permanent("libvirt URI: qemu+unix takes no host").Try(uriRemedy)
		}
	case schemeSSH, schemeTCP, schemeTLS:
		if e.address, err = parseAddress("libvirt URI", u); err != nil {
			return endpoint{}, err
		}
	default:
		return endpoint{}, fault.Permanent("libvirt URI: the %q transport is not supported", e.scheme).
			Try("use qemu+ssh, qemu+tls, qemu+tcp or qemu+unix")
	}
	for _, pair := range parameters(u.RawQuery) {
		name, escaped, _ := strings.Cut(pair, "=")
		value, err := url.PathUnescape(escaped)
		if err != nil {
			return endpoint{}, fault.Permanent("libvirt URI: the value of %s= is malformed", name).Try("write %% as %%25")
		}
		if err := e.set(strings.ToLower(name), value); err != nil {
			return endpoint{}, err
		}
	}
	return e, nil
}

// parameters splits a URI's query into NAME=VALUE pairs. url.ParseQuery does not fit: in a libvirt URI, "+" is not a space,
// and ";" also separates parameters.
func parameters(query string) []string {
	return strings.FieldsFunc(query, func(r rune) bool { return r == '&' || r == ';' })
}

// WithoutCommand returns a URI without the parameter that names a program to run.
func WithoutCommand(uri string) string {
	base, query, _ := strings.Cut(uri, "?")
	kept := slices.DeleteFunc(parameters(query), func(pair string) bool { return strings.HasPrefix(strings.ToLower(pair), "command=") })
	return strings.TrimSuffix(base+"?"+strings.Join(kept, "&"), "?")
}

func parseAddress(what string, u *url.URL) (address, error) {
	a := address{user: u.User.Username(), host: u.Hostname(), port: u.Port()}
	if _, ok := u.User.Password(); ok {
		return address{}, fault.Permanent("%s: a password is not supported", what).Try("log in with an SSH key or agent")
	}
	ip, _ := netip.ParseAddr(a.host)
	plainIP := ip.IsValid() && (ip.Zone() == "" || plainHost.MatchString(ip.Zone())) // netip accepts any text as the zone, after the %
	if !plainIP && !plainHost.MatchString(a.host) {
		return address{}, fault.Permanent("%s: %q is not a host name", what, a.host).Try("give a name, an address or an alias from ~/.ssh/config")
	}
	if a.user != "" && !plainUser.MatchString(a.user) {
		return address{}, fault.Permanent("%s: %q is not a user name", what, a.user).Try("set an unusual name with User in ~/.ssh/config")
	}
	if port, err := strconv.ParseUint(cmp.Or(a.port, "22"), 10, 16); err != nil || port == 0 {
		return address{}, fault.Permanent("%s: %s is not a port", what, a.port).Try("give a port from 1 to 65535")
	}
	return a, nil
}

func (e *endpoint) set(name, value string) error {
	oneOf := func(field *string, choices ...string) error {
		if !slices.Contains(choices, value) {
			return fault.Permanent("libvirt URI: %s=%s is not supported", name, value).Try("use one of: %s", strings.Join(choices, ", "))
		}
		*field = value
		return nil
	}
	// Paths must be absolute, because the worker that opens the URI does not run in the user's current folder.
	file := func(field *string) error {
		if !path.IsAbs(value) && !strings.HasPrefix(value, "~/") {
			return fault.Permanent("libvirt URI: %s=%s is not an absolute path", name, value).Try("start it with / or ~/")
		}
		*field = value
		return nil
	}
	switch name {
	case "socket":
		return file(&e.socket)
	case "keyfile":
		return file(&e.keyFile)
	case "known_hosts", "knownhosts":
		return file(&e.knownHosts)
	case "pkipath":
		return file(&e.pkiPath)
	case "mode":
		return oneOf(&e.mode, "auto", "direct", "legacy")
	case "proxy":
		return oneOf(&e.proxy, "auto", "native", "netcat")
	case "known_hosts_verify":
		return oneOf(&e.hostKeys, "normal", "auto", "ignore")
	case "no_verify":
		e.noVerify = value == "1"
		return oneOf(new(string), "0", "1")
	case "command":
		e.command = value
		return nil
	case "no_tty", "netcat", "sshauth", "tls_priority":
		return nil // These configure parts of libvirt's own client that Drover does not use.
	}
	return fault.Permanent("libvirt URI: unknown parameter %q", name).
		Try("use socket, mode, proxy, command, keyfile, known_hosts, known_hosts_verify, pkipath or no_verify")
}

// sockets lists the sockets on which the daemon may listen: first virtqemud's (modular), then libvirtd's (monolithic).
func (e *endpoint) sockets(dir string) []string {
	modular, monolithic := path.Join(dir, "virtqemud-sock"), path.Join(dir, "libvirt-sock")
	switch {
	case e.socket != "":
		return []string{e.socket}
	case e.mode == "direct":
		return []string{modular}
	case e.mode == "legacy":
		return []string{monolithic}
	}
	return []string{modular, monolithic}
}

func (e *endpoint) hostPort() string {
	return net.JoinHostPort(e.host, cmp.Or(e.port, defaultPorts[e.scheme]))
}

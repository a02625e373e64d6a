package stack

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
)

// rule says which text is valid for a key. The struct tags `is` and `keys` select a rule by its name.
type rule struct {
	// pattern is also written to the schema, so it must use only syntax that both RE2 and ECMAScript support.
	pattern *regexp.Regexp
	want    string
	// private is true if the text may contain a secret. Messages then never quote it.
	private bool
	// freeForm is true if the text may be longer than maxLine. It counts towards maxContent instead.
	freeForm   bool
	extraCheck func(string) error
}

const (
	label       = `[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?`
	dnsLabel    = `[A-Za-z0-9_]([A-Za-z0-9_-]{0,61}[A-Za-z0-9])?`
	dnsName     = dnsLabel + `(\.` + dnsLabel + `)*`
	hostPort    = `(` + dnsName + `|\[[0-9A-Fa-f:]+\])(:[0-9]{1,5})?`
	account     = `[A-Za-z0-9_][A-Za-z0-9_.-]{0,31}`
	oneLine     = `[^\x00-\x1f\x7f-\x9f]+`
	noSpace     = `[^\x00-\x20\x7f-\xa0]`
	word        = `[A-Za-z0-9_][A-Za-z0-9_.-]{0,62}`
	packageFile = `[^\x00-\x20\x7f-\x9f-][^\x00-\x1f\x7f-\x9f]*\.(deb|rpm|DEB|RPM)`
	variable    = `[A-Za-z_][A-Za-z0-9_]*`
)

func match(pattern, want string) rule {
	return rule{pattern: regexp.MustCompile("^(" + pattern + ")$"), want: want}
}

func (r rule) hidden() rule                           { r.private = true; return r }
func (r rule) and(extraCheck func(string) error) rule { r.extraCheck = extraCheck; return r }

var rules = map[string]rule{
	"name":        match(label, "up to 63 lower-case letters, digits and inner hyphens, as in a hostname"),
	"word":        match(word, "up to 63 letters, digits, dots, hyphens and underscores"),
	"serial":      match(`[A-Za-z0-9][A-Za-z0-9_-]{0,19}`, "up to 20 letters, digits, hyphens and underscores, as in a disk's serial"),
	"object":      match(`[^\x00-\x1f\x7f-\x9f/]{1,255}`, "a libvirt name, with no slash or control character"),
	"interface":   match(`[A-Za-z0-9_][A-Za-z0-9_.-]{0,14}`, "an interface's name of up to 15 characters"),
	"domain":      match(dnsName, "a DNS name, such as lab.internal"),
	"record":      match(`\*|(\*\.)?`+dnsName, "a DNS name, which may start with *."),
	"host":        match(dnsName+`|[0-9A-Fa-f:]+`, "a host's name or address"),
	"server":      match(hostPort, "HOST or HOST:PORT, with no scheme").hidden(),
	"jump":        match(`([A-Za-z0-9_][A-Za-z0-9_.@-]*@)?`+hostPort, "auto, none or [USER@]HOST[:PORT]").hidden(),
	"user":        match(`[A-Za-z_][A-Za-z0-9_.-]{0,31}`, "a user's name of up to 32 letters, digits, dots, hyphens and underscores").hidden(),
	"owner":       match(account+`(:`+account+`)?`, "USER or USER:GROUP"),
	"login":       match(`[^\x00-\x20\x7f-\xa0:]+`, "a name with no space or colon").hidden(),
	"package":     match(`-?[A-Za-z0-9_][A-Za-z0-9_.+:~=<>()/@*-]*|`+packageFile, "one package's name, with a leading - to remove it, or the path of a .deb or .rpm file"),
	"output":      match(label+`\.`+word, "a group and one of its outputs, such as server.token"),
	"container":   match(`[A-Za-z0-9][A-Za-z0-9_.:/-]*(@sha256:[0-9a-f]{64})?`, "an image's name, such as docker.io/library/haproxy:3.0").hidden(),
	"option":      match(`[A-Za-z0-9][A-Za-z0-9_. -]*`, "one of chrony's options, such as iburst"),
	"variable":    match(variable, "letters, digits and underscores, not starting with a digit"),
	"env":         match(variable, "letters, digits and underscores, not starting with a digit").and(notReserved),
	"section":     match(`[A-Za-z_][A-Za-z0-9_-]*`, "letters, digits, hyphens and underscores"),
	"sha256":      match(`(sha256:)?[0-9A-Fa-f]{64}`, "64 hexadecimal digits"),
	"path":        match(`(/[^\x00-\x1f\x7f-\x9f/]+)+`, "a file's absolute path in the guest, with no control character").and(noDots),
	"mount point": match(`(/[^\x00-\x1f\x7f-\x9f/]+)+`, "a folder's absolute path in the guest, with no / at its end").and(noDots),
	"former name": match(`[a-z0-9][a-z0-9-]*`, "the name of a group or a machine"),
	"request":     match(`/[!-~]*`, "a path that starts with /, in ASCII with no space").hidden(),
	"url":         match(`[A-Za-z][A-Za-z0-9+.-]*:`+noSpace+`+`, "a URL with no space").hidden(),
	"line":        match(oneLine, "one line of text, not empty and with no control character").hidden(),
	"source":      match(oneLine, "a path, a URL or a catalog name, on one line").hidden(),
	"public key":  match(oneLine, "one public key, on one line").hidden().and(publicKey),
	"version":     match(`v?[0-9]+\.[0-9]+\.[0-9]+([+-][A-Za-z0-9.+-]+)?`, "a version with three numbers, such as 1.21.4"),
	"http url":    match(`https?://[^\x00-\x20\x7f-\xa0/?#][^\x00-\x20\x7f-\xa0?#]*`, "an http or https URL with no space or query").hidden(),
	"endpoint":    match(`https?://`+hostPort+`/?`, "one URL such as https://etcd0:2379: give several as a list").hidden(),
	"unit":        match(`[A-Za-z0-9_][A-Za-z0-9_.:@-]{0,200}`, "a systemd unit's name, such as ssh.service"),
	"pem cert":    {freeForm: true, extraCheck: pemCertificates},
	"pem key":     {freeForm: true, extraCheck: pemKey},
	"text":        {freeForm: true, extraCheck: noNUL},
	"bytes":       {freeForm: true},
	"xml":         {freeForm: true, extraCheck: wellFormed},
}

func (r rule) check(text string) error {
	switch {
	case !r.freeForm && len(text) > maxLine:
		return fmt.Errorf("is longer than the limit of %d bytes", maxLine)
	case r.pattern == nil || r.pattern.MatchString(text):
	case r.private:
		return fmt.Errorf("must be %s", r.want)
	default:
		return fmt.Errorf("must be %s, not %q", r.want, shownKey(text))
	}
	if r.extraCheck != nil {
		return r.extraCheck(text)
	}
	return nil
}

func noNUL(text string) error {
	if strings.ContainsRune(text, 0) {
		return errors.New("has a NUL character")
	}
	return nil
}

func noDots(path string) error {
	if slices.ContainsFunc(strings.Split(path, "/"), func(part string) bool { return part == "." || part == ".." }) {
		return errors.New("must have no . or .. in its path")
	}
	return nil
}

var reservedVariable = regexp.MustCompile(`^DROVER_(STACK|GROUP|INDEX|HOSTNAME|ADDRESS|ADDRESSES_.*|HOSTS_.*)$`)

func notReserved(name string) error {
	if reservedVariable.MatchString(name) {
		return errors.New("is a variable that Drover sets: choose another name")
	}
	return nil
}

func publicKey(text string) error {
	if _, _, _, _, err := ssh.ParseAuthorizedKey([]byte(text)); err != nil {
		return errors.New("is not a public key: paste the whole line from its .pub file")
	}
	return nil
}

func wellFormed(text string) error {
	decoder := xml.NewDecoder(strings.NewReader(text))
	for depth := 0; depth <= maxDepth; {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return nil
		}
		line, _ := decoder.InputPos()
		if err != nil {
			// The parser's message may quote an attribute, such as a VNC password.
			return fmt.Errorf("is not well-formed XML, at its line %d: check the closing tags, the quotes and any &", line)
		}
		switch token := token.(type) {
		case xml.StartElement:
			depth++
		case xml.EndElement:
			depth--
		case xml.CharData:
			if depth == 0 && strings.TrimSpace(string(token)) != "" {
				return errors.New("has text outside any element: give the XML itself, such as <devices>…</devices>")
			}
		}
	}
	return fmt.Errorf("nests deeper than the limit of %d levels", maxDepth)
}

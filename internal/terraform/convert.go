package terraform

import (
	"cmp"
	"errors"
	"maps"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/stack"
)

// system is a Terraform configuration whose variables Drover knows.
type system struct {
	name string
	// marks are variables that few other configurations have.
	marks   []string
	convert func(*converter) *stackFile
}

var (
	caaspMarks = []string{"stack_name", "image_uri", "masters", "workers", "caasp_registry_code", "rmt_server_name", "lb_repositories"}

	systems = []system{
		{"caasp", caaspMarks, caasp},
		{"caasp-fixed", caaspMarks, caaspFixed},
		{"okd", []string{"okd_hosts", "utility_hosts", "coreos_image"}, okd},
		{"kubernetes", []string{"number_domain"}, kubernetes},
		{"vault", []string{"etcd_backend", "image_source", "network_port", "flavor_id", "release_version"}, vault},
	}
)

// Systems lists the names of the systems that Convert knows.
func Systems() []string {
	var names []string
	for _, s := range systems {
		names = append(names, s.name)
	}
	return names
}

// Conversion says what to convert.
type Conversion struct {
	Sources
	// System is empty to go by the variables.
	System string
	// Name replaces the stack's name, if it is set.
	Name string
	// Output is the path that the stack file will have.
	Output string
}

// Converted is a stack file made from variables.
type Converted struct {
	System   string
	Text     []byte
	Warnings []string
}

// converter is one system's reading of the variables.
type converter struct {
	report
	folders
	system system
	vars   *input
	name   string
	file   *stackFile
	// secrets are the environment variables that the file refers to.
	secrets map[string]bool
}

// Convert turns a system's variables into a stack file. It writes nothing.
func Convert(in Conversion) (*Converted, error) {
	choices := strings.Join(Systems(), ", ")
	if in.System != "" && !slices.Contains(Systems(), in.System) {
		return nil, fault.Permanent("there is no system %q", in.System).Try("choose one of %s", choices)
	}
	vars, err := readVariables(in.Sources)
	if err != nil {
		return nil, err
	}
	var readings []*converter
	for _, s := range systems {
		marked := slices.ContainsFunc(s.marks, func(name string) bool { _, ok := vars.byName[name]; return ok })
		if s.name == in.System || in.System == "" && marked {
			c := &converter{system: s, name: in.Name, folders: folders{vars.dir, filepath.Dir(in.Output)}, secrets: map[string]bool{}}
			c.vars = newInput(vars, &c.report)
			c.file = s.convert(c)
			readings = append(readings, c)
		}
	}
	switch {
	case len(readings) == 0 && len(vars.byName) == 0:
		return nil, fault.Permanent("no variable is set in %s", strings.Join(in.Paths, " or ")).
			Try("name a .tfvars file, or a folder that has terraform.tfvars or *.auto.tfvars")
	case len(readings) == 0:
		return nil, fault.Permanent("the variables are not those of a system that Drover knows").
			Try("give --system with one of %s; for any other configuration, `drover import` reads its state", choices)
	}
	slices.SortStableFunc(readings, func(a, b *converter) int { return len(a.vars.unread()) - len(b.vars.unread()) })
	best := readings[0]
	if len(readings) > 1 && len(readings[1].vars.unread()) == len(best.vars.unread()) {
		best.warn("the variables fit %s as well as %s: if that is your system, give --system %[1]s", readings[1].system.name, best.system.name)
	}
	return best.finish(in.Output)
}

func (c *converter) finish(output string) (*Converted, error) {
	if len(c.problems) > 0 {
		return nil, errors.Join(c.problems...)
	}
	for _, in := range c.vars.unread() {
		in.warn("is unknown to the %s system, and is left out", c.system.name)
	}
	heading := "Converted from the Terraform variables of the " + c.system.name + " system."
	if len(c.secrets) > 0 {
		heading += "\nBefore `drover up`, export " + strings.Join(slices.Sorted(maps.Keys(c.secrets)), ", ") + "."
	}
	text, err := c.file.text(heading)
	if err != nil {
		return nil, err
	}
	_, err = load(text, output)
	problems, faulty := errors.AsType[stack.Problems](err)
	if err != nil && !faulty {
		return nil, err
	}
	for _, problem := range problems {
		c.warn("to mend by hand: %s", problem)
	}
	return &Converted{System: c.system.name, Text: text, Warnings: c.warnings}, nil
}

// stackName returns the name that was asked for, or else the variable's, or else the system's.
func (c *converter) stackName(in *input) string {
	if c.name != "" {
		return c.name
	}
	return renamed(in, in.required(c.system.name), namespace{})
}

// renamed claims a name, and says so if it has to change.
func renamed(in *input, name string, taken namespace) string {
	fit := taken.claim(name, maxLabel)
	if fit != name {
		in.warn("becomes %s, since a name is lower-case letters, digits and hyphens", fit)
	}
	return fit
}

var nonVariable = regexp.MustCompile(`[^A-Z0-9]+`)

// secret returns a reference in place of a value, or nothing if there is no value.
func (c *converter) secret(in *input) secret {
	if in.text("") == "" {
		return secret{}
	}
	return c.reference(in)
}

func (c *converter) reference(in *input) secret {
	if in.from == "$"+envPrefix+in.path {
		c.secrets[envPrefix+in.path] = true
		return secret{Env: envPrefix + in.path}
	}
	name := in.path
	if !strings.ContainsAny(name, "._") { // the environment may have another PASSWORD
		name = c.system.name + "_" + name
	}
	name = nonVariable.ReplaceAllString(strings.ToUpper(name), "_")
	for c.secrets[name] {
		name += "_"
	}
	c.secrets[name] = true
	in.warn("is a secret, and stays out of the stack file: export it as %s", name)
	return secret{Env: name}
}

// imageFrom reads a required image. standIn is a path for the user to fill.
func (c *converter) imageFrom(in *input, standIn string) imageKey {
	if in.required(standIn) == standIn {
		return imageKey{Source: standIn}
	}
	source, cut := c.image(in.text(""))
	if cut {
		in.warn("loses its credentials and its query: give the whole URL with `drover up --set defaults.image=URL`")
	}
	return imageKey{Source: source}
}

const localURI = "qemu:///system"

// uri returns a libvirt URI with no password, and with the key file if there is one. It is empty for the default.
func (c *converter) uri(in *input, keyFile string) string {
	u, err := url.Parse(cmp.Or(strings.TrimSpace(in.text("")), localURI))
	if err != nil {
		in.refuse("must be a libvirt URI, such as qemu+ssh://USER@HOST/system")
		return ""
	}
	if _, has := u.User.Password(); has {
		u.User = url.User(u.User.Username())
		in.warn("loses its password: Drover logs in with an SSH key or an agent")
	}
	if keyFile != "" {
		if !strings.HasPrefix(keyFile, "~/") && !filepath.IsAbs(keyFile) {
			keyFile, _ = filepath.Abs(filepath.Join(c.terraform, keyFile))
		}
		escaped := strings.NewReplacer("%2F", "/", "+", "%20").Replace(url.QueryEscape(keyFile))
		u.RawQuery = strings.TrimPrefix(u.RawQuery+"&keyfile="+escaped, "&")
	}
	return unless(u.String(), localURI)
}

// unless returns value, or nothing if it is the stack file's default.
func unless[T comparable](value, usual T) (kept T) {
	if value == usual {
		return kept
	}
	return value
}

// publicKeys returns the keys that are keys. The originals' examples have placeholders there.
func publicKeys(inputs ...*input) []string {
	var keys []string
	for _, in := range inputs {
		earlier, stray := len(keys), false
		// Given several lines, the parser would pass over those that are not keys.
		for line := range strings.Lines(in.text("")) {
			line = strings.TrimSpace(line)
			if _, _, _, _, err := ssh.ParseAuthorizedKey([]byte(line)); err == nil {
				keys = append(keys, line)
			} else if line != "" && !strings.HasPrefix(line, "#") {
				stray = true
			}
		}
		if len(keys) == earlier {
			in.drop("it is not a public key")
		} else if stray {
			in.warn("loses its lines that are not public keys")
		}
	}
	return keys
}

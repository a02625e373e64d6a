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
	// typicalVars identify the system: few other configurations have variables with these names.
	typicalVars []string
	convert     func(*converter) *stackFile
}

var (
	caaspVars = []string{"stack_name", "image_uri", "masters", "workers", "caasp_registry_code", "rmt_server_name", "lb_repositories"}

	systems = []system{
		{"caasp", caaspVars, caasp},
		{"caasp-fixed", caaspVars, caaspFixed},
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
	// System is one of Systems. If it is empty, Convert detects the system from the variables.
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

// converter converts the variables for one system.
type converter struct {
	report
	folders
	system system
	vars   *input
	name   string
	file   *stackFile
	// secrets are the environment variables that the stack file refers to.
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
	var candidates []*converter
	for _, s := range systems {
		matches := slices.ContainsFunc(s.typicalVars, func(name string) bool { _, ok := vars.byName[name]; return ok })
		if s.name == in.System || in.System == "" && matches {
			c := &converter{system: s, name: in.Name, folders: folders{vars.dir, filepath.Dir(in.Output)}, secrets: map[string]bool{}}
			c.vars = newInput(vars, &c.report)
			c.file = s.convert(c)
			candidates = append(candidates, c)
		}
	}
	switch {
	case len(candidates) == 0 && len(vars.byName) == 0:
		return nil, fault.Permanent("no variable is set in %s", strings.Join(in.Paths, " or ")).
			Try("name a .tfvars file, or a folder that has terraform.tfvars or *.auto.tfvars")
	case len(candidates) == 0:
		return nil, fault.Permanent("the variables do not match any system that Drover knows").
			Try("give --system with one of %s; for any other configuration, `drover import` reads its state", choices)
	}
	// The best match is the system that leaves the fewest variables unread.
	slices.SortStableFunc(candidates, func(a, b *converter) int { return len(a.vars.unread()) - len(b.vars.unread()) })
	best := candidates[0]
	if len(candidates) > 1 && len(candidates[1].vars.unread()) == len(best.vars.unread()) {
		best.warn("the variables fit %s as well as %s: if that is your system, give --system %[1]s", candidates[1].system.name, best.system.name)
	}
	return best.finish(in.Output)
}

// finish writes the stack file's text and validates it. Validation problems become warnings, so that the user can fix the file.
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
	problems, invalid := errors.AsType[stack.Problems](err)
	if err != nil && !invalid {
		return nil, err
	}
	for _, problem := range problems {
		c.warn("fix this by hand: %s", problem)
	}
	return &Converted{System: c.system.name, Text: text, Warnings: c.warnings}, nil
}

// stackName returns the first of these that is set: Conversion.Name, the variable, the system's name.
func (c *converter) stackName(in *input) string {
	if c.name != "" {
		return c.name
	}
	return claimName(in, in.required(c.system.name), namespace{})
}

// claimName turns name into a valid, unique label, and warns if that changes it.
func claimName(in *input, name string, taken namespace) string {
	valid := taken.claim(name, maxLabel)
	if valid != name {
		in.warn("becomes %s, because names must be unique and have only lower-case letters, digits and hyphens", valid)
	}
	return valid
}

var nonVariable = regexp.MustCompile(`[^A-Z0-9]+`)

// secret returns a reference to an environment variable in place of the secret value. It returns the zero secret if the value is
// empty.
func (c *converter) secret(in *input) secret {
	if in.text("") == "" {
		return secret{}
	}
	return c.reference(in)
}

// reference chooses the environment variable that will hold a secret. A secret that came from TF_VAR_NAME keeps that variable.
func (c *converter) reference(in *input) secret {
	if in.from == "$"+envPrefix+in.path {
		c.secrets[envPrefix+in.path] = true
		return secret{Env: envPrefix + in.path}
	}
	name := in.path
	if !strings.ContainsAny(name, "._") { // a plain name such as PASSWORD may already be in use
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

// imageFrom reads a required image. If the variable is empty, it returns placeholder, a path where the user can put the image.
func (c *converter) imageFrom(in *input, placeholder string) imageKey {
	if in.required(placeholder) == placeholder {
		return imageKey{Source: placeholder}
	}
	source, stripped := c.image(in.text(""))
	if stripped {
		in.warn("is copied without its credentials and query string: give the whole URL with `drover up --set defaults.image=URL`")
	}
	return imageKey{Source: source}
}

const localURI = "qemu:///system"

// uri returns the libvirt URI without its password, and adds keyFile to it if that is set. It returns "" for the default URI.
func (c *converter) uri(in *input, keyFile string) string {
	u, err := url.Parse(cmp.Or(strings.TrimSpace(in.text("")), localURI))
	if err != nil {
		in.refuse("must be a libvirt URI, such as qemu+ssh://USER@HOST/system")
		return ""
	}
	if _, has := u.User.Password(); has {
		u.User = url.User(u.User.Username())
		in.warn("is copied without its password: Drover logs in with an SSH key or an agent")
	}
	if keyFile != "" {
		if !strings.HasPrefix(keyFile, "~/") && !filepath.IsAbs(keyFile) {
			keyFile, _ = filepath.Abs(filepath.Join(c.terraform, keyFile))
		}
		escaped := strings.NewReplacer("%2F", "/", "+", "%20").Replace(url.QueryEscape(keyFile))
		u.RawQuery = strings.TrimPrefix(u.RawQuery+"&keyfile="+escaped, "&")
	}
	return omitDefault(u.String(), localURI)
}

// omitDefault returns the zero value if value is the default, so that the key is left out of the stack file.
func omitDefault[T comparable](value, defaultValue T) (zero T) {
	if value == defaultValue {
		return zero
	}
	return value
}

// publicKeys returns the valid SSH public keys in the inputs, and warns about anything else. The examples of the original
// configurations have placeholders in these variables.
func publicKeys(inputs ...*input) []string {
	var keys []string
	for _, in := range inputs {
		countBefore, hasOtherLines := len(keys), false
		// Parse one line at a time: given several, the parser silently skips those that are not keys.
		for line := range strings.Lines(in.text("")) {
			line = strings.TrimSpace(line)
			if _, _, _, _, err := ssh.ParseAuthorizedKey([]byte(line)); err == nil {
				keys = append(keys, line)
			} else if line != "" && !strings.HasPrefix(line, "#") {
				hasOtherLines = true
			}
		}
		if len(keys) == countBefore {
			in.drop("it is not a public key")
		} else if hasOtherLines {
			in.warn("has lines that are not public keys, and they are left out")
		}
	}
	return keys
}

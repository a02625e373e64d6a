package stack

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Bake is work that is done once, in a temporary machine. Its disk is cached as a layer, and machines start from that layer.
type Bake struct {
	Packages []string `yaml:"packages" is:"package" merge:"append"`
	// LocalPackages has the absolute paths of the entries of `packages` that are local files. Packages has the other entries.
	LocalPackages []string        `yaml:"-"`
	Files         map[string]File `yaml:"files" keys:"path"`
	Run           []Command       `yaml:"run" is:"text" merge:"append"`
	// MaxAge is 0 if a layer never gets too old for new machines.
	MaxAge time.Duration `yaml:"max_age" is:"positive"`
	// Trust names the other owners whose layers the stack may use.
	Trust []string `yaml:"trust" is:"line"`
}

// Steps counts the packages, files and commands. With none, nothing is baked.
func (b Bake) Steps() int { return len(b.Packages) + len(b.LocalPackages) + len(b.Files) + len(b.Run) }

var (
	// cleanedPath matches the files that are removed from a layer, because they belong to one machine.
	cleanedPath = regexp.MustCompile(`^/(etc/drover|var/lib/drover|var/lib/cloud/(instances?|data|sem)|run|etc/machine-id|etc/hostname)(/|$)|^/etc/ssh/ssh_host_|/\.ssh/authorized_keys2?$|` +
		`^/etc/(netplan|network/interfaces\.d|systemd/network|NetworkManager/[^/]+|sudoers\.d|udev/rules\.d)/(\d+-)?(cloud-init|persistent-net)`)
	privateKey  = regexp.MustCompile(`-----BEGIN [A-Z ]*PRIVATE KEY( BLOCK)?-----(\s|\\+[rn])+([A-Za-z0-9+/]{20}|[A-Za-z-]+: )`)
	variableUse = regexp.MustCompile(`\$\{?([A-Za-z_][A-Za-z0-9_]*)`)
)

const sharedLayer = "a layer outlives the stack, and other stacks use it"

func (c *checker) checkBake(ms machineSet) {
	n, s := ms.node.at("bake"), ms.settings
	if s.Bake.Steps() == 0 {
		return
	}
	c.checkEntries(n, s.Bake.Steps())
	if s.Guest == CloudInit && (s.Image.None || s.OpenStack.BootVolume.Existing != "") {
		c.problem(n, "needs an image to start from, and %s has none: if the key is inherited, set it to null", ms.describe())
	}
	c.checkNesting(n.at("files"), s.Bake.Files)
	for _, file := range n.at("files").entries() {
		switch content := file.at("content"); {
		case cleanedPath.MatchString(file.name):
			c.problem(file, "belongs to one machine, so Drover removes it from the layer: move it out of `bake`")
		case strings.HasPrefix(file.name+"/", "/home/"+s.User+"/"):
			c.problem(file, "is in the home folder of %s, who does not exist during a bake: put it under /etc/skel, or move it out of `bake`", s.User)
		case content.valid() && isReference(content):
			c.problem(content, "is a secret, and %s: move the file to the machine's own `files`. For a local file that is not secret, write `file: PATH` in place of `content`", sharedLayer)
		case privateKey.MatchString(s.Bake.Files[file.name].Content.Reveal()):
			c.problem(file, "holds a private key, and %s: move the file to the machine's own `files`", sharedLayer)
		}
	}
	for i, command := range n.at("run").entries() {
		text := s.Bake.Run[i].Text
		if privateKey.MatchString(text) {
			c.problem(command, "holds a private key, and %s: move the command to the machine's own `run`", sharedLayer)
		}
		if name := unsetVariable(text, s.Env); name != "" {
			c.add(&c.warnings, command, "uses $%s, which is empty during a bake, because a layer gets no `env`", name)
		}
	}
}

// unsetVariable returns a variable of env that a command uses and does not set itself, or "".
func unsetVariable(command string, env map[string]Secret) string {
	used := map[string]bool{}
	for _, match := range variableUse.FindAllStringSubmatch(command, -1) {
		if _, inEnv := env[match[1]]; inEnv {
			used[match[1]] = true
		}
	}
	for _, name := range slices.Sorted(maps.Keys(used)) {
		if !strings.Contains(command, name+"=") {
			return name
		}
	}
	return ""
}

package stack

import (
	"cmp"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"
)

// DefaultFile is the stack file that is read if Options.Files is empty.
const DefaultFile = "stack.yaml"

// Options say which files to read, and what overrides them.
type Options struct {
	// Files are merged in order. If the list is empty, DefaultFile is read.
	Files []string
	// Name overrides the key `name`. URI overrides `libvirt.uri`, `libvirt.hosts` or `openstack`.
	// A cloud's URI is openstack://CLOUD or openstack://CLOUD?region=REGION.
	Name, URI string
	// Set holds overrides of the form path.to.key=value, which are merged after the files.
	Set []string
}

func (o Options) files() []string {
	if len(o.Files) == 0 {
		return []string{DefaultFile}
	}
	return o.Files
}

// loader holds the state of one call of Load or Locate: the problems, the caches, and the counters for the limits.
type loader struct {
	report
	workDir string
	// stackFiles are the absolute paths of the stack files.
	stackFiles []string
	values     int
	sets       []machineSet

	files     map[string]string
	documents map[[2]string]*document
	loaded    map[*node]content
	// emptyGroup is true while a group with no machines is being decoded.
	emptyGroup bool
	// uses collects each {output: GROUP.NAME} of the machine set that is being decoded.
	uses         []*node
	countedNodes map[*node]bool
	countedTexts map[string]bool
	contentSize  int
}

func newLoader() (*loader, error) {
	dir, err := os.Getwd()
	return &loader{
		report: report{reported: map[problemID]bool{}}, workDir: dir,
		files: map[string]string{}, documents: map[[2]string]*document{}, loaded: map[*node]content{},
		countedNodes: map[*node]bool{}, countedTexts: map[string]bool{},
	}, err
}

// Load reads, merges and checks a stack. If the files or the options are invalid, the error has the type Problems.
func Load(o Options) (*Stack, error) { return LoadAndCheck(o, nil) }

// LoadAndCheck is Load with one more check, which runs if the stack is otherwise valid. The check returns a message for each hostname
// that fails it. A message that starts with one of the machine's keys, as in "ignition: ...", is reported at that key's line.
func LoadAndCheck(o Options, check func(*Stack) (map[string]string, error)) (*Stack, error) {
	l, err := newLoader()
	if err != nil {
		return nil, err
	}
	var layers []*node
	for _, name := range o.files() {
		root, text, err := readText(name)
		if err != nil {
			l.reportUnreadable(root, err)
		} else if raw, err := parseYAML(text); err != nil {
			l.reportUnreadable(root, err)
		} else {
			l.fileLayer(root, raw)
		}
		layers = append(layers, root)
		l.stackFiles = append(l.stackFiles, resolve(l.workDir, name))
	}
	layers = append(layers, l.flagLayers(o)...)
	var s *Stack
	if !l.halted {
		s = l.stack(l.combine(layers))
	}
	if len(l.problems) == 0 && check != nil {
		failures, err := check(s)
		if err != nil {
			return nil, err
		}
		l.reportByMachine(failures)
	}
	if len(l.problems) > 0 {
		return nil, inOrder(l.problems, o.files())
	}
	s.Missing, s.Warnings = inOrder(l.missing, o.files()), inOrder(l.warnings, o.files())
	return s, nil
}

var leadingKey = regexp.MustCompile(`^[a-z_]*`)

func (l *loader) reportByMachine(failures map[string]string) {
	for _, ms := range l.sets {
		for _, m := range ms.machines {
			if message, failed := failures[m.Hostname]; failed {
				key := leadingKey.FindString(message)
				l.addMessage(&l.problems, childOrSelf(ms.node, key), message, m.Hostname+": "+strings.TrimPrefix(message, key+": "))
			}
		}
	}
}

func (l *loader) stack(root *node) *Stack {
	s := l.location(root)
	if !root.has("name") {
		l.problem(root, "the stack needs a name: add `name: NAME`, or pass --name")
	}
	key := l.publicKeyOf(root.at("ssh", "key"))
	s.OwnKeys = withKey(userPublicKeys(), key)
	l.networks(s, root)
	machineSets := l.groups(s, root, key)
	if l.embedSmallFiles(machineSets); l.halted {
		return s
	}
	l.sets = machineSets
	borrowPorts(s, root, machineSets)
	c := newChecker(l, s, root, machineSets)
	c.checkOpenStack()
	for _, ms := range machineSets {
		c.checkSettings(ms)
		c.checkRoles(ms)
	}
	c.checkNames()
	c.checkMoved()
	c.checkInterfaces()
	c.checkOutputs()
	c.checkOrder()
	c.checkInventory()
	return s
}

// location decodes the keys that say where a stack is, such as its name and its hypervisor.
func (l *loader) location(root *node) *Stack {
	s := &Stack{
		Name:      decode[string](l, root.at("name")),
		Libvirt:   l.libvirt(root),
		OpenStack: l.cloud(root),
		SSH:       decode[SSH](l, root.at("ssh")),
		Inventory: decode[Inventory](l, root.at("inventory")),
		TTL:       decode[time.Duration](l, root.at("ttl")),
		Heal:      l.heal(root.at("heal")),
	}
	switch uri := root.at("libvirt", "uri"); {
	case s.OpenStack != nil:
		s.Libvirt = Libvirt{Pool: s.Libvirt.Pool}
	case uri == nil && root.at("libvirt").has("hosts"):
	case uri == nil:
		const variable = "LIBVIRT_DEFAULT_URI"
		s.Libvirt.URI = cmp.Or(os.Getenv(variable), "qemu:///system")
		l.checkURI(l.flagRoot("$"+variable).descend([]string{"libvirt", "uri"}), s.Libvirt.URI)
	default:
		l.checkURI(uri, s.Libvirt.URI)
	}
	if key := root.at("ssh", "key"); key.valid() {
		s.SSH.Key = resolve(key.source.dir, s.SSH.Key)
	}

	inventory := &s.Inventory
	if path := root.at("inventory", "path"); path.valid() {
		inventory.Path = resolve(path.source.dir, inventory.Path)
	} else if s.Name != "" {
		inventory.Path = filepath.Join(root.source.dir, s.Name+".inventory."+string(cmp.Or(inventory.Format, INI)))
	}
	inventory.Format = cmp.Or(inventory.Format, formats[strings.ToLower(filepath.Ext(inventory.Path))], INI)
	return s
}

// formats maps a file extension to the inventory format that Ansible expects. Any other extension means INI.
var formats = map[string]InventoryFormat{".yaml": YAML, ".yml": YAML, ".json": JSON}

func (l *loader) checkURI(n *node, uri string) {
	u, err := url.Parse(uri)
	if err != nil || u.Scheme == "" || u.Opaque != "" || len(uri) > maxLine {
		l.problem(n, "must be a libvirt URI, such as qemu:///system or qemu+ssh://USER@HOST/system")
		return
	}
	if _, ok := u.User.Password(); ok || u.Query().Has("password") {
		l.problem(n, "contains a password, which would appear in the history and the logs: use an SSH key or an agent")
	}
}

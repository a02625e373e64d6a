package stack

import (
	"maps"
	"os"
	"slices"
	"strings"
)

// Output is a value that Drover reads from a machine once it is ready: the content of a file, or what a command prints.
type Output struct {
	File    string `yaml:"file" is:"path"`
	Command string `yaml:"command" is:"text"`
	// Save is the absolute path of a local file that gets the value.
	Save string `yaml:"save" is:"line"`
}

func (l *loader) finishOutput(o *Output, n *node) {
	if n.has("file") == n.has("command") {
		l.problem(n, "needs either file or command, but not both; if one is inherited, set it to null")
	} else if command := n.at("command"); command != nil && strings.TrimSpace(command.text()) == "" {
		l.problem(command, "is empty")
	}
	if save := n.at("save"); save.valid() {
		o.Save = resolve(save.source.dir, o.Save)
	}
}

// producerOf returns the group of an {output: GROUP.NAME}.
func producerOf(use *node) string {
	group, _, _ := strings.Cut(use.at(FromOutput).text(), ".")
	return group
}

// checkOutputs checks that each output that is used exists, and that each saved output has a file of its own.
func (c *checker) checkOutputs() {
	known, saved := map[string]bool{}, map[string]string{}
	for _, ms := range c.machineSets {
		for _, n := range ms.node.at("outputs").entries() {
			name := ms.group + "." + n.name
			if known[name] || len(ms.machines) == 0 { // An output comes from the group's first machine that has it.
				continue
			}
			if known[name] = true; len(known) > maxOutputs {
				c.problem(n, "makes the stack exceed the limit of %d outputs", maxOutputs)
				return
			}
			if path := ms.settings.Outputs[n.name].Save; path != "" {
				c.checkSave(n.at("save"), path, saved)
				saved[path] = name
			}
		}
	}
	names := slices.Sorted(maps.Keys(known))
	for _, ms := range c.machineSets {
		for _, use := range ms.uses {
			switch name, group := use.at(FromOutput).text(), producerOf(use); {
			case len(ms.machines) == 0:
			case c.isGroup(group) && len(c.groups[group]) == 0:
				c.problem(use, "group %s has no machines, so it has no outputs", group)
			case !known[name]:
				c.problem(use, "there is no output %q%s", name, suggest(name, names))
			case group == ms.group:
				c.problem(use, "%s cannot use an output of its own group, because it would wait for itself: give the machine that has the output a group of its own", ms.describe())
			}
		}
	}
}

func (c *checker) checkSave(n *node, path string, saved map[string]string) {
	_, isInput := c.files[path]
	switch info, err := os.Stat(path); {
	case err == nil && !info.Mode().IsRegular() || strings.HasSuffix(n.text(), "/"):
		c.problem(n, "is a folder or a special file: name a regular file")
	case isInput || slices.Contains(c.stackFiles, path) || path == c.stack.Inventory.Path:
		c.problem(n, "is a file that the stack already uses: choose another name")
	case saved[path] != "":
		c.problem(n, "is also where the output %s is saved: choose another name", saved[path])
	case len(saved) == maxSaved:
		c.problem(n, "makes the stack exceed the limit of %d saved outputs", maxSaved)
	}
}

package stack

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
)

// File is a file or a folder that Drover puts into the guest.
type File struct {
	// Source is the path of a local file or folder. Unless Streamed is true, Load copies the file's bytes into Content, unchanged.
	Source  string   `yaml:"file" is:"line"`
	Content Secret   `yaml:"content" is:"bytes"`
	Mode    FileMode `yaml:"mode" default:"0644"`
	// Owner is USER or USER:GROUP.
	Owner string `yaml:"owner" is:"owner"`

	// Streamed is true if a run reads Source while it sends it. That is the case for a folder, and for a file that is too large for Content.
	Streamed bool `yaml:"-"`
	Folder   bool `yaml:"-"`
	// Executable is true if Source is an executable file, and the stack file gives no mode.
	Executable bool `yaml:"-"`
	size       int64
}

// EnvPath is the file in the guest that has the machine's variables.
const EnvPath = "/etc/drover/env"

// statLocal looks at a local file or folder, and checks that it can be read. Its errors do not include the path.
func statLocal(path string) (fs.FileInfo, error) {
	info, err := os.Stat(path)
	if err == nil && (info.IsDir() || info.Mode().IsRegular()) { // Opening a pipe would wait for its writer.
		var file *os.File
		if file, err = os.Open(path); err == nil {
			file.Close()
		}
	}
	return info, errors.Unwrap(err)
}

func (l *loader) finishFile(f *File, n *node) {
	from := n.at("file")
	if n.has("file") == n.has("content") {
		l.problem(n, "needs either file or content, but not both; if one is inherited, set it to null")
		return
	}
	if !from.valid() {
		return
	}
	f.Source = resolve(from.source.dir, from.text())
	switch info, err := statLocal(f.Source); {
	case err != nil:
		l.problem(from, "%s: %v", f.Source, err)
	case info.IsDir():
		f.Streamed, f.Folder = true, true
		l.refuseKeys(n, "cannot be set for a folder, whose files keep their own modes", "mode")
	case info.Mode().IsRegular():
		f.Streamed, f.size, f.Executable = true, info.Size(), !n.has("mode") && info.Mode()&0o100 != 0
	default: // A pipe can be read only once.
		l.embed(f, from)
	}
}

// embed reads a local file into its Content.
func (l *loader) embed(f *File, from *node) {
	f.Streamed, f.Content = false, NewSecret(l.loadOnce(from, func() content {
		path, data, err := l.readLocalFile(from)
		if err != nil {
			l.problem(from, "%s: %v", path, err)
		}
		return content{text: data}
	}).text)
}

// embedSmallFiles reads local files into the stack, as long as they fit in maxContent. Such a file can be in a seed, its lines are masked
// in logs, and a worker on another host can send it. Call it once all other content has been counted.
func (l *loader) embedSmallFiles(machineSets []machineSet) {
	embed := func(files map[string]File, n *node, optional bool) {
		for _, name := range slices.Sorted(maps.Keys(files)) {
			f := files[name]
			_, counted := l.files[f.Source]
			if f.Streamed && !f.Folder && f.size <= maxFileSize && (counted || !optional || l.contentSize+int(f.size) <= maxContent) {
				l.embed(&f, n.at(name, "file"))
				files[name] = f
			}
		}
	}
	// The first pass is for the machines that need their files in the seed.
	for _, provisioned := range []bool{false, true} {
		for _, ms := range machineSets {
			if ms.provisioned() == provisioned && len(ms.machines) > 0 {
				embed(ms.settings.Files, ms.node.at("files"), provisioned)
			}
		}
	}
	for _, ms := range machineSets {
		if len(ms.machines) > 0 {
			embed(ms.settings.Bake.Files, ms.node.at("bake", "files"), true)
		}
	}
}

func (c *checker) checkFiles(ms machineSet) {
	if env := ms.node.at("files", EnvPath); env != nil {
		c.problem(env, "is written by Drover: use `env` to add variables to it")
	}
	c.checkNesting(ms.node.at("files"), ms.settings.Files)
}

// checkNesting refuses an entry of `files` whose path is below that of a file.
func (c *checker) checkNesting(n *node, files map[string]File) {
	for _, file := range n.entries() {
		for dir := path.Dir(file.name); len(dir) > 1; dir = path.Dir(dir) {
			if above, ok := files[dir]; ok && !above.Folder {
				c.problem(file, "is inside %s, which is a file too", dir)
			}
		}
	}
}

// splitPackages separates the entries of `packages` that are local files from the others. It returns those files by their absolute paths.
func (l *loader) splitPackages(entries []string, n *node) (names, files []string) {
	for i, item := range n.entries() {
		name := entries[i]
		if item.bad || !isPackageFile(name) {
			names = append(names, name)
			continue
		}
		local := resolve(item.source.dir, name)
		switch info, err := statLocal(local); {
		case isNotExist(err):
			l.reportMissing(item, "there is no file "+local)
		case err != nil:
			l.problem(item, "%s: %v", local, err)
		case !info.Mode().IsRegular():
			l.problem(item, "%s is not a regular file", local)
		}
		files = append(files, local)
	}
	if len(files) == 0 {
		return entries, nil
	}
	return names, files
}

// isPackageFile reports whether an entry of `packages` is a path. A URL is passed to the guest's package manager, as a name is.
func isPackageFile(entry string) bool {
	extension := strings.ToLower(path.Ext(entry))
	return (extension == ".deb" || extension == ".rpm") && !strings.Contains(entry, "://") && !strings.HasPrefix(entry, "-")
}

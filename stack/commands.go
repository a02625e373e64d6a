package stack

import (
	"fmt"
	"path/filepath"
	"reflect"
)

// Command is an entry of `run`. The file gives its text, or {file: PATH} for a script.
type Command struct {
	// Text is the command, or the script with LF line ends.
	Text string
	// Streamed is the path of a script that is too large for Text. A run reads it while it sends it.
	Streamed string
	// Origin tells the user where the command is written, such as "stack.yaml:14".
	Origin string
}

func (l *loader) conformCommand(n *node, f field) {
	if n.kind == mapping && len(n.children) == 1 && n.has("file") {
		l.conformScalar(n.at("file"), reflect.TypeFor[string](), field{is: "line"})
	} else {
		l.conformScalar(n, reflect.TypeFor[string](), f)
	}
}

func (l *loader) command(n *node) content {
	from := n.at("file")
	if !from.valid() {
		return content{text: n.text()}
	}
	path := resolve(from.source.dir, from.text())
	if info, err := statLocal(path); err == nil && info.Mode().IsRegular() && info.Size() > maxFileSize {
		return content{streamed: path}
	}
	_, text, err := l.readLocalFile(from)
	if err == nil {
		text, err = decodeText([]byte(text))
	}
	if err != nil {
		l.problem(from, "%s: %v", path, err)
	}
	return content{text: text}
}

// origin returns the name of n's file without its folder, so that it is the same for everyone who shares the file.
func origin(n *node) string {
	if n.line == 0 {
		return "--set"
	}
	return fmt.Sprintf("%s:%d", filepath.Base(n.source.name), n.line)
}

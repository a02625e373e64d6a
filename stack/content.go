package stack

import (
	"cmp"
	"fmt"
	"os"
	"strings"
)

// content is the text of a key. It comes from the stack file, from another file or from an environment variable.
type content struct {
	text string
	// missing is a message that names the file or variable, if this host does not have it.
	missing string
	// document is set for a Document that has no error.
	document *document
}

// loadOnce loads n's content, and caches it. For a group with no machines, missing content is not reported,
// and the content does not count towards maxContent.
func (l *loader) loadOnce(n *node, load func() content) content {
	c, ok := l.loaded[n]
	if !ok && !l.halted {
		c = load()
		l.loaded[n] = c
	}
	if c.missing != "" {
		l.reportMissing(n, c.missing)
	}
	if c.document != nil {
		l.countContent(n, c.text+c.document.Exact)
	} else {
		l.countContent(n, c.text)
	}
	return c
}

func (l *loader) reportMissing(n *node, what string) {
	if !l.emptyGroup {
		l.add(&l.missing, n, "%s", what)
	}
}

// countContent adds text that is sent to the workers to the total that maxContent limits.
// Identical texts are sent only once, so they count once.
func (l *loader) countContent(n *node, text string) {
	if l.emptyGroup || l.halted || l.countedNodes[n] {
		return
	}
	l.countedNodes[n] = true
	if l.countedTexts[text] {
		return
	}
	l.countedTexts[text] = true
	if l.contentSize += len(text); l.contentSize > maxContent {
		l.halt(n, "makes the stack exceed the limit of 1 MiB of distinct content (files, user-data, Ignition, commands and variables): "+
			"let the guests download large files instead")
	}
}

// readLocalFile reads the file that n names, and returns its absolute path and its content.
func (l *loader) readLocalFile(n *node) (path, data string, err error) {
	path = resolve(n.source.dir, n.text())
	data, ok := l.files[path]
	if !ok {
		raw, err := readFile(path)
		if err != nil {
			return path, "", err
		}
		data = string(raw)
		l.files[path] = data
	}
	return path, data, nil
}

// secretPlaceholder replaces a missing secret. It has the form of a URL, because some secrets must be URLs.
const secretPlaceholder = "missing:secret"

func (l *loader) secret(n *node, f field) content {
	if n.kind == scalar {
		return content{text: n.text()}
	}
	var text string
	if name := n.at("env").text(); name != "" {
		var set bool
		// An empty variable counts as not set, because CI systems set a secret that they don't have to the empty string.
		if text, set = os.LookupEnv(name); !set || text == "" && !rules[f.is].freeForm {
			return content{text: secretPlaceholder, missing: fmt.Sprintf("the environment variable %s is not set", name)}
		}
	} else {
		path, data, err := l.readLocalFile(n.at("file"))
		if text = data; err == nil && f.is != "bytes" {
			text, err = decodeText([]byte(data))
			text = strings.TrimRight(text, "\n")
		}
		switch {
		case isNotExist(err):
			return content{text: secretPlaceholder, missing: "there is no file " + path}
		case err != nil:
			l.problem(n, "%s: %v", path, err)
			return content{}
		}
	}
	if err := rules[f.is].check(text); err != nil {
		l.problem(n, "the value from its %s %v", n.children[0].name, err)
	}
	return content{text: text}
}

func (l *loader) finishFile(f *File, n *node) {
	from := n.at("file")
	switch {
	case n.has("file") == n.has("content"):
		l.problem(n, "needs either file or content, but not both; if one is inherited, set it to null")
	case from.valid():
		f.Source = resolve(from.source.dir, from.text())
		f.Content = NewSecret(l.loadOnce(from, func() content {
			path, data, err := l.readLocalFile(from)
			if err != nil {
				l.problem(from, "%s: %v", path, err)
			}
			return content{text: data}
		}).text)
	}
}

// childOrSelf returns the node of key, or n if key is not set. Use it to choose where to report a problem.
func childOrSelf(n *node, key string) *node { return cmp.Or(n.at(key), n) }

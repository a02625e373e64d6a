package stack

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
)

// content is what a key brings in from the file, another file or the environment.
type content struct {
	text string
	// lack says what this host is missing for it.
	lack string
}

// once loads n's content the first time. A group with no machines needs and carries nothing.
func (l *loader) once(n *node, load func() content) content {
	c, ok := l.loaded[n]
	if !ok && !l.halted {
		c = load()
		l.loaded[n] = c
	}
	if c.lack != "" {
		l.lacks(n, c.lack)
	}
	l.carry(n, c.text)
	return c
}

func (l *loader) lacks(n *node, what string) {
	if !l.idle {
		l.add(&l.missing, n, "%s", what)
	}
}

// carry counts text that travels to the workers. Equal texts travel once.
func (l *loader) carry(n *node, text string) {
	if l.idle || l.halted || l.counted[n] {
		return
	}
	l.counted[n] = true
	if l.carried[text] {
		return
	}
	l.carried[text] = true
	if l.contentSize += len(text); l.contentSize > maxContent {
		l.halt(n, "takes the stack past the limit of 1 MiB of distinct content (files, user-data, Ignition, commands and variables): "+
			"let the guests download what is large")
	}
}

// local reads the file that n names, and returns its path.
func (l *loader) local(n *node) (path, data string, err error) {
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

// standIn takes the place of a missing secret. It is a URL so that it passes for any of them.
const standIn = "missing:secret"

func (l *loader) secret(n *node, f field) content {
	if n.kind == scalar {
		return content{text: n.text()}
	}
	var text string
	if name := n.at("env").text(); name != "" {
		var set bool
		// CI systems give an empty variable for a secret that they don't have.
		if text, set = os.LookupEnv(name); !set || text == "" && !rules[f.is].free {
			return content{standIn, fmt.Sprintf("the environment variable %s is not set", name)}
		}
	} else {
		path, data, err := l.local(n.at("file"))
		if text = data; err == nil && f.is != "bytes" {
			text, err = decodeText([]byte(data))
			text = strings.TrimRight(text, "\n")
		}
		switch {
		case absent(err):
			return content{standIn, "there is no file " + path}
		case err != nil:
			l.problem(n, "%s: %v", path, err)
			return content{}
		}
	}
	if err := rules[f.is].check(text); err != nil {
		l.problem(n, "the value from its %s %v", n.kids[0].name, err)
	}
	return content{text: text}
}

func (l *loader) finishFile(f *File, n *node) {
	from := n.at("file")
	switch {
	case n.has("file") == n.has("content"):
		l.problem(n, "needs either file or content; null removes one that is inherited")
	case from.sound():
		f.Source = resolve(from.source.dir, from.text())
		f.Content = NewSecret(l.once(from, func() content {
			path, data, err := l.local(from)
			if err != nil {
				l.problem(from, "%s: %v", path, err)
			}
			return content{text: data}
		}).text)
	}
}

func (l *loader) document(n *node, f field) content {
	if n.kind == mapping {
		text, err := inlineDocument(n, f.is)
		if err != nil {
			l.problem(n, "%v", err)
		}
		return content{text: text}
	}
	if strings.HasPrefix(n.text(), "{") || strings.HasPrefix(n.text(), "#") {
		l.problem(n, "must be a file's path, not its text")
		return content{}
	}
	path, data, err := l.local(n)
	if absent(err) && f.is == "ignition" {
		return content{lack: "there is no file " + path}
	}
	// Many machines may each name the same large file.
	id := [2]string{f.is, path}
	doc, ok := l.documents[id]
	if !ok {
		if doc.err = err; err == nil {
			doc.text, doc.err = decodeText([]byte(data))
		}
		if doc.err == nil && strings.TrimSpace(doc.text) == "" {
			doc.err = errors.New("the file is empty")
		}
		if doc.err == nil {
			doc.err = documentChecks[f.is](doc.text)
		}
		l.documents[id] = doc
	}
	if doc.err != nil {
		l.problem(n, "%s: %v", path, doc.err)
	}
	return content{text: doc.text}
}

type checkedDocument struct {
	text string
	err  error
}

// place returns the node of key, or else n, as where to report a problem.
func place(n *node, key string) *node { return cmp.Or(n.at(key), n) }

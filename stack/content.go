package stack

// content is the text of a key. It comes from the stack file, from another file or from an environment variable.
type content struct {
	text string
	// missing is a message that names the file or variable, if this host does not have it.
	missing string
	// document is set for a Document that has no error.
	document *document
	// later is set for a deferred Secret, and streamed for a Command that is not read now.
	later    Deferred
	streamed string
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
			"put large texts in local files, and list those under `files`")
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

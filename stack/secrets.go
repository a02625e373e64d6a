package stack

import (
	"fmt"
	"os"
	"slices"
	"strings"
)

// Secret is text that Drover never shows. The file gives a string, {env: NAME}, {file: PATH}, {generate: NAME} or {output: GROUP.NAME}.
type Secret struct {
	value string
	later Deferred
}

// Deferred names a secret whose text is known only during a run.
type Deferred struct {
	// Kind is Generated or FromOutput.
	Kind, Name string
	// Rule is the name of the rule that the text must follow. See Use.
	Rule string
}

// The kinds of Deferred. Each is the key in the stack file.
const (
	Generated  = "generate"
	FromOutput = "output"
)

// NewSecret wraps text.
func NewSecret(text string) Secret { return Secret{value: text} }

// Reveal returns the text. For a deferred secret, it returns a placeholder.
func (s Secret) Reveal() string { return s.value }

// Deferred reports whether the text is known only during a run, and where it comes from.
func (s Secret) Deferred() (Deferred, bool) { return s.later, s.later.Kind != "" }

// String hides the text from fmt.
func (s Secret) String() string { return "(secret)" }

// Format hides the text from the fmt verbs that do not call String, such as %#v.
func (s Secret) Format(f fmt.State, _ rune) { fmt.Fprint(f, s.String()) }

// Use prepares and checks the secret's value, in the same way as a secret that is read from a file.
func (d Deferred) Use(value string) (text string, err error) {
	if text, err = secretText(value, d.Rule); err != nil {
		return "", err
	}
	return text, rules[d.Rule].check(text)
}

// secretText converts a file's content to a secret. Only the content of a guest's file keeps every byte.
func secretText(data, rule string) (string, error) {
	if rule == "bytes" {
		return data, nil
	}
	text, err := decodeText([]byte(data))
	return strings.TrimRight(text, "\n"), err
}

const secretForms = "text, {env: NAME}, {file: PATH}, {generate: NAME} or {output: GROUP.NAME}"

func isReference(n *node) bool {
	return n.kind == mapping && len(n.children) == 1 && slices.ContainsFunc([]string{"env", "file", Generated, FromOutput}, n.has)
}

func (l *loader) conformSecret(n *node, f field) {
	n.replaces = true
	if n.kind == scalar {
		if err := rules[f.is].check(n.text()); err != nil {
			l.reject(n, "%v", err)
		}
		return
	}
	if !isReference(n) || n.children[0].kind != scalar {
		l.reject(n, "must be %s: quote text that starts with a bracket", secretForms)
		return
	}
	follows := func(rule string) bool { return rules[rule].check(n.children[0].text()) == nil }
	switch {
	case n.has("env") && !follows("variable"):
		l.reject(n, "env must be a variable's name, with no $")
	case n.has(Generated) && !follows("word"):
		l.reject(n, "generate must be a name of %s", rules["word"].want)
	case n.has(Generated) && rules[f.is].check("0a") != nil:
		l.reject(n, "cannot be generated, because a generated secret is only random letters and digits")
	case n.has(FromOutput) && !follows("output"):
		l.reject(n, "output must be %s", rules["output"].want)
	case !follows("line"):
		l.reject(n, "file must be a path, on one line")
	}
}

// secretPlaceholder replaces a missing or deferred secret. It has the form of a URL, because some secrets must be URLs.
const secretPlaceholder = "missing:secret"

func (l *loader) secret(n *node, f field) content {
	if n.kind == scalar {
		return content{text: n.text()}
	}
	var text string
	switch from := n.children[0]; from.name {
	case Generated, FromOutput:
		return content{text: secretPlaceholder, later: Deferred{Kind: from.name, Name: from.text(), Rule: f.is}}
	case "env":
		var set bool
		// An empty variable counts as not set, because CI systems set a secret that they don't have to the empty string.
		if text, set = os.LookupEnv(from.text()); !set || text == "" && !rules[f.is].freeForm {
			return content{text: secretPlaceholder, missing: fmt.Sprintf("the environment variable %s is not set", from.text())}
		}
	default:
		path, data, err := l.readLocalFile(from)
		if err == nil {
			text, err = secretText(data, f.is)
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

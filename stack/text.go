package stack

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/drover-vm/drover/internal/textfile"
)

// readFile reads a file of up to maxFileSize bytes. Its errors do not include the path, so the caller must add it.
func readFile(path string) ([]byte, error) { return textfile.ReadBytes(path, maxFileSize>>20) }

func isNotExist(err error) bool { return errors.Is(err, fs.ErrNotExist) }

// decodeText calls textfile.Decode. For invalid UTF-8, it returns a syntaxError with the line number.
func decodeText(data []byte) (string, error) {
	text, err := textfile.Decode(data)
	if invalid, ok := errors.AsType[*textfile.NotUTF8Error](err); ok {
		return "", &syntaxError{invalid.Line, invalid.Error()}
	}
	return text, err
}

// resolve makes a path absolute. A relative path starts at dir, and ~ is the home folder.
func resolve(dir, path string) string {
	if home, err := os.UserHomeDir(); err == nil && (path == "~" || strings.HasPrefix(path, "~/")) {
		return filepath.Join(home, path[1:])
	}
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

// syntaxError is an error at a line of a file. It never quotes the file's text, which may contain a secret.
type syntaxError struct {
	line  int
	cause string
}

func (e *syntaxError) Error() string {
	if e.line == 0 {
		return e.cause
	}
	return fmt.Sprintf("line %d: %s", e.line, e.cause)
}

// parseYAML returns the only document in text, or nil if it has none.
func parseYAML(text string) (*yaml.Node, error) {
	var root *yaml.Node
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var doc yaml.Node
		switch err := decoder.Decode(&doc); {
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, explainYAMLError(text, err)
		case doc.Content[0].ShortTag() == "!!null":
		case root != nil:
			return nil, &syntaxError{doc.Line, "a second YAML document starts here: put each document in its own file"}
		default:
			root = doc.Content[0]
		}
	}
}

var (
	yamlError     = regexp.MustCompile(`^yaml: (?:line (\d+): )?(.*)`)
	unknownAnchor = regexp.MustCompile(`^unknown anchor '(.*)' referenced`)
	// commonMistakes are mistakes that the YAML parser's own messages do not explain.
	commonMistakes = []struct {
		pattern *regexp.Regexp
		cause   string
	}{
		{regexp.MustCompile(`^ *\t`), "a tab indents this line: YAML allows only spaces"},
		{regexp.MustCompile(`^\s*-?\x{a0}|:\x{a0}`), "this line has a no-break space: replace it with a normal space"},
		{regexp.MustCompile(`[:\-\[,] *[“”„‘’]`), `this line has curly quotes: type straight ones (")`},
		{regexp.MustCompile(`^\s*[\w-]+ *=`), "YAML writes `key: value`, with no equals sign"},
		{regexp.MustCompile(`^\s*\w+:[^\s/]`), "a space must follow the key's colon"},
		{regexp.MustCompile("^```"), "this line is a Markdown fence: remove it"},
	}
	controls = regexp.MustCompile(`[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f]`)
)

func explainYAMLError(text string, err error) error {
	parts := yamlError.FindStringSubmatch(err.Error())
	if parts == nil {
		return &syntaxError{cause: "this is not YAML"}
	}
	line, _ := strconv.Atoi(parts[1]) // the parser gives no number for the first line
	cause := parts[2]
	switch anchor := unknownAnchor.FindStringSubmatch(cause); {
	case anchor != nil:
		line = lineOf(text, func(s string) bool { return strings.Contains(s, "*"+anchor[1]) })
		return &syntaxError{line, "this alias has no anchor before it: quote a value that starts with *"}
	case strings.Contains(cause, "control characters"):
		return &syntaxError{lineOf(text, controls.MatchString), "this line has a control character"}
	case strings.Contains(cause, "max depth"):
		return &syntaxError{max(line, 1), tooDeep}
	}
	// The parser may report a line next to the wrong one, so look at the nearby lines too.
	lines := strings.Split(text, "\n")
	for i := max(line-2, 0); i < min(line+2, len(lines)); i++ {
		for _, mistake := range commonMistakes {
			if mistake.pattern.MatchString(lines[i]) {
				return &syntaxError{i + 1, mistake.cause}
			}
		}
	}
	return &syntaxError{max(line, 1), "this is not YAML: " + cause + "; check the indentation and the quotes here and below"}
}

// lineOf returns the number of the first line that matches, or 0.
func lineOf(text string, matches func(string) bool) int {
	number := 0
	for line := range strings.Lines(text) {
		if number++; matches(line) {
			return number
		}
	}
	return 0
}
